"""Derives states, active domains, delexicalized replies and acts for plain dialogs from a user's tables."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from msgspec.structs import replace

from galaxy_data.corpus_format.reply_delexicalization import delexicalize_reply
from galaxy_data.corpus_format.reply_patterns import PLACEHOLDER_PATTERN, claims_no_match, split_sentences
from galaxy_data.corpus_format.table_matching import FUNCTION_WORDS, TableMatcher, tokenize
from galaxy_data.corpus_format.task_dialogs import (
    DONT_CARE,
    GENERAL_DOMAIN,
    DialogState,
    TaskDialog,
    TaskTurn,
    drop_empty_domains,
)
from galaxy_data.corpus_format.task_tables import Table
from galaxy_data.corpus_format.user_mentions import (
    Mention,
    find_asked_slots,
    find_indifferent_slots,
    find_mentions,
)

_CORRECTION = re.compile(
    r"(?i)\b(?:actually|i mean|make (?:that|it)|wait|sorry|on second thought|rather|instead)\b"
)
_ALTERNATIVE_REQUEST = re.compile(r"(?i)\b(?:another|other|others|different|something else)\b")
_REFUSAL = re.compile(r"(?i)\W*(?:no|nope|not really|none)\b[\w\s,']{0,15}\W*$")
_PREFERENCE_QUESTION = re.compile(
    r"(?i)\b(?:prefer\w*|particular|specific|certain|in mind|matter|care)\b[^.!?]*\?"
)
_AGREEMENT = re.compile(r"(?i)\W*(?:yes|yeah|yep)\b")
_VERBS = ("find", "serve", "serves", "sell", "sells", "buy", "offer", "offers", "recommend", "suggest")


class DialogAnnotator:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._matchers = {domain: TableMatcher(table) for domain, table in tables.items()}

    def annotate_dialog(self, dialog: TaskDialog) -> TaskDialog:
        """Return `dialog` with all annotations derived from its texts. A turn's own acts are kept."""
        state: DialogState = {}
        domain, previous_reply, turns = GENERAL_DOMAIN, "", []
        offered_names: set[str] = set()
        for index, turn in enumerate(dialog.turns):
            domain = self._choose_domain(turn, domain)
            if not (matcher := self._matchers.get(domain)):
                response = delexicalize_reply(None, turn.text, {})
                turns.append(replace(turn, response=response, state=state, domains=[domain]))
                previous_reply = turn.text
                continue
            constraints = _update_constraints(
                matcher, state.get(domain, {}), turn.user, previous_reply, offered_names
            )
            constraints |= _find_unlisted_constraint(matcher, constraints, dialog.turns[index : index + 2])
            state = drop_empty_domains(state | {domain: constraints})
            response = delexicalize_reply(matcher, turn.text, constraints)
            acts = turn.acts or sorted(_derive_acts(matcher, turn.text, response))
            turns.append(replace(turn, response=response, state=state, domains=[domain], acts=acts))
            offered_names.update(match.values.get("name", "") for match in matcher.find_values(turn.text))
            previous_reply = turn.text
        return replace(dialog, turns=turns)

    def _choose_domain(self, turn: TaskTurn, active_domain: str) -> str:
        """Return the domain with most evidence in the user's text, then in the reply, then the active one."""

        def count_evidence(domain: str) -> tuple[int, int, bool]:
            matcher = self._matchers[domain]
            user_count, reply_count = (
                len(matcher.find_values(text)) + 2 * matcher.mentions_domain(text)
                for text in (turn.user, turn.text)
            )
            return user_count, reply_count, domain == active_domain

        if list(self._matchers) == [active_domain]:
            return active_domain
        evidence = {domain: count_evidence(domain) for domain in self._matchers}
        best_domain = max(evidence, key=evidence.__getitem__)
        if any(evidence[best_domain]):
            return best_domain
        cued_domains = (domain for domain, matcher in self._matchers.items() if matcher.find_cued_slots(turn.user))
        return next(cued_domains, active_domain)


