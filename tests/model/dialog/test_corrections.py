"""The tables are made up."""

import pytest

from galaxy_model.dialog.database import Database
from galaxy_model.dialog.response_correction import ResponseCorrector
from galaxy_model.dialog.state_correction import StateCorrector
from galaxy_model.dialog.target_codec import Exchange, TargetCodec
from galaxy_model.dialog.value_matching import ValueMatcher

TABLES = {
    "hotel": [
        dict(zip(("id", "name", "area", "type", "stars", "parking", "phone", "postcode"), row, strict=True))
        for row in (
            ("1", "marlow lodge", "north", "hotel", "4", "yes", "1", "a"),
            ("2", "quince house", "south", "hostel", "2", "no", "2", "b"),
        )
    ],
    "train": [
        {"trainid": "t1", "departure": "ashby", "destination": "brent", "leave": "09:00", "arrive": "10:00"},
        {"trainid": "t2", "departure": "brent", "destination": "ashby", "leave": "11:00", "arrive": "12:00"},
    ],
}
SEARCHABLE_SLOTS = {
    "hotel": ["area", "name", "parking", "stars", "type"],
    "train": ["arrive", "departure", "destination", "leave"],
}
CODEC = TargetCodec(None, Database(TABLES), ValueMatcher.from_tables(TABLES, SEARCHABLE_SLOTS))
PLACEHOLDERS = {f"[value_{slot}]" for slot in ("name", "id", "phone", "postcode")}
CORRECTOR = ResponseCorrector(CODEC, SEARCHABLE_SLOTS, PLACEHOLDERS)


@pytest.mark.parametrize(
    ("domain", "previous", "text", "generated", "expected"),
    [
        ("hotel", {}, "A hostel in the south.", {"area": "south"}, {"area": "south", "type": "hostel"}),
        ("hotel", {"area": "north"}, "Try the south.", {"area": "north"}, {"area": "south"}),
        ("hotel", {}, "In the north.", {"type": "north"}, {"area": "north"}),
        ("hotel", {}, "A castle.", {"type": "castle"}, {"type": "castle"}),
        ("hotel", {}, "Not in the north.", {}, {}),
        ("hotel", {}, "I need a hotel.", {}, {}),
        ("hotel", {}, "The south, or else the north.", {"area": "south"}, {"area": "south"}),
        ("hotel", {"type": "hostel"}, "Is it in the north?", {"type": "hostel"}, {"type": "hostel"}),
        ("train", {}, "Ashby to Brent.", {"destination": "brent"}, {"departure": "ashby", "destination": "brent"}),
        ("train", {}, "Brent.", {}, {}),
        ("train", {}, "Leaving for Brent.", {"departure": "brent"}, {"destination": "brent"}),
        (
            "train",
            {"departure": "ashby"},
            "To Brent.",
            {"departure": "brent"},
            {"departure": "ashby", "destination": "brent"},
        ),
        ("train", {}, "I must be there by 9:30.", {"leave": "9:30"}, {"arrive": "09:30"}),
        ("train", {}, "After 10:00, arriving by 12:00.", {}, {"leave": "10:00", "arrive": "12:00"}),
        ("train", {}, "I leave town by 11:00.", {"leave": "11:00"}, {"leave": "11:00"}),
        ("train", {}, "After 5:45 pm.", {"leave": "17:45"}, {"leave": "17:45"}),
        ("hotel", {}, "I arrive by 18:00.", {}, {}),
        ("hotel", {}, "Two stars, please.", {"stars": "4"}, {"stars": "2"}),
        ("hotel", {}, "Stars are nice.", {"stars": "4"}, {}),
        ("hotel", {}, "It must have parking.", {}, {"parking": "yes"}),
        ("hotel", {}, "Does it have parking?", {}, {}),
        ("hotel", {}, "I don't need parking.", {"parking": "yes"}, {"parking": "dontcare"}),
        ("hotel", {"area": "north"}, "It doesn't matter.", {"area": "dontcare"}, {"area": "north"}),
        ("hotel", {"area": "north"}, "Any area is fine.", {"area": "dontcare"}, {"area": "dontcare"}),
        ("hotel", {"area": "moon"}, "It doesn't matter.", {"area": "dontcare"}, {"area": "dontcare"}),
        ("hotel", {}, "A hotel in the south.", {"area": "south", "type": "hotel"}, {"area": "south"}),
        ("hotel", {"type": "hotel"}, "In the north.", {"type": "hotel"}, {"area": "north", "type": "hotel"}),
        ("taxi", {}, "From 8:15 to 11:40.", {"leave": "09:15"}, {"leave": "08:15"}),
        ("taxi", {}, "At 5:45 pm.", {"leave": "17:45"}, {"leave": "17:45"}),
    ],
)
def test_a_state_is_corrected_only_where_the_text_settles_it(domain, previous, text, generated, expected):
    corrected = StateCorrector(CODEC, SEARCHABLE_SLOTS).correct_state(
        [Exchange("", {domain: previous})], Exchange(text, {domain: generated}, domain)
    )
    assert corrected.state.get(domain, {}) == expected


@pytest.mark.parametrize(
    ("is_named", "area", "text", "planned", "expected"),
    [
        (True, "north", "Its phone and post code?", ["phone"], ["phone", "postcode"]),
        (False, "north", "Its phone, please.", [], ["name", "phone"]),
        (False, "north", "Book it.", ["reference"], ["name", "reference"]),
        (True, "north", "Book it.", ["reference"], ["reference"]),
        (False, "north", "Which are there?", ["choice"], ["choice"]),
        (False, "moon", "Its phone, please.", [], []),
    ],
)
def test_a_plan_has_the_requested_details_and_names_their_row(is_named, area, text, planned, expected):
    state = {"hotel": {"area": area}}
    history = [Exchange("", state, "hotel", response="try [value_name].")] * is_named
    placeholders = CORRECTOR.correct_plan(
        history, Exchange(text, state, "hotel"), {f"[value_{slot}]" for slot in planned}
    )
    assert placeholders == {f"[value_{slot}]" for slot in expected}


@pytest.mark.parametrize(
    ("generated", "planned", "expected"),
    [
        ("call [value_phone].", ["phone"], "call [value_phone]."),
        ("it is nice. it is nice. more?", ["area"], "it is nice. more?"),
        (
            "call [value_phone]. more?",
            ["phone", "postcode"],
            "call [value_phone]. the postcode is [value_postcode]. more?",
        ),
        ("sure. call [value_phone].", ["name", "phone"], "sure. i recommend [value_name]. call [value_phone]."),
        ("done.", ["reference"], "done. the reference number is [value_reference]."),
    ],
)
def test_a_response_gets_the_planned_name_and_details(generated, planned, expected):
    exchange = Exchange("", {}, "hotel", response=generated)
    assert CORRECTOR.complete_response(exchange, {f"[value_{slot}]" for slot in planned}).response == expected
