"""Move character spans from raw text onto cleaned text, and into merged turns.

A span is a half-open range of code points. It survives cleaning if its characters, whitespace aside, are all
in the cleaned text, adjacent, and at a position that the rest of the text determines uniquely.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import LCSseq

from galaxy_data.common.arrays import IntArray, get_segment_ids, lengths_to_offsets, to_numpy

NO_SPAN = -1
"""The start and end of a missing span."""
_WHITESPACE = [code for code in range(0x3001) if chr(code).isspace()]


def remap_spans(
    raw_texts: pa.StringArray,
    cleaned_texts: pa.StringArray,
    text_indices: IntArray,
    starts: IntArray,
    ends: IntArray,
) -> tuple[IntArray, IntArray]:
    """Return the starts and ends in `cleaned_texts` of spans in `raw_texts`.

    Span `i` is `raw_texts[text_indices[i]][starts[i]:ends[i]]`. A span that is empty, out of range or does not
    survive becomes `NO_SPAN`.
    """
    is_valid = (starts >= 0) & (starts < ends) & (ends <= to_numpy(pc.utf8_length(raw_texts))[text_indices])
    starts, ends = np.where(is_valid, starts, NO_SPAN), np.where(is_valid, ends, NO_SPAN)
    is_changed = is_valid & to_numpy(pc.not_equal(raw_texts, cleaned_texts))[text_indices]
    if is_changed.any():
        rows, row_indices = np.unique(text_indices[is_changed], return_inverse=True)
        starts[is_changed], ends[is_changed] = _remap_changed_spans(
            _CompactTexts(raw_texts.take(rows)),
            _CompactTexts(cleaned_texts.take(rows)),
            row_indices,
            starts[is_changed],
            ends[is_changed],
        )
    return starts, ends


def compute_merge_shifts(texts: pa.StringArray, run_offsets: IntArray) -> IntArray:
    """Return the index at which each text starts once the texts of each run are joined by one character."""
    bounds = lengths_to_offsets(to_numpy(pc.utf8_length(texts)) + 1)
    return bounds[:-1] - bounds[run_offsets[get_segment_ids(run_offsets)]]


class _CompactTexts:
    """Texts concatenated without their whitespace. A compact index counts only the remaining characters."""

    def __init__(self, texts: pa.StringArray) -> None:
        self.texts: list[str] = texts.to_pylist()
        codes = np.frombuffer("".join(self.texts).encode("utf-32-le"), np.uint32)
        self._offsets = lengths_to_offsets(to_numpy(pc.utf8_length(texts)))
        self._positions = np.flatnonzero(~np.isin(codes, _WHITESPACE))
        self._compact_offsets = np.searchsorted(self._positions, self._offsets)
        self.compact_texts = ["".join(text.split()) for text in self.texts]

    def to_compact_index(self, rows: IntArray, indices: IntArray) -> IntArray:
        return np.searchsorted(self._positions, self._offsets[rows] + indices) - self._compact_offsets[rows]

    def to_text_span(self, rows: IntArray, starts: IntArray, lengths: IntArray) -> tuple[IntArray, IntArray]:
        first = self._compact_offsets[rows] + starts
        offsets = self._offsets[rows]
        return self._positions[first] - offsets, self._positions[first + lengths - 1] + 1 - offsets


def _remap_changed_spans(
    raw: _CompactTexts, cleaned: _CompactTexts, rows: IntArray, starts: IntArray, ends: IntArray
) -> tuple[IntArray, IntArray]:
    compact_starts = raw.to_compact_index(rows, starts)
    lengths = raw.to_compact_index(rows, ends) - compact_starts
    compact_starts[lengths == 0] = NO_SPAN
    is_edited = np.array([a != b for a, b in zip(raw.compact_texts, cleaned.compact_texts, strict=True)])
    edited = np.flatnonzero(is_edited[rows] & (lengths > 0))
    for index, row in zip(edited.tolist(), rows[edited].tolist(), strict=True):
        compact_starts[index] = _align_substring(
            raw.compact_texts[row], cleaned.compact_texts[row], int(compact_starts[index]), int(lengths[index])
        )

    new_starts, new_ends = np.full((2, len(rows)), NO_SPAN)
    survives = compact_starts != NO_SPAN
    new_starts[survives], new_ends[survives] = cleaned.to_text_span(
        rows[survives], compact_starts[survives], lengths[survives]
    )
    for index in edited[survives[edited]].tolist():
        # A replacement can contain the span's characters by chance, as "<email>" contains "mail".
        raw_cuts = _count_cut_words(raw.texts[rows[index]], starts[index], ends[index])
        if _count_cut_words(cleaned.texts[rows[index]], new_starts[index], new_ends[index]) > raw_cuts:
            new_starts[index] = new_ends[index] = NO_SPAN
    return new_starts, new_ends


def _align_substring(raw: str, cleaned: str, start: int, length: int) -> int:
    """Return the index in `cleaned` of `raw[start:start + length]`, or `NO_SPAN` if it is absent or ambiguous.

    The index must be the only one that a longest common subsequence of the two texts allows.
    """
    prefix, substring, suffix = raw[:start], raw[start : start + length], raw[start + length :]
    common_length = LCSseq.similarity(raw, cleaned)
    if LCSseq.similarity(prefix + suffix, cleaned) == common_length:
        return NO_SPAN
    deleted_count, inserted_count = len(raw) - common_length, len(cleaned) - common_length
    candidates = [
        index
        for index in range(max(start - deleted_count, 0), start + inserted_count + 1)
        if cleaned.startswith(substring, index)
        and LCSseq.similarity(prefix, cleaned[:index]) + LCSseq.similarity(suffix, cleaned[index + length :])
        == common_length - length
    ]
    return candidates[0] if len(candidates) == 1 else NO_SPAN


def _count_cut_words(text: str, start: int, end: int) -> int:
    """Return how many of the span's two bounds fall inside a word."""
    return sum(0 < bound < len(text) and text[bound - 1 : bound + 1].isalnum() for bound in (start, end))
