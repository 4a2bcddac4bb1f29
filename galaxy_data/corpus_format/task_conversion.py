"""Converts a corpus row with slots or states to a task dialog, with active domains and delexicalized replies."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.lexicon import Span, delexicalize_spans
from galaxy_data.corpus_format.slot_names import to_token_name, unify_slot_name
from galaxy_data.corpus_format.task_dialogs import (
    DONT_CARE,
    GENERAL_DOMAIN,
    DialogState,
    TaskDialog,
    TaskTurn,
    find_changed_domains,
)

Row = dict[str, Any]
"""A corpus row or one of its turns, as `to_pylist` returns it."""
_ACT_NAMES = [to_token_name(act) for act in ACTS]
_NEGATE_ACT = ACTS.index("negate")
_NON_DOMAINS = ("booking", GENERAL_DOMAIN)
_VALUE_ALIASES = {"true": "yes", "false": "no", "-1": DONT_CARE}
_CATEGORICAL_VALUES = ("yes", "no", "none", DONT_CARE)
_MAX_GREETING_WORDS = 4
_WORD = re.compile(r"\w+")


class _Mention(NamedTuple):
    """A slot of a turn that has a value, with unified names."""

    domain: str
    slot: str
    value: str
    annotation: Row


def convert_dialog(row: Row) -> TaskDialog:
    """Return one `TaskTurn` per system turn of `row`. A last user turn without a reply is dropped.

    States are the source's, or else accumulate the user's slots. A value that only the system has said is left
    out of the state, because the delexicalized history does not contain it.
    """
    has_states = any(turn["state"] for turn in row["turns"])
    only_domain = [to_token_name(domain) for domain in row["domains"]] if len(row["domains"] or ()) == 1 else []
    tracker, domains, turns = _StateTracker(row["source"]), [GENERAL_DOMAIN], list[TaskTurn]()
    for user_turn, system_turn, acts in iterate_exchanges(row):
        previous_state, mentions = tracker.state, _list_mentions(row["source"], system_turn)
        if user_turn:
            tracker.add_user_turn(user_turn, has_states)
        tracker.system_values.update(mention.value for mention in mentions)
        user_text, text = user_turn["text"] if user_turn else "", system_turn["text"]

        changed = sorted(find_changed_domains(previous_state, tracker.state), key=lambda name: name not in domains)
        mentioned = [*_list_domains(user_turn), *changed, *_list_domains(system_turn)]
        if not mentioned and domains == [GENERAL_DOMAIN] and user_text.count(" ") >= _MAX_GREETING_WORDS:
            mentioned = only_domain
        domains = list(dict.fromkeys(reversed(mentioned)))[::-1] or domains[-1:]

        if mentions:
            spans = _locate_mentions(text, mentions)
        else:
            constraints = tracker.state.get(domains[-1], {}).items()
            spans = _search_values(text, [(slot, value) for slot, value in constraints if not value.isdecimal()])
        response = delexicalize_spans(text, spans)
        turns.append(
            TaskTurn(user_text, text, response, tracker.state, domains, acts, compute_act_bitmask(system_turn))
        )
    return TaskDialog(row["id"], turns)


def iterate_exchanges(row: Row) -> Iterator[tuple[Row | None, Row, list[str]]]:
    """Yield each system turn, preceded by the user turn before it (if any) and followed by its act names.

    A turn without annotated acts has those of `tagged_acts`, if the row has that column.
    """
    user_turn, tagged_acts = None, row.get("tagged_acts")
    for index, turn in enumerate(row["turns"]):
        if turn["speaker"] == "user":
            user_turn = turn
            continue
        acts = tagged_acts[index] if turn["acts"] is None and tagged_acts else turn["acts"]
        yield user_turn, turn, sorted({_ACT_NAMES[act] for act in acts or ()})
        user_turn = None


def compute_act_bitmask(turn: Row) -> int | None:
    """Return the bitmask of the annotated acts of `turn`, or None if it is not annotated."""
    return None if turn["acts"] is None else sum(1 << act for act in set(turn["acts"]))


class _StateTracker:
    def __init__(self, source: str) -> None:
        self.state: DialogState = {}
        self.system_values: set[str] = set()
        self._source = source
        self._user_values: set[str] = set()
        self._user_words = ""

    def add_user_turn(self, turn: Row, has_states: bool) -> None:
        """Replace `state` with a new dictionary that holds the state after `turn`."""
        mentions = [
            mention for mention in _list_mentions(self._source, turn) if mention.annotation["act"] != _NEGATE_ACT
        ]
        self._user_values.update(mention.value for mention in mentions)
        turn_words = _join_words(turn["text"])
        self._user_words += turn_words
        state: DialogState = {}
        if not has_states:
            state = {domain: dict(slots) for domain, slots in self.state.items()}
            for domain, slot, value, _ in mentions:
                if domain not in _NON_DOMAINS:
                    state.setdefault(domain, {})[slot] = value
        elif turn["state"] is None:
            return
        for domain, slot, alternatives, _ in _list_mentions(self._source, turn, "state"):
            previous_value = self.state.get(domain, {}).get(slot)
            # The user's own wording outlasts the system's, but an accepted offer replaces the user's name.
            fallback = None if slot == "name" else previous_value
            if chosen := self._choose_value(alternatives, previous_value, turn_words) or fallback:
                state.setdefault(domain, {})[slot] = chosen
        self.state = state

    def _choose_value(self, alternatives: str, previous_value: str | None, turn_words: str) -> str | None:
        """Return the user's value among the `|`-separated `alternatives`, or None if only the system said one."""
        if alternatives == previous_value:
            return previous_value
        values = [_normalize_value(value) for value in reversed(alternatives.split("|"))]
        if said_now := [value for value in values if _join_words(value) in turn_words]:
            return max(said_now, key=len)
        if previous_value in values:
            return previous_value
        for value in values:
            # A short number is too common in earlier turns to show that the user gave it for this slot.
            if value in self._user_values or (len(value) > 2 and _join_words(value) in self._user_words):
                return value
        return values[-1] if self.system_values.isdisjoint(values) else None


