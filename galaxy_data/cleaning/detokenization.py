"""Restore the spacing of space-tokenized text, and remove transcribers' markers."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.normalization import collapse_whitespace
from galaxy_data.common.arrays import BoolArray, IntArray, get_segment_ids, sum_segments, to_numpy, transform_rows

_CLITIC = r"(?i:s|t|m|d|ll|re|ve)\b"
_TOKENIZED = rf"[\pL\pN] [.,?!](?: |$)|\pL (?:n't\b|' ?{_CLITIC})"
_QUOTED = r"(?:[^']|\w'\w)+?"
# Each rule is (trigger, pattern, replacement) in RE2 syntax, and they apply in order. `pattern` runs only on texts
# that match `trigger`, since a search without capture groups is several times faster.
_RULES = (
    (r" ['’‘′]|['’‘′] ", rf"(\w) ?['’‘′] ?({_CLITIC}|(?i:clock|am|all)\b)", r"\1'\2"),
    (r"'Ve\b", r"'Ve\b", "'ve"),
    (r" n'?t\b", r"(?i)(\w) (n't)\b|\b(do|does|did|ca|wo|is|are|would) (nt)\b", r"\1\2\3\4"),
    (r" (?:na|m|s)\b", r"(?i)\b(?:(gon|wan) (na)|(i) (m)|(that|what|there) (s))\b", r"\1\2\3\4\5\6"),
    (r'"', r'" ?([^"]*?) ?"', r'"\1"'),
    (r"' ", rf"(^|[^s] |\b(?:as|is|was|says|means) )' ({_QUOTED}) '( |$)", r"\1'\2'\3"),
    (r"s '", r"s '( |$)", r"s'\1"),
    (r"\d , \d", r"\b(\d{1,3}) , (\d00)\b", r"\1,\2"),
    (r" [-/] ", r"\b ([-/]) \b", r"\1"),
    (r"[(\[“‘$£¥#] ", r"([(\[“‘]) |([$£¥#]) (\d)", r"\1\2\3"),
    (r" [.,?!;:%)\]”’]", r" ([.,?!;:%)\]”’]+)\B", r"\1"),
    (r"\b[A-Za-z]\. [A-Za-z]\b", r"(^|[^\w'])(?:([A-Z]\.) ([A-Z]\.)|([apAP]\.) ([mM]\b))", r"\1\2\3\4\5"),
    (r"\.[A-Z]\. [A-Z]\.", r"(\.[A-Z]\.) ([A-Z]\.)", r"\1\2"),
    (r"www\. |\. (?:com|org|edu)\b", r"\b(www\.) |(\w\.) (com|org|edu)\b", r"\1\2\3"),
)


def detect_tokenized_texts(texts: pa.StringArray) -> BoolArray:
    """Return which texts look space-tokenized: a space precedes one of `.,?!` or splits a contraction."""
    return to_numpy(pc.match_substring_regex(texts, _TOKENIZED))


def detect_tokenized_dialogs(texts: pa.StringArray, dialog_offsets: IntArray) -> BoolArray:
    """Return, for each text, whether more than half of its dialog's texts look space-tokenized."""
    tokenized_counts = sum_segments(detect_tokenized_texts(texts), dialog_offsets)
    return (2 * tokenized_counts > np.diff(dialog_offsets))[get_segment_ids(dialog_offsets)]


def detokenize(texts: pa.StringArray) -> pa.StringArray:
    """Join punctuation and contractions to their words. `texts` must have single spaces between tokens."""
    for trigger, pattern, replacement in _RULES:
        replace = partial(pc.replace_substring_regex, pattern=pattern, replacement=replacement)
        texts = transform_rows(texts, to_numpy(pc.match_substring_regex(texts, trigger)), replace)
    return texts


def attach_punctuation(texts: pa.StringArray) -> pa.StringArray:
    """Remove the space between a word and one of `.,?!` that ends it, and change nothing else."""
    replace = partial(pc.replace_substring_regex, pattern=r"([\pL\pN]) ([.,?!])( |$)", replacement=r"\1\2\3")
    return transform_rows(texts, detect_tokenized_texts(texts), replace)


def remove_markers(texts: pa.StringArray, marker_pattern: str) -> pa.StringArray:
    """Delete the matches of the RE2 pattern `marker_pattern`. A text of markers alone becomes empty."""
    return transform_rows(
        texts,
        to_numpy(pc.match_substring_regex(texts, marker_pattern)),
        lambda rows: collapse_whitespace(pc.replace_substring_regex(rows, marker_pattern, " ")),
    )
