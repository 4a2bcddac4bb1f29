"""The ragged-array functions, compared with plain Python."""

import re
from functools import reduce
from itertools import accumulate, chain, groupby

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from galaxy_data.common import arrays

INTEGERS = st.integers(-(2**40), 2**40)
SEGMENTS = st.lists(st.lists(INTEGERS, max_size=5), max_size=8)
TEXTS = st.text("ab é字🙂", max_size=6)
SLICE_STARTS = st.integers(0, 3)


def compute_offsets(segments):
    return np.array([0, *accumulate(map(len, segments))], np.int64)


def flatten_segments(segments):
    return list(chain.from_iterable(segments))


def unzip_pairs(pairs, first_type, second_type):
    return np.array([pair[0] for pair in pairs], first_type), np.array([pair[1] for pair in pairs], second_type)


@given(SEGMENTS)
def test_offsets_segment_ids_and_positions(segments):
    offsets = arrays.lengths_to_offsets(np.array([len(segment) for segment in segments], np.int64))
    assert offsets.tolist() == compute_offsets(segments).tolist()
    assert arrays.get_segment_ids(offsets).tolist() == [
        index for index, segment in enumerate(segments) for _ in segment
    ]
    assert arrays.get_segment_positions(offsets).tolist() == flatten_segments(
        range(len(segment)) for segment in segments
    )


def test_offsets_do_not_overflow_the_dtype_of_the_lengths():
    assert arrays.lengths_to_offsets(np.full(2, 2**31 - 1, np.int32)).tolist() == [0, 2**31 - 1, 2**32 - 2]


@given(st.lists(st.integers(0, 2), max_size=20))
def test_run_offsets_match_groupby(values):
    runs = [list(run) for _, run in groupby(values)]
    start_mask = arrays.find_run_starts(np.array(values, np.int64))
    assert start_mask.tolist() == [index == 0 for run in runs for index in range(len(run))]
    assert arrays.starts_to_offsets(start_mask).tolist() == compute_offsets(runs).tolist()


@given(st.lists(st.tuples(INTEGERS, st.integers(0, 5)), max_size=8))
def test_ranges_are_concatenated(spans):
    expected = flatten_segments(range(start, start + length) for start, length in spans)
    assert arrays.concat_ranges(*unzip_pairs(spans, np.int64, np.int64)).tolist() == expected


@pytest.mark.parametrize(
    ("ufunc", "operator"), [(np.add, int.__add__), (np.maximum, max), (np.bitwise_or, int.__or__)]
)
@given(segments=SEGMENTS)
@example(segments=[[], [-1, -2], [], [], [3], []])
def test_segment_reduction_gives_zero_for_empty_segments(ufunc, operator, segments):
    values = np.array(flatten_segments(segments), np.int64)
    expected = [reduce(operator, segment) if segment else 0 for segment in segments]
    assert arrays.reduce_segments(ufunc, values, compute_offsets(segments)).tolist() == expected


@pytest.mark.parametrize(("dtype", "maximum"), [(np.bool_, 1), (np.uint8, 255)])
@given(data=st.data())
def test_segment_sums_do_not_overflow_the_input_dtype(dtype, maximum, data):
    segments = [[maximum] * 3, *data.draw(st.lists(st.lists(st.integers(0, maximum), max_size=5), max_size=8))]
    sums = arrays.sum_segments(np.array(flatten_segments(segments), dtype), compute_offsets(segments))
    assert sums.tolist() == [sum(segment) for segment in segments]


@given(st.lists(st.integers(0, 9), max_size=12).map(sorted), st.lists(st.integers(-1, 10), max_size=12))
def test_sorted_lookup_gives_the_first_index_or_minus_one(values, queries):
    indices = arrays.find_sorted(np.array(values, np.int64), np.array(queries, np.int64))
    assert indices.tolist() == [values.index(query) if query in values else -1 for query in queries]


@given(st.lists(st.integers(0, 30), max_size=20), st.integers(1, 20))
def test_slices_group_the_items_that_start_in_the_same_size_interval(sizes, target_size):
    groups = groupby(range(len(sizes)), lambda index: sum(sizes[:index]) // target_size)
    slices = arrays.slice_by_size(np.array(sizes, np.int64), target_size)
    assert [list(range(part.start, part.stop)) for part in slices] == [list(group) for _, group in groups]


@given(st.lists(st.none() | st.lists(INTEGERS, max_size=4), max_size=8), SLICE_STARTS)
def test_a_sliced_list_array_with_nulls_round_trips(rows, start):
    values, offsets = arrays.flatten_list_array(pa.array(rows, pa.list_(pa.int64()))[start:])
    segments = [row or [] for row in rows[start:]]
    assert values.to_pylist() == flatten_segments(segments)
    assert offsets.tolist() == compute_offsets(segments).tolist()
    assert arrays.make_list_array(values, offsets).to_pylist() == segments
    null_mask = np.array([row is None for row in rows[start:]], bool)
    assert arrays.make_list_array(values, offsets, null_mask).to_pylist() == rows[start:]


@given(st.lists(TEXTS, max_size=8), SLICE_STARTS)
@example(["", ""], 0)
def test_a_sliced_string_array_round_trips_through_bytes(texts, start):
    data, offsets = arrays.get_string_bytes(pa.array(texts, pa.string())[start:])
    encoded = [text.encode() for text in texts[start:]]
    assert data.tobytes() == b"".join(encoded)
    assert offsets.tolist() == compute_offsets(encoded).tolist()
    assert arrays.make_string_array(data, offsets).to_pylist() == texts[start:]


@given(st.lists(TEXTS, max_size=8), TEXTS)
def test_string_columns_and_scalars_are_concatenated(texts, separator):
    left, right = pa.array(texts, pa.string()), pa.array(texts[::-1], pa.string())
    expected = [first + separator + second for first, second in zip(texts, texts[::-1], strict=True)]
    assert arrays.concat_strings(left, separator, right).to_pylist() == expected


@given(st.lists(st.sampled_from([None, "", "a", "b"]), max_size=8))
def test_null_equals_no_value(values):
    assert arrays.match_value(pa.array(values, pa.string()), "a").tolist() == [value == "a" for value in values]


@given(st.lists(st.tuples(TEXTS, st.booleans()), max_size=8))
def test_only_masked_rows_are_matched_or_transformed(rows):
    texts, mask = unzip_pairs(rows, object, bool)
    column = pa.array(texts, pa.string())
    assert arrays.match_regex(column, "^a|é", mask).tolist() == [
        selected and bool(re.search("^a|é", text)) for text, selected in rows
    ]
    assert arrays.transform_rows(column, mask, arrays.map_strings("<{}>".format)).to_pylist() == [
        f"<{text}>" if selected else text for text, selected in rows
    ]
