import pytest

from galaxy_data.readers.span_alignment import align_token_span, convert_token_span, find_unique_span


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("A room in Leeds.", "leeds", (10, 15)),
        ("At 2:30 or 12 for 2.", "2", (18, 19)),
        ("It costs 4.30", "30", None),
        ("2 rooms, 2 nights", "2", None),
        ("northern food", "north", None),
        ("Yes, with parking", "yes", None),
        ("İİ to Leeds", "leeds", None),
        ("anything", "", None),
    ],
)
def test_find_unique_span_needs_one_whole_word_match(text, value, expected):
    assert find_unique_span(text, value) == expected


def test_convert_token_span_counts_space_separated_tokens():
    assert convert_token_span("see red dawn now", 1, 3) == (4, 12)
    assert convert_token_span("see red dawn now", 3, 5) is None


@pytest.mark.parametrize(
    ("text", "value", "token_range", "expected"),
    [
        ("Well, I don't like Ely.", "Ely", (6, 7), (19, 22)),
        ("Yes, it's 2 rooms, 2 nights.", "2", (7, 8), (19, 20)),
        ("Yes, it's 2 rooms, 2 nights.", "2", (4, 5), (10, 11)),
        ("Try King's Yard.", "King 's Yard", (1, 4), (4, 15)),
        ("Yes, for two people.", "2", (3, 4), (9, 12)),
        ("A 4-star/moderately priced inn", "moderate", (40, 41), None),
        ("Wi-fi/TV for two people", "2", (5, 6), None),
    ],
)
def test_align_token_span_returns_the_annotated_mention(text, value, token_range, expected):
    assert align_token_span(text, value, *token_range) == expected
