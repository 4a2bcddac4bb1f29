"""All dialogs are made up."""

import re
import tomllib
from collections import Counter

import pytest

from galaxy_data.common.paths import SCHEMAS_DIRECTORY
from galaxy_data.corpus_format.acts import ACTS, acts_to_bitmask
from galaxy_data.corpus_format.slot_names import to_token_name, unify_slot_name
from galaxy_data.corpus_format.task_conversion import convert_dialog


def make_turn(speaker, text, slots=(), state=None, acts=None, domain="restaurant"):
    """Each of `slots` is (slot, value), or (slot, value, the text of its span)."""
    return {
        "speaker": speaker,
        "text": text,
        "acts": acts and [ACTS.index(act) for act in acts],
        "slots": [
            {"act": None, "domain": domain, "slot": slot, "value": value}
            | {
                "start": text.index(*span) if span else None,
                "end": text.index(*span) + len(*span) if span else None,
            }
            for slot, value, *span in slots
        ],
        "state": state and [{"domain": domain, "slot": slot, "value": value} for slot, value in state.items()],
    }


def make_row(*turns, **columns):
    return {"id": "sgd:1", "source": "sgd", "domains": ["restaurant"], "turns": list(turns)} | columns


def test_states_keep_the_users_wording_and_omit_offered_values():
    offer = "2 match. Try Blue Fig in San Francisco, a moderately priced place."
    offered_slots = [("count", "2", "2"), ("restaurant_name", "Blue Fig"), ("price_range", "moderate")]
    dialog = convert_dialog(
        make_row(
            make_turn("system", "Hello.", acts=["hi"]),
            make_turn("user", "Dinner in SF.", [("intent", "Find")], {"city": "San Francisco|SF"}),
            make_turn(
                "system", offer, [*offered_slots, ("city", "San Francisco")], acts=["offer", "impl-confirm"]
            ),
            make_turn("user", "Good.", state={"city": "SF|San Francisco", "restaurant_name": "Blue Fig"}),
            make_turn("system", "Enjoy."),
            make_turn("user", "Bye."),
        )
    )
    greeting, offer_turn, last_turn = dialog.turns
    assert (greeting.user, greeting.domains, greeting.state) == ("", ["general"], {})
    assert offer_turn.response == (
        "[value_choice] match. Try [value_name] in [value_area], a [value_pricerange] priced place."
    )
    assert offer_turn.acts == ["impl_confirm", "offer"]
    assert offer_turn.unified_acts == acts_to_bitmask(["offer", "impl-confirm"])
    assert offer_turn.state == last_turn.state == {"restaurant": {"area": "sf"}}
    assert (last_turn.domains, last_turn.unified_acts) == (["restaurant"], None)


def test_user_slots_accumulate_without_states():
    row = make_row(
        make_turn("user", "Thai for 2", [("cuisine", "Thai"), ("numberofpeople", "2"), ("greeting", "hi")]),
        make_turn("system", "Thai at 2:30?"),
        make_turn("user", "A cab to Elm Street", [("dropoff_location", "Elm Street")], domain="taxi"),
        make_turn("system", "Done."),
        tagged_acts=[[], [ACTS.index("request")], [], []],
    )
    first, second = convert_dialog(row).turns
    assert any(turn["slots"] or turn["state"] for turn in row["turns"])
    assert first.state == {"restaurant": {"food": "thai", "people": "2"}}
    assert (first.response, first.acts, first.unified_acts) == ("[value_food] at 2:30?", ["request"], None)
    assert second.state == first.state | {"taxi": {"destination": "elm street"}}
    assert second.domains == ["taxi"]


@pytest.mark.parametrize(
    ("source", "domain", "slot", "expected"),
    [
        ("multiwoz", "hotel", "price", "pricerange"),
        ("multiwoz", "train", "time", "duration"),
        ("sgd", "hotel", "price", "price"),
        ("sgd", "restaurant", "intent", None),
    ],
)
def test_qualified_slot_names_take_precedence(source, domain, slot, expected):
    assert unify_slot_name(source, domain, slot) == expected


def test_names_are_valid_tokens_and_listed_once():
    table = tomllib.loads((SCHEMAS_DIRECTORY / "slot_names.toml").read_text())
    native_names = Counter(name for names in [table["ignored"], *table["names"].values()] for name in names)
    assert max(native_names.values()) == 1
    for name in [*table["names"], *map(to_token_name, ["3D", "Größe (cm)", "x", "impl-confirm", "价格"])]:
        assert re.fullmatch(r"[a-z]\w+", name)
