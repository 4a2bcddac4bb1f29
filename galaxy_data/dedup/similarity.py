"""Verification of MinHash candidate pairs by word-level edit distance."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import LCSseq, Levenshtein

from galaxy_data.common.arrays import flatten_list_array
from galaxy_data.common.words import HashedWords

_MIN_TURN_SIMILARITY = 0.7
# The 2**20 code points from here on contain no surrogates.
_FIRST_SUPPLEMENTARY_CODE_POINT = 0x10000


def encode_words_as_characters(dialogs: pa.ListArray) -> list[list[str]]:
    """Encode each word as one character, because rapidfuzz is fastest on strings.

    `dialogs` holds lists of structs with a `text` field. The result has one string for each utterance.
    """
    utterances, dialog_offsets = flatten_list_array(dialogs)
    words = HashedWords(utterances.field("text"))
    code_points = words.hashes % np.uint64(2**20) + _FIRST_SUPPLEMENTARY_CODE_POINT
    encoded = code_points.astype("<u4").tobytes().decode("utf-32-le")
    turns = [encoded[start:stop] for start, stop in pairwise(words.offsets.tolist())]
    return [turns[start:stop] for start, stop in pairwise(dialog_offsets.tolist())]


def are_near_duplicates(
    first_turns: list[str], second_turns: list[str], min_similarity: float, templated: bool
) -> bool:
    """Compare two dialogs from `encode_words_as_characters`.

    Their normalized Levenshtein similarity must be at least `min_similarity`. If `templated` is true, they may
    differ only by inserted words.
    """
    first, second = "".join(first_turns), "".join(second_turns)
    if Levenshtein.normalized_similarity(first, second, score_cutoff=min_similarity) < min_similarity:
        return False
    if templated:
        # A substituted word is a different slot value, and therefore a different dialog.
        is_subsequence = LCSseq.similarity(first, second) == min(len(first), len(second))
        return len(first_turns) == len(second_turns) and is_subsequence
    return _can_align_turns(*sorted((first_turns, second_turns), key=len))


def _can_align_turns(shorter_dialog: list[str], longer_dialog: list[str]) -> bool:
    """Return whether every turn of `shorter_dialog` has a similar turn in `longer_dialog`, in the same order.

    Without this check, two short answers to one long question would count as duplicates.
    """
    remaining_turns = iter(longer_dialog)
    return all(
        any(
            LCSseq.similarity(turn, candidate) >= max(_MIN_TURN_SIMILARITY * min(len(turn), len(candidate)), 1)
            for candidate in remaining_turns
        )
        for turn in shorter_dialog
        if turn
    )
