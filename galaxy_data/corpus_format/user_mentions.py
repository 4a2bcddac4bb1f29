"""Finds the constraints that one user turn states about one table."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from galaxy_data.corpus_format.reply_patterns import NEGATION_PATTERN, is_question, split_sentences
from galaxy_data.corpus_format.table_matching import TableMatcher, list_word_forms, tokenize
from galaxy_data.corpus_format.task_dialogs import DONT_CARE
from galaxy_data.corpus_format.task_tables import CURRENCY_SYMBOLS, parse_number

_CLAUSE_BOUNDARY = re.compile(r"(?i)[;!?]|[.,](?!\d)|\s-\s|\b(?:but|as long as|so long as|just)\b")
_REJECTION = re.compile(
    r"(?i)(?:\b(?:not|no|never|except|without|hate|dislike|besides|forget|(?:other|rather) than|instead of|"
    r"dont|tired of|anything but)|n['’]t)(?: (?:really|want|like|need|fancy|do|have|too|so|very|"
    r"in|into|the|an?|any|more|about|to|be|go|eat|one|something|anything|interested|size|city))* ?$"
)
_NOT_A_REJECTION = re.compile(r"(?i)(?:\b(?:why|if) not|(?:^|[.!?] *)no|n['’]t you have(?: \w+)?) ?$")
_QUESTION_ABOUT_ROW = re.compile(
    r"(?i)\b(?:(?:is|does|was) (?:it|that|this)|(?:are|do) they|and that['’]s)\b(?! (?:possible|come))"
)
INDIFFERENCE_PATTERN = re.compile(
    r"(?i)(?:n['’]?t|\bnot)(?: \w+){0,2} (?:care|matter|mind|important|picky|fussy|prefer\w*|concern\w*|issue)\b"
    r"|\bno (?:\w+ )?(?:preference|matter|object)|\b(?:whatever|whichever|regardless|anywhere|surprise me)\b"
    r"|^\W*(?:(?:no|oh|um)\W+)?(?:any|anything|either)\b(?! (?:other|else|but))"
    r"|\b(?:any|anything|either)\b(?: \w+){0,4} (?:fine|ok|okay|good|do|work|works)\b"
)
_COMPARISON_PATTERNS = {
    "at most": r"at most|up to|(?:no|not) (?:more than|over|above)|max(?:imum)?(?: of)?|budget(?: is| of)?|within",
    "at least": r"at least|(?:no|not) (?:less than|under|below)|min(?:imum)?(?: of)?",
    "under": r"under|below|(?:less|cheaper|fewer|smaller) than|<",
    "over": r"over|above|(?:more|larger|bigger) than|>",
}
_CURRENCY_WORDS = re.compile(rf"(?i) ?(?:[{CURRENCY_SYMBOLS}]|(?:dollar|euro|pound|buck|usd|eur|gbp)s?\b)")


class Mention(NamedTuple):
    start: int
    end: int
    slot: str
    value: str
    is_rejected: bool = False
    """As in "not red"."""


def find_mentions(
    matcher: TableMatcher, text: str, slots: Collection[str], asked_slots: Collection[str] = ()
) -> list[Mention]:
    """Return the values of `slots` in `text`, in order. `asked_slots` are those that the agent has just asked for.

    A question about an offered row, such as "is it red?", states no constraint.
    """
    mentions = []
    matches = matcher.find_values(text)
    for match in matches:
        if candidates := [slot for slot in match.values if slot in slots]:
            slot = min(candidates, key=lambda slot: slot not in asked_slots)
            mentions.append(Mention(match.start, match.end, slot, match.values[slot]))
    mentions += [
        mention
        for mention in _find_cued_mentions(matcher, text, slots, asked_slots)
        if not any(match.start <= mention.start < match.end for match in matches)
    ]
    constraints = []
    for mention in sorted(mentions):
        before = text[: mention.start]
        clause = _CLAUSE_BOUNDARY.split(before)[-1]
        if mention.slot != "name" and _QUESTION_ABOUT_ROW.search(clause):
            continue
        is_rejected = bool(_REJECTION.search(before)) and not _NOT_A_REJECTION.search(before)
        if matcher.table.kinds[mention.slot] != "boolean":
            constraints.append(mention._replace(is_rejected=is_rejected))
        elif re.search(r"(?i)\b(?:need|care|matter|mind)\b", clause) and NEGATION_PATTERN.search(clause):
            constraints.append(mention._replace(value=DONT_CARE))
        else:
            constraints.append(mention._replace(value="no" if is_rejected else "yes"))
    return constraints


def find_asked_slots(matcher: TableMatcher, reply: str, slots: Collection[str]) -> list[str]:
    """Return those of `slots` that a question in the agent's `reply` refers to, or lists values of."""
    asked_slots = []
    for question in filter(is_question, split_sentences(reply)):
        value_slots = [slot for match in matcher.find_values(question) for slot in match.values]
        if "name" not in value_slots:
            # "Which area for the Thai food?" asks for the area only.
            asked_slots += [slot for slot in matcher.find_cued_slots(question) if slot not in value_slots]
            asked_slots += [slot for slot in value_slots if value_slots.count(slot) > 1]
    return [slot for slot in dict.fromkeys(asked_slots) if slot in slots]


