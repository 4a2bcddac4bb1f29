"""MinHash over word bigrams, with band keys for locality-sensitive hashing."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from galaxy_data.common.arrays import HashArray, IntArray, reduce_segments
from galaxy_data.common.hashing import combine_hashes, hash_sequences, mix_hashes
from galaxy_data.common.words import HashedWords, WordSet
from galaxy_data.dedup.equivalence import FILLER_WORDS

BAND_COUNT, HASHES_PER_BAND = 8, 4
SKETCH_BYTES = BAND_COUNT * HASHES_PER_BAND
# Multiplication by an odd number permutes the 32-bit integers.
_MULTIPLIERS = mix_hashes(np.arange(1, SKETCH_BYTES + 1, dtype=np.uint64)).astype(np.uint32) | np.uint32(1)
_FILLER_WORDS = WordSet(FILLER_WORDS)


class MinHashColumns(NamedTuple):
    """Each column has one entry for each dialog."""

    word_hash: HashArray
    """A hash of the word sequence."""
    band_keys: pa.FixedSizeListArray
    """`BAND_COUNT` keys. Dialogs that share a key are candidate duplicates."""
    sketch: pa.FixedSizeListArray
    """One byte of each MinHash value. The proportion of equal bytes estimates the Jaccard similarity."""


def compute_minhash_columns(words: HashedWords, dialog_offsets: IntArray) -> MinHashColumns:
    """Hash each dialog. Dialog `i` consists of the texts `dialog_offsets[i]:dialog_offsets[i + 1]` of `words`."""
    word_offsets = words.offsets[dialog_offsets]
    minhashes = _compute_minhashes(words.hashes, word_offsets)
    # The four 32-bit values of a band are viewed as two 64-bit values.
    bands = np.ascontiguousarray(minhashes.T).view(np.uint64).reshape(-1, BAND_COUNT, 2)
    band_indices = np.arange(BAND_COUNT, dtype=np.uint64)
    band_keys = combine_hashes(combine_hashes(band_indices, bands[:, :, 0]), bands[:, :, 1])
    return MinHashColumns(
        word_hash=hash_sequences(words.hashes, word_offsets),
        band_keys=_matrix_to_lists(band_keys),
        sketch=_matrix_to_lists((minhashes.T >> 8).astype(np.uint8)),
    )


def adapt_minhash_columns(
    columns: MinHashColumns, words: HashedWords, dialog_offsets: IntArray, text_hashes: HashArray
) -> MinHashColumns:
    """Adapt `columns` to dialogs whose near-duplicates are verified by `are_equivalent`.

    Dialogs with equal `word_hash` are duplicates without verification, but equal words can differ in a sign or an
    emoji, so `text_hashes` replaces it. The first band becomes a hash of the words other than filler: among many
    dialogs of one template, whose other bands collide, it brings the equivalent ones together.
    """
    content_hashes = words.hashes * ~_FILLER_WORDS.contains(words.hashes)
    band_keys = lists_to_matrix(columns.band_keys).copy()
    band_keys[:, 0] = reduce_segments(np.add, content_hashes, words.offsets[dialog_offsets])
    return columns._replace(word_hash=text_hashes, band_keys=_matrix_to_lists(band_keys))


def _compute_minhashes(word_hashes: HashArray, word_offsets: IntArray) -> npt.NDArray[np.uint32]:
    """Return a matrix of shape (SKETCH_BYTES, dialog count). A dialog without words gets zeros."""
    # A shingle is the XOR of a word's low 32 bits and the next word's high 32 bits; a dialog's last word has no
    # next word. One extra shingle absorbs the index -1 of leading empty dialogs.
    shingles = np.zeros(len(word_hashes) + 1, np.uint32)
    shingles[:-2] = word_hashes[1:] >> np.uint64(32)
    shingles[word_offsets[1:] - 1] = 0
    shingles[:-1] ^= word_hashes.astype(np.uint32)
    lengths = np.diff(word_offsets)
    minhashes = np.zeros((SKETCH_BYTES, len(lengths)), np.uint32)
    # Dialogs of similar length form a matrix, padded with their last shingle. Unlike `reduceat`, `min` uses SIMD.
    length_classes = np.frexp(lengths.astype(float) ** 2)[1]
    for length_class in np.unique(length_classes[lengths > 0]):
        rows = np.flatnonzero(length_classes == length_class)
        positions = np.minimum(np.arange(lengths[rows].max())[:, None], lengths[rows] - 1)
        matrix = shingles.take(word_offsets[rows] + positions)
        if len(rows) < len(matrix):
            matrix = np.asfortranarray(matrix)  # NumPy's inner loop should be the longer axis.
        minhashes[:, rows] = [(matrix * multiplier).min(axis=0) for multiplier in _MULTIPLIERS]
    return minhashes


def _matrix_to_lists(matrix: npt.NDArray[Any]) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1])


def lists_to_matrix(lists: pa.FixedSizeListArray) -> npt.NDArray[Any]:
    return lists.flatten().to_numpy().reshape(-1, lists.type.list_size)
