"""Delexicalization: find known values and patterns in a response, and replace them with placeholders."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

Span = tuple[int, int, str]
"""The start index, end index and slot of a value."""
_WORD = re.compile(r"\w+")
CONTACT_PATTERNS = {
    "postcode": r"(?i:\b(?:c\.? ?b\.?|pe) ?\d[\d ,]{0,5}[a-z]\.? ?[a-z]\b)",
    "phone": r"\(?\b0?1223\)?[ -]?\d{3}[ -]?\d{3}\b|\b\d{10,12}\b",
}


class Lexicon:
    """Finds values by their words, ignoring letter case, punctuation and a plural "s"."""

    def __init__(self, slots: Mapping[str, str]) -> None:
        self._slots = {self.compute_key(value): slot for value, slot in slots.items() if _WORD.search(value)}
        self._key_prefixes = {key[:length] for key in self._slots for length in range(1, len(key) + 1)}

    @staticmethod
    def compute_key(text: str) -> tuple[str, ...]:
        return tuple(word.lower().removesuffix("s") for word in _WORD.findall(text))

    def find_spans(self, text: str) -> list[Span]:
        """Return the spans of all known values in `text`, longest first."""
        words, keys, spans = list(_WORD.finditer(text)), self.compute_key(text), []
        for first in range(len(keys)):
            for end in range(first + 1, len(keys) + 1):
                if keys[first:end] not in self._key_prefixes:
                    break
                if slot := self._slots.get(keys[first:end]):
                    spans.append((words[first].start(), words[end - 1].end(), slot))
        return sorted(spans, key=lambda span: span[0] - span[1])


def make_pattern_finder(patterns: Mapping[str, str]) -> Callable[[str], Iterator[Span]]:
    pattern = re.compile("|".join(f"(?P<{slot}>{slot_pattern})" for slot, slot_pattern in patterns.items()))
    return lambda text: ((*match.span(), str(match.lastgroup)) for match in pattern.finditer(text))


def delexicalize_spans(text: str, spans: Iterable[Span], prefix: str = "value_") -> str:
    """Replace `spans` with placeholders. On overlap the first span wins; an empty slot keeps its text."""
    selected: list[Span] = []
    for span in spans:
        if all(span[1] <= start or end <= span[0] for start, end, _ in selected):
            selected.append(span)
    for start, end, slot in sorted(selected, reverse=True):
        if slot:
            text = f"{text[:start]}[{prefix}{slot}]{text[end:]}"
    return " ".join(text.split())
