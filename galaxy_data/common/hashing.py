"""Vectorized 64-bit hashes. Splits and stored signatures depend on these values: they must never change."""

import hashlib
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from galaxy_data.common.arrays import (
    HashArray,
    IntArray,
    get_segment_positions,
    get_string_bytes,
    lengths_to_offsets,
    reduce_segments,
)

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTE_MASKS = np.array([2 ** (8 * byte_count) - 1 for byte_count in range(9)], np.uint64)


def mix_hashes(values: HashArray) -> HashArray:
    """Apply the SplitMix64 finalizer to `values`."""
    values = values ^ (values >> np.uint64(30))
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def combine_hashes(first: HashArray, second: HashArray) -> HashArray:
    """Hash each ordered pair of `first` and `second`."""
    return mix_hashes(first * _GOLDEN_GAMMA + second)


def hash_sequences(values: HashArray, offsets: IntArray) -> HashArray:
    """Return an order-sensitive hash of each segment of `values`."""
    positions = get_segment_positions(offsets).view(np.uint64)
    return reduce_segments(np.add, combine_hashes(positions, values), offsets)


def hash_spans(data: npt.NDArray[np.uint8], starts: IntArray, lengths: IntArray) -> HashArray:
    """Hash each `data[start : start + length]`, in 8-byte words."""
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    # An overlapping view: element i is the little-endian word that starts at byte i.
    word_view = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    state = word_view[starts] & _LOW_BYTE_MASKS.take(lengths, mode="clip")
    state += lengths.astype(np.uint64) * _GOLDEN_GAMMA
    long_spans = np.flatnonzero(lengths > 8)
    if len(long_spans):
        tail_lengths = lengths[long_spans] - 8
        word_counts = (tail_lengths + 7) >> 3
        offsets = lengths_to_offsets(word_counts)
        word_positions = get_segment_positions(offsets)
        words = word_view[np.repeat(starts[long_spans] + 8, word_counts) + (word_positions << 3)]
        words[offsets[1:] - 1] &= _LOW_BYTE_MASKS[tail_lengths - ((word_counts - 1) << 3)]
        word_hashes = combine_hashes(word_positions.view(np.uint64) + np.uint64(1), words)
        state[long_spans] += np.add.reduceat(word_hashes, offsets[:-1])
    return mix_hashes(state)


def hash_strings(texts: pa.StringArray) -> HashArray:
    data, offsets = get_string_bytes(texts)
    return hash_spans(data, offsets[:-1], np.diff(offsets))


def hashes_to_uniform(hashes: HashArray) -> npt.NDArray[np.float64]:
    """Map `hashes` to uniformly distributed floats in [0, 1)."""
    return (hashes >> np.uint64(11)) / 2**53


def hashes_to_hex(hashes: HashArray) -> pa.StringArray:
    digits = hashes.astype(">u8").tobytes().hex().encode()
    return pa.Array.from_buffers(pa.binary(16), len(hashes), [None, pa.py_buffer(digits)]).cast(pa.string())


def compute_file_checksum(path: Path, algorithm: str = "sha256") -> str:
    """Return the hex digest of `path`. `algorithm` is a hashlib name, or "git-sha1" for Git's blob ID."""

    def create_git_blob_hash() -> "hashlib._Hash":
        return hashlib.sha1(b"blob %d\0" % path.stat().st_size)

    with path.open("rb") as file:
        return hashlib.file_digest(
            file, create_git_blob_hash if algorithm == "git-sha1" else algorithm
        ).hexdigest()
