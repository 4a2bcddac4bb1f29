from typing import get_args

import pytest
from helpers import dialog, sentence
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data.cleaning.drop_reasons import DROP_REASONS
from galaxy_data.cleaning.filters import FILTERS
from galaxy_data.config.cleaning import FilterName

VALID_DIALOG = dialog("valid")
GERMAN_TEXT = "Ich suche ein günstiges Restaurant im Norden der Stadt, das heute noch geöffnet hat."


def test_every_configurable_filter_is_registered_with_a_known_drop_reason():
    assert set(FILTERS) == set(get_args(FilterName))
    assert {filter_class.drop_reason for filter_class in FILTERS.values()} - set(DROP_REASONS) == set()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[deleted]", "deleted"),
        ("[removed]", "deleted"),
        ("see https://example.org/a for that", "url"),
        ("see www.example.org for that", "url"),
        ("&gt; you turns this\n\nand I did not", "markup"),
        ("it is <b>that</b> good", "markup"),
        ("it is very Very very good", "repetition"),
        ("that is BULLSHIT, you know", "offensive"),
        ("you are such a dick", "offensive"),
        (sentence(0, 101), "length"),
        ("😀", "empty"),
        (GERMAN_TEXT, "language"),
        ("これは日本語で書かれた文章です。", "language"),
    ],
)
def test_dropped_turn_splits_its_dialog(clean, text, reason):
    built = clean([[*VALID_DIALOG[:2], text, *VALID_DIALOG[2:]]])
    assert built.dialogs == [VALID_DIALOG[:2], VALID_DIALOG[2:]]
    assert [reject["reason"] for reject in built.rejects] == [reason]
    assert list(built.by_id) == ["0", "0#3"]


@pytest.mark.parametrize(
    "text",
    [
        "A cocktail in Scunthorpe with Dick Van Dyke",
        "I assume the class will pass on a cock and bull story",
        "It costs 1,000,000,000 dollars and/or 3 < 4 > 2",
        "Pizza Hut Fen Ditton",
        "ok",
        "it works on mac`s and pc`s ^^",
        "Amazon.com is very very big",
    ],
)
def test_filters_have_no_false_positive(clean, text):
    assert clean([[VALID_DIALOG[0], text]]).dialogs == [[VALID_DIALOG[0], text]]


def test_task_profile_skips_the_forum_filters(clean):
    turns = ["yes yes yes", "Press [1] to go on."]
    assert clean([turns], "task").dialogs == [turns]
    assert clean([turns, VALID_DIALOG], "forum").dialogs == [VALID_DIALOG]


def test_length_limit_is_configurable(clean):
    built = clean([["Is it far?", "No."], VALID_DIALOG], profiles={"forum": {"max_words": 3}})
    assert built.dialogs == [["Is it far?", "No."]]


def test_language_of_short_turns_is_detected_with_their_dialog(clean):
    built = clean([[GERMAN_TEXT, "Ja, gerne.", "Danke."], [VALID_DIALOG[0], "Ciao."]])
    assert built.dialogs == [[VALID_DIALOG[0], "Ciao."]]
    assert built.counts.dropped == {"language": 3}


@given(st.lists(st.booleans(), min_size=1, max_size=12))
def test_only_adjacent_turns_become_adjacent_in_a_segment(clean, keep_mask):
    turns = [sentence(number) if keep else "[deleted]" for number, keep in enumerate(keep_mask)]
    runs = [run.split("|")[1:] for run in "".join(f"|{text}" for text in turns).split("|[deleted]")]
    built = clean([turns, VALID_DIALOG])
    assert built.dialogs == [run for run in runs if len(run) > 1] + [VALID_DIALOG]
    assert len(built.rejects) == built.counts.read - built.counts.kept


def test_task_profile_keeps_a_short_turn_of_names_among_english_turns(clean):
    turns = [*VALID_DIALOG[:3], "la tasca della nonna, via dei mille"]
    assert clean([turns], "task").dialogs == [turns]
    assert clean([turns], "forum").counts.dropped == {"language": 1}
