"""Arrow and NumPy operations on ragged columns. `offsets` are n + 1 bounds of n adjacent segments."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

IntArray = npt.NDArray[np.integer[Any]]
BoolArray = npt.NDArray[np.bool_]
HashArray = npt.NDArray[np.uint64]


def to_numpy(column: pa.Array) -> npt.NDArray[Any]:
    return column.to_numpy(zero_copy_only=False)


def lengths_to_offsets(lengths: npt.ArrayLike) -> IntArray:
    """Return 0 followed by the cumulative sums of `lengths`."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def starts_to_offsets(starts: BoolArray) -> IntArray:
    """Return the offsets of the segments that begin wherever `starts` is true."""
    return np.append(np.flatnonzero(starts), len(starts))


def find_run_starts(values: npt.NDArray[Any]) -> BoolArray:
    """Return a mask of the first element of each run of equal `values`."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def get_segment_ids(offsets: IntArray) -> IntArray:
    """Return the index of each element's segment."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def get_segment_positions(offsets: IntArray) -> IntArray:
    """Return each element's index within its segment."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def concat_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Concatenate `range(start, start + length)` over `starts` and `lengths`."""
    offsets = lengths_to_offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def reduce_segments(
    operation: np.ufunc, values: npt.NDArray[Any], offsets: IntArray, dtype: npt.DTypeLike | None = None
) -> npt.NDArray[Any]:
    """Reduce each segment of `values` with `operation`. Unlike in `reduceat`, an empty segment yields zero."""
    result = np.zeros(len(offsets) - 1, dtype or values.dtype)
    is_nonempty = offsets[1:] > offsets[:-1]
    result[is_nonempty] = operation.reduceat(values, offsets[:-1][is_nonempty], dtype=result.dtype)
    return result


def sum_segments(values: npt.NDArray[Any], offsets: IntArray) -> IntArray:
    return reduce_segments(np.add, values, offsets, np.int64)


def find_sorted(sorted_values: npt.NDArray[Any], queries: npt.NDArray[Any]) -> IntArray:
    """Return the first index of each of `queries` in `sorted_values`, or -1 if it is absent."""
    if not len(sorted_values):
        return np.full(len(queries), -1)
    indices = np.minimum(np.searchsorted(sorted_values, queries), len(sorted_values) - 1)
    return np.where(sorted_values[indices] == queries, indices, -1)


def slice_by_size(sizes: IntArray, target_size: int) -> Iterator[slice]:
    """Yield adjacent, non-empty slices of `sizes` that each sum to about `target_size`."""
    slice_ids = lengths_to_offsets(sizes)[:-1] // target_size
    for start, stop in pairwise(starts_to_offsets(find_run_starts(slice_ids)).tolist()):
        yield slice(start, stop)


def batch_by_size[T](items: Iterable[T], get_size: Callable[[T], float], max_size: float) -> Iterator[list[T]]:
    """Yield lists of consecutive `items` whose total size is at most `max_size`, or one oversized item."""
    batch: list[T] = []
    batch_size = 0.0
    for item in items:
        item_size = get_size(item)
        if batch and batch_size + item_size > max_size:
            yield batch
            batch, batch_size = [], 0.0
        batch.append(item)
        batch_size += item_size
    if batch:
        yield batch


def make_list_array(values: pa.Array, offsets: IntArray, null_mask: BoolArray | None = None) -> pa.ListArray:
    """Group `values` into one list per segment. Rows where `null_mask` is true are null."""
    mask = None if null_mask is None else pa.array(null_mask)
    return pa.ListArray.from_arrays(pa.array(offsets.astype(np.int32)), values, mask=mask)


def flatten_list_array(lists: pa.ListArray) -> tuple[pa.Array, IntArray]:
    """Return the values and offsets of `lists`. A null list is an empty segment."""
    return lists.flatten(), lengths_to_offsets(to_numpy(pc.list_value_length(lists).fill_null(0)))


def get_string_bytes(texts: pa.StringArray) -> tuple[npt.NDArray[np.uint8], IntArray]:
    """Return a zero-copy view of the UTF-8 bytes of `texts`, and the offsets of the strings in it."""
    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset).astype(np.int64)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def make_string_array(data: npt.NDArray[np.uint8], offsets: IntArray) -> pa.StringArray:
    """Invert `get_string_bytes`."""
    return pa.StringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)
    )


def concat_strings(*parts: pa.Array | str) -> pa.StringArray:
    """Concatenate `parts` row by row. A `str` is repeated in every row."""
    return pc.binary_join_element_wise(*parts, "")


def match_value(column: pa.Array, value: object) -> BoolArray:
    """Return a mask of the rows that equal `value`. A null equals nothing."""
    return to_numpy(pc.equal(column, value).fill_null(False))


def match_regex(texts: pa.StringArray, pattern: str, candidate_mask: BoolArray) -> BoolArray:
    """Return a mask of the `texts` that match `pattern`, testing only the rows in `candidate_mask`.

    A cheap prefilter that computes `candidate_mask` saves most of the regex time.
    """
    match_mask = np.zeros(len(texts), bool)
    if candidate_mask.any():
        match_mask[candidate_mask] = to_numpy(pc.match_substring_regex(texts.filter(candidate_mask), pattern))
    return match_mask


def contains_byte(texts: pa.StringArray, byte: bytes) -> BoolArray:
    """Return a mask of the `texts` that contain `byte`, computed by one comparison over the whole buffer."""
    data, offsets = get_string_bytes(texts)
    return np.diff(np.searchsorted(np.flatnonzero(data == ord(byte)), offsets)) > 0


def extract_digits(texts: pa.StringArray) -> pa.StringArray:
    """Return the ASCII digits of each of `texts`."""
    data, offsets = get_string_bytes(texts)
    indices = np.flatnonzero(data - np.uint8(ord("0")) < 10)
    return make_string_array(data[indices], np.searchsorted(indices, offsets))


def replace_segments(
    values: npt.NDArray[Any],
    offsets: IntArray,
    row_mask: BoolArray,
    new_values: npt.NDArray[Any],
    new_offsets: IntArray,
) -> npt.NDArray[Any]:
    """Return `values` with each segment in `row_mask` replaced by the next segment of `new_values`."""
    rows = np.flatnonzero(row_mask)
    kept_bounds = zip([0, *offsets[rows + 1].tolist()], [*offsets[rows].tolist(), len(values)], strict=True)
    parts = [values] * (2 * len(rows) + 1)
    parts[::2] = [values[start:stop] for start, stop in kept_bounds]
    parts[1::2] = [new_values[start:stop] for start, stop in pairwise(new_offsets.tolist())]
    return np.concatenate(parts)


def transform_rows(
    texts: pa.StringArray, row_mask: BoolArray, transform: Callable[[pa.StringArray], pa.Array]
) -> pa.Array:
    """Apply the column operation `transform` to the rows in `row_mask`, and keep the other rows."""
    if not row_mask.any():
        return texts
    return pc.replace_with_mask(texts, pa.array(row_mask), transform(texts.filter(row_mask)))


def map_strings(transform: Callable[[str], str]) -> Callable[[pa.StringArray], pa.StringArray]:
    """Wrap `transform` as a column operation. It runs in Python: use it only where Arrow has no kernel."""
    return lambda texts: pa.array([transform(text) for text in texts.to_pylist()], pa.string())
