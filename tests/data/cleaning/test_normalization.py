import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data.cleaning.normalization import collapse_whitespace, normalize_unicode


@pytest.mark.parametrize(
    ("raw_text", "expected"),
    [
        ("fish &amp; chips &amp;quot;here&amp;quot; &#233;", 'fish & chips "here" é'),
        ("AT&T a&copy=1 &unknown;", "AT&T a&copy=1 &unknown;"),
        ("  two\r\n\tlines\u00a0and\u2028more ", "two lines and more"),
        ("good😀day 👍🏽 ❤️", "good day"),
        ("be\x00l\x9bl\u200b", "bell"),
        ("\x1b[1;32mgreen\x1b[0m", "green"),
        ("cafe\u0301 ﬁne ＡＢ 5 m²", "café fine AB 5 m²"),
        ("this is *very* **good**", "this is very good"),
        ("it _should_ be _very good_, snake_case_name", "it should be very good, snake_case_name"),
    ],
)
def test_text_is_normalized(clean, raw_text, expected):
    assert clean([["Tell me.", raw_text]]).dialogs == [["Tell me.", expected]]


@given(st.lists(st.text(), max_size=6))
def test_normalized_text_has_single_spaces_and_no_control_characters(raw_texts):
    for text in collapse_whitespace(normalize_unicode(pa.array(raw_texts, pa.string()))[0]).to_pylist():
        assert text == " ".join(text.split())
        assert not any(ord(character) < 32 or 127 <= ord(character) < 160 for character in text)
