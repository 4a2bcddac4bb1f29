"""Locate slot values in a MultiWOZ response: from its annotated spans, or from the database and patterns."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from galaxy_data.corpus_format.lexicon import CONTACT_PATTERNS, Lexicon, Span, make_pattern_finder
from galaxy_data.corpus_format.task_dialogs import DatabaseTable

_SPAN_SLOTS = {
    "addr": "address",
    "post": "postcode",
    "ref": "reference",
    "fee": "price",
    "ticket": "price",
    "price": "pricerange",
    "depart": "departure",
    "dest": "destination",
}
_ATTACHED_PUNCTUATION = re.compile(r"\w[.,?!](\s|$)|[a-z]n't\b|\w'(?!t\b)\w")
_NUMBER = r"\b(?:\d{1,3}|(?i:one|two|three|four|five|six|seven|eight|nine|ten))"
_TRAVEL_DOMAINS = ("train", "taxi")
_VENUE_AFFIXES = re.compile(r"^the | (restaurant|hotel|guest ?house|lodge|bed and breakfast)$")
_ARRIVAL_CONTEXT = re.compile(r"(?i)(arriv|\bget|\bbe there)(?!.*(leav|depart))")
_DEPARTURE_CONTEXT = re.compile(r"(?i)(from|leav\w+|depart\w*|out of) $")

find_code_spans = make_pattern_finder(
    CONTACT_PATTERNS
    | {"id": r"\b(?i:tr) ?\d{3,4}\b", "reference": r"\b(?:[A-Z\d]{8}|(?=\w*\d[a-z])(?=\w*[a-z]\d)[a-z\d]{8})\b"}
)
_find_quantity_spans = make_pattern_finder(
    {
        "price": r"(?i:£ ?\d+(?:\.\d+)?|\b\d+(?:\.\d+)? ?(?:pounds?|gbp)\b|\b\d+\.\d\d\b)",
        "time": r"\b\d\d?:\d\d(?i: ?[ap]m\b)?",
        "duration": r"\b\d+(?i:[ -]min(?:ute)?s?)\b",
        "day": r"(?i:\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b)",
        "stars": rf"{_NUMBER}(?=[ -]?(?i:star))|(?<=rating of )\d",
        "people": rf"{_NUMBER}(?= (?:people|person|ticket|seat|guests))|(?<=party of )\d|(?<=table for )\d",
        "stay": rf"{_NUMBER}(?= (?:night|day))",
        "car": r"(?i:\b(?:(?:black|white|red|yellow|blue|gr[ae]y) )?"
        r"(?:toyota|skoda|bmw|honda|ford|audi|lexus|volvo|volkswagen|tesla)\b)",
        "choice": rf"\b\d{{1,3}},\d{{3}}\b|(?!(?i:one)){_NUMBER}\b|(?:(?<=are )|(?<=have ))(?:several|many)\b",
    }
)


def locate_annotated_spans(text: str, spans: Sequence[tuple[str, str, Any, int, int]]) -> Iterator[Span]:
    """Convert 2.1's token spans to character spans.

    The indices refer to a tokenization that the release does not store. They are used only where the
    whitespace-separated tokens at those indices spell the value; otherwise the value is searched for.
    """
    tokens, previous_end = list(re.finditer(r"\S+", text)), 0
    for act, slot, value, first, last in sorted(spans, key=lambda span: span[3]):
        slot = "duration" if (act[:5], slot) == ("Train", "Time") else _SPAN_SLOTS.get(slot.lower(), slot.lower())
        if slot == "open" or value == "dontcare" or not (compact_value := str(value).replace(" ", "")):
            continue
        pattern = re.compile(rf"(?i)(?<!\w){' ?'.join(map(re.escape, compact_value))}(?!\w)")
        indexed_span = (tokens[first].start(), tokens[last].end()) if 0 <= first <= last < len(tokens) else (0, 0)
        if (
            match := pattern.fullmatch(text, *indexed_span)
            or pattern.search(text, previous_end)
            or pattern.search(text)
        ):
            previous_end = match.end()
            yield *match.span(), slot
        elif indexed_span[1] and not _ATTACHED_PUNCTUATION.search(text):
            yield (
                *indexed_span,
                slot,
            )  # Tokenized text that spells the value in another way, such as "2" for "two".


class ValueFinder:
    """Finds slot values in a response that has no annotated spans."""

    def __init__(self, database: dict[str, DatabaseTable]) -> None:
        def collect_values(domain: str, *slots: str) -> dict[str, str]:
            return {row[slot]: slot for row in database.get(domain, ()) for slot in slots if slot in row}

        venues: dict[str, str] = {}
        for domain in ("restaurant", "hotel", "attraction", "police"):
            venues |= collect_values(domain, "address", "name")
        venues |= {_VENUE_AFFIXES.sub("", name): slot for name, slot in venues.items() if slot == "name"}
        attributes = collect_values("restaurant", "area", "pricerange") | {
            "center": "area",
            "moderately": "pricerange",
        }
        values_by_domain = {
            "restaurant": attributes | collect_values("restaurant", "food"),
            "hotel": attributes | {"guesthouse": "type", "guest house": "type"},
            "attraction": attributes
            | collect_values("attraction", "type")
            | {"swimming pool": "type", "night club": "type"},
            "train": collect_values("train", "destination"),
            "hospital": collect_values("hospital", "department"),
        }
        self._venues = Lexicon(venues)
        self._lexicons = {
            domain: Lexicon(venues | domain_values) for domain, domain_values in values_by_domain.items()
        }

    def find_spans(self, text: str, domain: str, constraints: dict[str, str]) -> Iterator[Span]:
        yield from find_code_spans(text)
        for start, end, slot in self._lexicons.get(domain, self._venues).find_spans(text):
            value = text[start:end]
            if slot == "destination" and value.lower() != constraints.get("destination"):
                is_departure = value.lower() == constraints.get("departure") or _DEPARTURE_CONTEXT.search(
                    text, 0, start
                )
                slot = "departure" if is_departure else slot
            # "Ask" and "The Place" are names, and "ask" and "place" are not.
            if slot != "name" or " " in value or len(value) > 6 or value[0].isupper():
                yield start, end, slot
        for start, end, slot in _find_quantity_spans(text):
            if slot == "time" and domain in _TRAVEL_DOMAINS:
                slot = "arrive" if _ARRIVAL_CONTEXT.search(text, 0, start) else "leave"
            # A table is always "reserved for 15 minutes": that duration is not delexicalized.
            yield start, end, slot if slot != "duration" or domain in _TRAVEL_DOMAINS else ""
