"""The tables are made up."""

import numpy as np
import pytest

from galaxy_model.dialog.database import Database
from galaxy_model.dialog.target_codec import Exchange, TargetCodec
from galaxy_model.dialog.value_matching import ValueMatcher, find_searchable_slots
from galaxy_model.dialog.value_swapping import ValueSwapper

NAMES = [
    "The Marlow Hotel",
    "Quince Guest House",
    "Pike's Hotel",
    "Old Ferry Crossing Hotel",
    "Town Centre Rest Hotel",
]
NAMES += [f"{word} Guest House" for word in ("Juniper", "Larkspur", "Tamarind")]
TABLES = {
    "hotel": [
        {"name": name, "price": price, "area": "centre", "stars": "4", "parking": "yes", "type": "guesthouse"}
        for name, price in zip(NAMES, ["moderate", "expensive"] * 4, strict=True)
    ]
}
MATCHER = ValueMatcher.from_tables(TABLES, {"hotel": list(TABLES["hotel"][0])})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Moderately priced guest houses in the center", ["moderate", "guesthouse", "centre"]),
        ("Is the Marlow free? Or Pike's hotel?", ["the marlow hotel", "pike's hotel"]),
        ("the junipre guesthouse", ["juniper guest house"]),
        ("Book the old ferry.", ["old ferry crossing hotel"]),
        ("Yes, an inexpensive hotel for 4, in the old town.", []),
        ("in the town centre", ["centre"]),
        ("", []),
    ],
)
def test_mentions_are_found_in_the_spelling_of_the_database(text, expected):
    assert [mention.slot_values[0].value for mention in MATCHER.find_mentions(text)] == expected


def test_a_state_value_is_resolved_only_within_its_own_slot():
    state = {
        "hotel": {"name": "marlow hotel", "area": "center", "price": "centre ", "type": "hostel", "stars": "3"}
    }
    expected = state["hotel"] | {"name": "the marlow hotel", "area": "centre"}
    assert MATCHER.resolve_state(state) == {"hotel": expected}


def test_only_the_columns_that_states_constrain_are_searchable():
    states = [{"hotel": {"area": "north", "people": "2"}, "taxi": {"name": "any"}}]
    assert find_searchable_slots(TABLES, states) == {"hotel": ["area"]}


def test_swapping_changes_the_text_and_the_state_alike_and_keeps_the_lookup_result():
    codec = TargetCodec(None, Database(TABLES), MATCHER)
    exchange = Exchange(
        "Is the Marlow moderate?", {"hotel": {"name": "the marlow hotel", "price": "moderate"}}, "hotel"
    )
    swapped = [ValueSwapper(codec).swap_values([exchange], np.random.default_rng(seed))[0] for seed in range(20)]
    assert len({item.state["hotel"]["name"] for item in swapped}) > 4
    for item in swapped:
        assert item.user == f"Is the {item.state['hotel']['name']} moderate?"
        assert codec.get_result_token(item) == codec.get_result_token(exchange)
