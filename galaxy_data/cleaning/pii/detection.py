"""All detectors applied to one string, and the prefilter patterns that select the strings."""

from collections.abc import Collection, Iterator
from enum import IntFlag, auto

from galaxy_data.cleaning.pii.addresses import EMAIL_SUFFIXES, find_emails, find_handles, find_ip_addresses
from galaxy_data.cleaning.pii.context import Span, TextContext
from galaxy_data.cleaning.pii.credentials import (
    CODE_LABEL_PATTERN,
    KEY_LABEL_PATTERN,
    LOGIN_PATTERN,
    PASSWORD_WORDS,
    TOKEN_PATTERN,
    find_bare_secret,
    find_credentials,
)
from galaxy_data.cleaning.pii.names import find_names
from galaxy_data.cleaning.pii.numbers import find_cards, find_ibans, find_phones, find_ssns

# RE2 patterns that match every text in which the detectors of that group find something.
NUMBER_PATTERN = (
    r"(?:^|[^\w$])\d(?:[ .()+/‐-―−-]{0,6}\d){6}|\d{3}-\d{3}-\d{4}"
    r"|\b[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11}|\b[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]\b"
)
ADDRESS_PATTERN = (
    r"@|%40|\d\.\d+\.\d+\.\d|[0-9a-fA-F]{4}:[0-9a-fA-F]{0,4}:"
    r"|(?i:\bu/|/user/|[\[({]at[\])}]| at \S+ dot | at (?:gmail|hotmail|yahoo|outlook|icloud)\.)"
)
SECRET_LABEL_PATTERN = rf"(?i:{'|'.join(PASSWORD_WORDS)}|(?:^|[^a-z])(?:{CODE_LABEL_PATTERN})(?:[^a-z]|$))"
CREDENTIAL_PATTERN = (
    rf"{TOKEN_PATTERN}|PRIVATE KEY|://[^\s/]*@|{SECRET_LABEL_PATTERN}|{LOGIN_PATTERN}.*[!#$%&*]\S"
    rf"|(?is:pass ?[:=]|on the back|(?:{KEY_LABEL_PATTERN}).*(?:[\w+/.-]|[^[:ascii:]]){{16}})"
)
BARE_ANSWER_PATTERN = r"(?i)^(?:(?:sure|ok|okay|yes)[,.]? |(?s:.*)(?:it['’]?s|it is|is it) )?\S+$"
PII_CANDIDATE_PATTERN = f"{NUMBER_PATTERN}|{ADDRESS_PATTERN}|{CREDENTIAL_PATTERN}"
"""Matches every text with PII other than a name or a bare answer to a question for a secret."""
ADDRESS_KEYWORDS = EMAIL_SUFFIXES
"""An address without a digit, "@", "/" or a square or curly bracket has one of these words."""
CREDENTIAL_SUBSTRINGS = (b"pass", b"pw", b"aiza", b"eyj", b"xox")
CREDENTIAL_KEYWORDS = ("key", "sk", "sg", "glpat")
LONG_WORD_BYTES = 16
"""A credential without a digit, "@" or "_" has one of the substrings or keywords, or a word of this length."""


class Detectors(IntFlag):
    """The groups of detectors to run on a text."""

    NUMBER = auto()
    ADDRESS = auto()
    CREDENTIAL = auto()
    BARE_SECRET = auto()
    ALL = NUMBER | ADDRESS | CREDENTIAL | BARE_SECRET


# In descending priority: a span that overlaps an earlier one is discarded.
_DETECTOR_FUNCTIONS = (
    (Detectors.CREDENTIAL, find_credentials),
    (Detectors.ADDRESS, find_emails),
    (Detectors.ADDRESS, find_ip_addresses),
    (Detectors.NUMBER, find_ibans),
    (Detectors.NUMBER, find_cards),
    (Detectors.NUMBER, find_ssns),
    (Detectors.NUMBER, find_phones),
    (Detectors.ADDRESS, find_handles),
    (Detectors.BARE_SECRET, find_bare_secret),
)


def _find_spans(context: TextContext, names: list[str], detectors: int) -> Iterator[Span]:
    for group, find_spans in _DETECTOR_FUNCTIONS:
        if detectors & group.value:
            yield from find_spans(context)
    if names:
        yield from find_names(context, names)


def mask_pii(
    context: TextContext, kinds: Collection[str], names: list[str], detectors: int = Detectors.ALL.value
) -> tuple[str, list[str]]:
    """Return the text with a placeholder for each detail of one of `kinds`, and the kind of each placeholder."""
    text, spans = context.text, []
    is_claimed = bytearray(len(text))
    for span in _find_spans(context, names, detectors):
        if is_claimed.find(1, span.start, span.end) < 0:
            # A span of a disabled kind is claimed too, so that a card number is not then masked as a phone number.
            is_claimed[span.start : span.end] = b"\1" * (span.end - span.start)
            if span.kind in kinds:
                spans.append(span)
    parts, position = [], 0
    for span in sorted(spans):
        parts += [text[position : span.start], f"<{span.kind}>"]
        position = span.end
    return "".join(parts) + text[position:], [span.kind for span in spans]