def _update_constraints(
    matcher: TableMatcher, previous: dict[str, str], text: str, previous_reply: str, offered_names: set[str]
) -> dict[str, str]:
    table, constraints = matcher.table, dict(previous)
    search_slots = table.list_slots("search")
    asked_slots = find_asked_slots(matcher, previous_reply, search_slots)
    stated: dict[str, Mention] = {}
    for mention in find_mentions(matcher, text, [*search_slots, "name"], asked_slots):
        if mention.is_rejected:
            if constraints.get(mention.slot) == mention.value:
                del constraints[mention.slot]
        # Of "red or blue" the first is searched, and of "red, no wait, blue" the last.
        elif mention.slot not in stated or _CORRECTION.search(text, stated[mention.slot].end, mention.start):
            stated[mention.slot] = mention
    new_values = {slot: mention.value for slot, mention in stated.items()}

    indifferent_slots = find_indifferent_slots(matcher, text, search_slots, asked_slots)
    if _REFUSAL.match(text) and not new_values and _PREFERENCE_QUESTION.search(previous_reply):
        indifferent_slots += asked_slots
    elif len(asked_slots) == 1 and table.kinds[asked_slots[0]] == "boolean":
        if _AGREEMENT.match(text):
            new_values.setdefault(asked_slots[0], "yes")
        elif _REFUSAL.match(text):
            indifferent_slots += asked_slots
    name = new_values.pop("name", None)
    constraints |= dict.fromkeys(indifferent_slots, DONT_CARE) | new_values

    # Picking an offered row is no new search. Asking for a row by name overrides the constraints that exclude it.
    if name and name not in offered_names:
        compatible = {
            slot: value
            for slot, value in constraints.items()
            if slot in new_values or table.find_indices({slot: value, "name": name})
        }
        return compatible | {"name": name}
    if (
        name not in (None, constraints.get("name"))
        or _ALTERNATIVE_REQUEST.search(text)
        or (new_values and not table.find_indices(constraints))
    ):
        constraints.pop("name", None)
    return constraints


def _find_unlisted_constraint(
    matcher: TableMatcher, constraints: dict[str, str], turns: list[TaskTurn]
) -> dict[str, str]:
    """Return a value that no row has, such as "halal" in "halal food", if that explains why the agent finds none.

    `turns` are the current turn and the next, since an agent may ask a question before searching.
    """
    table, text = matcher.table, turns[0].user
    replies = [turns[0].text, *(turn.text for turn in turns[1:] if "?" in turns[0].text)]
    if not any(
        claims_no_match(sentence, matcher.domain_words) for reply in replies for sentence in split_sentences(reply)
    ):
        return {}
    # The column with the most values is the most likely to lack one.
    slots = sorted(
        (slot for slot in table.list_slots("search") if table.kinds[slot] == "text"),
        key=lambda slot: -len(table.distinct_cells[slot]),
    )
    matches, tokens = matcher.find_values(text), tokenize(text)
    stated_slots = {slot for match in matches for slot in match.values}
    cue_words = matcher.domain_words.union(*matcher.cue_words.values())
    candidates: list[tuple[bool, str, str]] = []
    for (word, start, end), following in pairwise(tokens):
        is_known = any(match.start <= start < match.end for match in matches) or matcher.find_cued_slots(word)
        if is_known or word in FUNCTION_WORDS or word in cue_words or not word.isalpha():
            continue
        if text[end : following.start] != " " or word.endswith(("ing", "ed", "ly")) or word in _VERBS:
            continue
        cued_slots = [slot for slot in matcher.find_cued_slots(following.word) if slot in slots]
        for slot in cued_slots or slots[: matcher.mentions_domain(following.word)]:
            if slot not in stated_slots:
                candidates.append((not cued_slots, slot, text[start:end].lower()))
    if not candidates:
        return {}
    _, slot, value = min(candidates, key=lambda candidate: candidate[0])
    other_constraints = {other: other_value for other, other_value in constraints.items() if other != slot}
    return {slot: value} if table.find_indices(other_constraints) else {}


def _derive_acts(matcher: TableMatcher, text: str, response: str) -> Iterator[str]:
    slots = set(PLACEHOLDER_PATTERN.findall(response))
    if "name" in slots:
        yield "offer"
    if any(claims_no_match(sentence, matcher.domain_words) for sentence in split_sentences(response)):
        yield "notify_failure"
    elif slots - {"name"}:
        yield "inform"
    if find_asked_slots(matcher, text, matcher.table.list_slots("search")):
        yield "request"
