"""Find the character span of a slot value in raw text, from token indices or from the value alone."""

import re
from functools import cache
from typing import Any

from rapidfuzz import fuzz

type Span = tuple[int, int]

# Normalized values: the same word in an utterance ("Yes, with parking") is not a mention of the slot.
_SYMBOLIC_VALUES = frozenset({"yes", "no", "true", "false", "none", "dontcare"})
_NUMBER_CONTINUATION = re.compile(r"\d[.,:/]\d")
_FINEST_TOKEN = re.compile(r"\w+|\S")
_PLAIN_WORDS = re.compile(r"\s*(?:(?:[A-Za-z]+(?:'[a-z]{1,2})?|\d+(?::\d\d)?)[.,?!]?\s+)*")
"""Text that Treebank-style tokenizers all split in the same way."""
_MAX_TOKEN_DRIFT = 3
_MIN_SIMILARITY = 60


def find_value_spans(text: str, value: str) -> list[Span]:
    """Return the spans of `text` that equal `value`, ignoring letter case, and that cut no word or number."""
    lowercase_text, value = text.lower(), value.strip().lower()
    start = lowercase_text.find(value)
    if start < 0 or not value or len(lowercase_text) != len(text):
        return []
    spans = []
    while start >= 0:
        end = start + len(value)
        if (text[start - 1 : start] in " " or _is_word_boundary(text, start)) and (
            text[end : end + 1] in " " or _is_word_boundary(text, end)
        ):
            spans.append((start, end))
        start = lowercase_text.find(value, start + 1)
    return spans


def find_unique_span(text: str, value: str) -> Span | None:
    """Return the span of `value` if `text` mentions it exactly once."""
    spans = find_value_spans(text, value)
    return spans[0] if len(spans) == 1 and value.lower() not in _SYMBOLIC_VALUES else None


def convert_token_span(text: str, first_token: int, end_token: int) -> Span | None:
    """Return the span of `text.split(" ")[first_token:end_token]`, or None if that is out of range."""
    tokens = text.split(" ")
    if not 0 <= first_token < end_token <= len(tokens):
        return None
    start = sum(map(len, tokens[:first_token])) + first_token
    return start, start + len(" ".join(tokens[first_token:end_token]))


def align_token_span(text: str, value: str, first_token: int, end_token: int) -> Span | None:
    """Return the span in `text` of a token range whose tokenization is not stored.

    spaCy's tokens approximate that tokenization. The result is the mention of `value` nearest to `first_token`,
    else spaCy's tokens in the range ("two" for "2") if only plain words precede them or they resemble `value`,
    else None.
    """
    mentions = find_value_spans(text, value)
    if len(mentions) == 1:
        # Most spans need no tokenizer: any tokenization lies between the coarsest and the finest.
        prefix = text[: mentions[0][0]]
        if prefix.count(" ") == first_token or len(prefix.split()) <= first_token <= len(
            _FINEST_TOKEN.findall(prefix)
        ):
            return mentions[0]
    tokens = _tokenize(text)
    if mentions := mentions or _find_respaced_mentions(text, value):
        drifts = [abs(sum(end <= start for _, end in tokens) - first_token) for start, _ in mentions]
        if drifts.count(min(drifts)) == 1 and min(drifts) <= _MAX_TOKEN_DRIFT:
            return mentions[drifts.index(min(drifts))]
    if not 0 <= first_token < end_token <= len(tokens):
        return None
    start, end = tokens[first_token][0], tokens[end_token - 1][1]
    if not mentions and _PLAIN_WORDS.fullmatch(text, 0, start) and text[start].isalnum():
        return start, end
    return (start, end) if fuzz.ratio(text[start:end].lower(), value.lower()) >= _MIN_SIMILARITY else None


def _is_word_boundary(text: str, index: int) -> bool:
    """Return whether `index`, which is inside `text`, cuts neither a word nor a number such as 2:30."""
    before, after = text[index - 1], text[index]
    if before.isalnum() and after.isalnum():
        return False
    if before.isdigit():
        return not _NUMBER_CONTINUATION.match(text, index - 1)
    return not (after.isdigit() and index > 1 and _NUMBER_CONTINUATION.match(text, index - 2))


def _find_respaced_mentions(text: str, value: str) -> list[Span]:
    """Return the mentions of `value` that differ from it in whitespace, as tokenized values do."""
    compact_value = "".join(value.lower().split())
    if not compact_value or compact_value not in "".join(text.lower().split()):
        return []
    pattern = r"(?i)(?<!\w)" + r"\s*".join(map(re.escape, compact_value)) + r"(?!\w)"
    return [match.span() for match in re.finditer(pattern, text)]


def _tokenize(text: str) -> list[Span]:
    return [(token.idx, token.idx + len(token)) for token in _load_tokenizer()(text) if not token.is_space]


@cache
def _load_tokenizer() -> Any:
    import spacy

    return spacy.blank("en").tokenizer
