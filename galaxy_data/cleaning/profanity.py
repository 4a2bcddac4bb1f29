"""Offensive words: detection for the `offensive` filter, and replacement by `<profanity>`."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.word_lists import load_word_list, load_word_set
from galaxy_data.common.arrays import BoolArray, match_regex, transform_rows
from galaxy_data.common.words import HashedWords, WordSet

_WORD_LIST_FILE = "offensive.txt"
# These are also names or ordinary words, so they are offensive only where `_OFFENSIVE_USE_PATTERN` matches.
_AMBIGUOUS_WORDS = WordSet("dick dicks cock cocks pussy dyke dykes fag retard ass tits".split())
_OFFENSIVE_USE_PATTERN = (
    r"\b(?:ass|tits|dicks|fag|ASS)\b|\b((?i:an?|my|your|his|her|you|such|suck|sucks|big|those|fat) )"
    r"(?:dick|cocks?|pussy|dykes?|retard|DICK|COCK|PUSSY)\b($|[^ -]| [^cvVa]| an?[^dn ])"
)


def find_profanity(texts: pa.StringArray, words: HashedWords) -> BoolArray:
    """Return a mask of the `texts` with a listed word, or with an offensive use of an ambiguous word."""
    has_offensive_use = match_regex(texts, _OFFENSIVE_USE_PATTERN, words.contains_any(_AMBIGUOUS_WORDS))
    return has_offensive_use | words.contains_any(load_word_set(_WORD_LIST_FILE))


def replace_profanity(texts: pa.StringArray) -> pa.StringArray:
    texts = pc.replace_substring_regex(texts, _build_word_list_pattern(), "<profanity>")
    return transform_rows(
        texts,
        match_regex(texts, _OFFENSIVE_USE_PATTERN, np.ones(len(texts), bool)),
        lambda rows: pc.replace_substring_regex(rows, _OFFENSIVE_USE_PATTERN, r"\1<profanity>\2"),
    )


@cache
def _build_word_list_pattern() -> str:
    return rf"(?i)\b(?:{'|'.join(load_word_list(_WORD_LIST_FILE))})\b"
