"""Row access across chunk files, and partitioning by key.

A chunk is an Arrow file with one record batch. A locator is `chunk_index << ROW_BITS | row_index`.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import HashArray, IntArray, find_run_starts, starts_to_offsets
from galaxy_data.common.arrow_io import load_batch

ROW_BITS = 24
ROW_MASK = 2**ROW_BITS - 1
KeyRange = tuple[int, int]
"""The first and last key of a partition, both inclusive."""


def get_keys_path(chunk_path: Path) -> Path:
    """Return the path of a segment chunk's sorted match keys. The low `ROW_BITS` of a key are its row index."""
    return chunk_path.with_suffix(".keys.npy")


def get_held_out_path(chunk_path: Path) -> Path:
    """Return the path of the signatures of a segment chunk's validation and test candidates."""
    return chunk_path.with_suffix(".held-out.arrow")


def make_locators(chunk_index: int, row_indices: IntArray) -> IntArray:
    return (chunk_index << ROW_BITS) + row_indices.astype(np.int64)


def split_key_space(partition_count: int) -> list[KeyRange]:
    """Split the 64-bit keys into equal ranges. Keys that differ only in their low `ROW_BITS` share a range."""
    bounds = [
        (2 ** (64 - ROW_BITS) * index // partition_count) << ROW_BITS for index in range(partition_count + 1)
    ]
    return [(start, stop - 1) for start, stop in pairwise(bounds)]


def find_key_range_rows(sorted_keys: HashArray, key_range: KeyRange) -> slice:
    first, last = np.array(key_range, np.uint64)
    return slice(int(np.searchsorted(sorted_keys, first)), int(np.searchsorted(sorted_keys, last, "right")))


def gather_rows(
    chunk_paths: Sequence[Path], locators: IntArray, columns: Sequence[str] | None = None
) -> pa.RecordBatch:
    """Return the rows at `locators`, in that order. Only one chunk is memory-mapped at a time."""
    order = np.argsort(locators, kind="stable")
    chunk_indices, row_indices = locators[order] >> ROW_BITS, locators[order] & ROW_MASK
    batches = []
    # Without locators, the first chunk supplies the schema of the empty result.
    for start, stop in list(pairwise(starts_to_offsets(find_run_starts(chunk_indices)))) or [(0, 0)]:
        chunk = load_batch(chunk_paths[chunk_indices[start] if stop else 0])
        batches.append((chunk.select(columns) if columns else chunk).take(row_indices[start:stop]))
    inverse_order = np.empty_like(order)
    inverse_order[order] = np.arange(len(order))
    return pa.concat_batches(batches).take(inverse_order)