def find_indifferent_slots(
    matcher: TableMatcher, text: str, slots: Collection[str], asked_slots: Collection[str]
) -> list[str]:
    """Return those of `slots` for which `text` accepts any value, as in "any size" or "it doesn't matter"."""
    indifferent_slots, is_indifferent = [], False
    for clause in _CLAUSE_BOUNDARY.split(text):
        if INDIFFERENCE_PATTERN.search(clause):
            is_indifferent = True
            indifferent_slots += [slot for slot in matcher.find_cued_slots(clause) if slot in slots]
            indifferent_slots += ["area"] * ("area" in slots and "anywhere" in clause.lower())
        for phrase in re.findall(r"(?i)\bany ((?:(?:kind|type|sort) of )?\w+)", clause):
            indifferent_slots += [slot for slot in matcher.find_cued_slots(phrase) if slot in slots]
    return indifferent_slots or list(asked_slots if is_indifferent else ())


def _find_cued_mentions(
    matcher: TableMatcher, text: str, slots: Collection[str], asked_slots: Collection[str]
) -> Iterator[Mention]:
    """Yield the values of number and boolean columns, which only their context assigns to a column."""
    kinds, tokens = matcher.table.kinds, tokenize(text)
    number_slots = [slot for slot in slots if kinds[slot] == "number"]
    boolean_slots = [slot for slot in slots if kinds[slot] == "boolean"]
    for index, (word, start, end) in enumerate(tokens):
        for slot in boolean_slots:
            if not matcher.cue_words[slot].isdisjoint(list_word_forms(word)):
                yield Mention(start, end, slot, "yes")
        if not number_slots or (number := parse_number(word)) is None:
            continue
        before = text[:start].rstrip(f"{CURRENCY_SYMBOLS} ")
        comparisons = (
            (prefix, match.start())
            for prefix, pattern in _COMPARISON_PATTERNS.items()
            if (match := re.search(rf"(?i)(?<!\w)(?:{pattern})$", before))
        )
        prefix, mention_start = next(comparisons, ("", start))
        has_currency = text[:start].rstrip().endswith(tuple(CURRENCY_SYMBOLS)) or _CURRENCY_WORDS.match(text, end)
        candidates = [slot for slot in number_slots if slot == "price" and has_currency]
        candidates += [slot for slot in number_slots if matcher.has_adjacent_cue(slot, tokens, index, index + 1)]
        if word != "one" and not has_currency:
            candidates += [slot for slot in number_slots if slot in asked_slots]
            candidates += [slot for slot in number_slots if slot == "price" and prefix]
        if candidates:
            yield Mention(mention_start, end, candidates[0], f"{prefix} {number:.12g}".strip())