def _join_words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.lower()))} "


def _normalize_value(value: str) -> str:
    value = " ".join(value.lower().replace("[", "(").replace("]", ")").split())
    value = value.rstrip(".,?!").removesuffix(".0")
    return _VALUE_ALIASES.get(value, value)


def _list_mentions(source: str, turn: Row, field: str = "slots") -> list[_Mention]:
    mentions = []
    for annotation in turn[field] or ():
        domain = to_token_name(annotation["domain"] or GENERAL_DOMAIN)
        slot = unify_slot_name(source, domain, annotation["slot"])
        if slot and (value := _normalize_value(annotation["value"] or "")):
            mentions.append(_Mention(domain, slot, value, annotation))
    return mentions


def _list_domains(turn: Row | None) -> list[str]:
    domains = (slot["domain"] for slot in (turn and turn["slots"]) or ())
    return [to_token_name(domain) for domain in domains if domain and domain not in _NON_DOMAINS]


def _locate_mentions(text: str, mentions: list[_Mention]) -> list[Span]:
    """Return the annotated spans, widened to whole words, and then the occurrences of the values without one."""
    spans, unlocated = [], []
    for _, slot, value, annotation in mentions:
        start, end = annotation["start"], annotation["end"]
        if start is None:
            unlocated.append((slot, value))
        elif value not in _CATEGORICAL_VALUES:
            while start and text[start - 1 : start + 1].isalpha():
                start -= 1
            while end < len(text) and text[end - 1 : end + 1].isalpha():
                end += 1
            spans.append((start, end, slot))
    return spans + _search_values(text, unlocated)


def _search_values(text: str, slot_values: Iterable[tuple[str, str]]) -> list[Span]:
    """Return the whole-word occurrences of each value, longest value first. "moderately" matches "moderate"."""
    spans, lowercase_text = [], text.lower()
    for slot, value in sorted(slot_values, key=lambda pair: -len(pair[1])):
        if value in lowercase_text and value not in _CATEGORICAL_VALUES:
            pattern = rf"(?i)(?<!\w)(?<!\d[:.,]){re.escape(value)}(?:ly)?(?!\w|[:.,]\d)"
            spans += [(*match.span(), slot) for match in re.finditer(pattern, text)]
    return spans
