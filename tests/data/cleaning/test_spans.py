import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galaxy_data.cleaning.spans import NO_SPAN, compute_merge_shifts, remap_spans


def remap_marked_span(marked_text, cleaned_text):
    """Remap the span between the brackets of `marked_text`, and return `cleaned_text` with brackets or None."""
    raw_text = marked_text.replace("[", "").replace("]", "")
    span = np.array([[0], [marked_text.index("[")], [marked_text.index("]") - 1]])
    (start,), (end,) = remap_spans(pa.array([raw_text]), pa.array([cleaned_text]), *span)
    if start == NO_SPAN:
        return None
    return f"{cleaned_text[:start]}[{cleaned_text[start:end]}]{cleaned_text[end:]}"


@pytest.mark.parametrize(
    ("marked_text", "expected"),
    [
        ("in [Leeds] now", "in [Leeds] now"),
        ("  2  for\t[2] ", "2 for [2]"),
        ("to [ Leeds ]  now", "to [Leeds] now"),
        ("at [king ' s lynn] .", "at [king's lynn]."),
        ("😀 café 😀 [café]", "café [café]"),
        ("fish &amp; [chips]", "fish & [chips]"),
        ("call 212-555-0123 for [2] seats", "call <phone> for [2] seats"),
        ("noise [north] noise", "[north]"),
        ("😀 [Kitche]n", "[Kitche]n"),
    ],
)
def test_span_follows_its_characters(marked_text, expected):
    assert remap_marked_span(marked_text, expected.replace("[", "").replace("]", "")) == expected


@pytest.mark.parametrize(
    ("marked_text", "cleaned_text"),
    [
        ("call [212-555-0123]", "call <phone>"),
        ("2 seats, call [2]12-555-0123", "2 seats, call <phone>"),
        ("write to [mail]@x.org", "write to <email>"),
        ("[bob]@x.org is bob", "<email> is bob"),
        ("[fish &amp; chips]", "fish & chips"),
        ("[no] no", "no"),
        ("a[ ] b", "a b"),
        ("a[]b", "ab"),
        ("[noise]", ""),
    ],
)
def test_altered_or_ambiguous_span_is_null(marked_text, cleaned_text):
    assert remap_marked_span(marked_text, cleaned_text) is None


def test_out_of_range_span_is_null():
    texts = pa.array(["café"])
    starts, ends = remap_spans(texts, texts, np.zeros(4, int), np.array([0, 0, -1, 3]), np.array([4, 5, 2, 1]))
    assert (starts.tolist(), ends.tolist()) == ([0, -1, -1, -1], [4, -1, -1, -1])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["ab", "a", "b", "é"]), st.booleans()), min_size=1, max_size=7))
def test_remapped_span_is_never_wrong_when_words_are_deleted(words):
    raw_text = "  ".join(word for word, _ in words)
    cleaned_text = " ".join(word for word, is_kept in words if is_kept)
    raw_start = cleaned_start = 0
    for word, is_kept in words:
        span = np.array([[0], [raw_start], [raw_start + len(word)]])
        (start,), (end,) = remap_spans(pa.array([raw_text]), pa.array([cleaned_text]), *span)
        assert (start, end) in [(NO_SPAN, NO_SPAN), *[(cleaned_start, cleaned_start + len(word))] * is_kept]
        raw_start += len(word) + 2
        cleaned_start += (len(word) + 1) * is_kept


def test_merge_shifts_restart_in_each_run():
    shifts = compute_merge_shifts(pa.array(["né", "b", "ccc", "dd", "e"]), np.array([0, 3, 5]))
    assert shifts.tolist() == [0, 3, 5, 0, 3]
