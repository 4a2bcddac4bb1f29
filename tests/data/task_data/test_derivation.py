"""The shop and its dialogs are made up."""

from pathlib import Path

import pytest

from galaxy_data import GalaxyError
from galaxy_data.corpus_format.task_dialogs import TaskDialog, TaskTurn
from galaxy_data.task_data.column_roles import describe_table
from galaxy_data.task_data.derivation import DialogAnnotator
from galaxy_data.task_data.files import UserTable

HEADERS = ["id", "Model", "Colour", "Size", "Area", "Price", "Electric", "Tel.", "Address", "Count"]
CELLS = [
    ["A1", "Fenland Flyer", "red", "M", "centre", "640", "no", "01632 960001", "4 Mill Road Eastby", "17"],
    ["A2", "Heron 3", "blue, grey", "L", "north", "89.50", "yes", "01632 960002", "9 Elm Street", "25"],
    ["A3", "The Bramble", "purple", "S", "north", "1,200", "no", "01632 960002", "9 Elm Street", "31"],
]


def make_dialog(*texts):
    """`texts` alternate between the user and the agent, whose last reply may be left out."""
    pairs = zip(texts[::2], [*texts[1::2], "Okay."], strict=False)
    return TaskDialog("1", [TaskTurn(user, reply, reply, {}, ["general"]) for user, reply in pairs])


def make_table(domain, headers, cells, dialogs):
    rows = [dict(zip(headers, row, strict=True)) for row in cells]
    return describe_table(domain, UserTable(Path("table.csv"), rows, headers), dialogs)


TABLE = make_table(
    "bike",
    HEADERS,
    CELLS,
    [
        make_dialog("A red bike in size M in the centre", "The Fenland Flyer, at 4 Mill Road Eastby."),
        make_dialog("An electric one under $100", "The Heron 3."),
    ],
)


def annotate_last_turn(*texts):
    return DialogAnnotator({"bike": TABLE}).annotate_dialog(make_dialog(*texts)).turns[-1]


def test_roles_follow_from_who_says_the_values():
    assert TABLE.columns["name"].header == "Model"
    assert TABLE.list_slots("search") == ["colour", "size", "area", "price", "electric"]
    assert TABLE.list_slots("detail") == ["bike_id", "tel", "address", "count"]


def test_rows_of_units_and_totals_are_dropped():
    table = make_table("bike", ["name", "price"], [["", "$"], ["Bramble", "7"], ["Total:", "7"]], [])
    assert table.rows == [{"name": "Bramble", "price": "7"}]


def test_a_table_that_no_reply_mentions_is_refused():
    with pytest.raises(GalaxyError, match=r"table\.csv: no column's values name a row"):
        make_table("bike", HEADERS, CELLS, [make_dialog("Hello", "Hello")])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["RED bikes near the city center"], {"colour": "red", "area": "centre"}),
        (["A gray one from your northern shop"], {"colour": "grey", "area": "north"}),
        (["Something purpel"], {"colour": "purple"}),
        (["I'm bored, and it's a tired old thing"], {}),
        (["size s please"], {"size": "s"}),
        (["A bike", "Which size?", "L"], {"size": "l"}),
        (["Blue, not red"], {"colour": "blue"}),
        (["I don't want red, I want blue"], {"colour": "blue"}),
        (["Red, no wait, blue"], {"colour": "blue"}),
        (["Red or blue"], {"colour": "red"}),
        (["Red", "Okay.", "No, blue instead of red"], {"colour": "blue"}),
        (["Red", "Okay.", "Anything but red"], {}),
        (["Red", "Okay.", "Actually any color is fine"], {"colour": "dontcare"}),
        (["Red", "Which size?", "It doesn't matter"], {"colour": "red", "size": "dontcare"}),
        (["Red", "Certainly. Anything else?", "No, thanks"], {"colour": "red"}),
        (["Red", "The Fenland Flyer.", "Is it electric? Is it blue?"], {"colour": "red"}),
        (["No more than 1,000 dollars, and not electric"], {"price": "at most 1000", "electric": "no"}),
        (["A bike for my 2 kids"], {}),
        (["A yellow bike", "Sorry, we have no such bikes."], {"colour": "yellow"}),
        (["A sturdy bike", "Try the Bramble."], {}),
        (["Red", "Okay.", "Tell me about the bramble"], {"name": "the bramble"}),
        (["The Bramble?", "Yes.", "Do you have a red one?"], {"colour": "red"}),
        (["North", "The Bramble or the Heron 3.", "The Heron 3"], {"area": "north"}),
    ],
)
def test_states(texts, expected):
    assert annotate_last_turn(*texts).state.get("bike", {}) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Hi <name>, Bramble's price is $1200.", "Hi, [value_name]'s price is $[value_price]."),
        ("The Heron 3 is 89.5, within 3 days.", "The [value_name] is [value_price], within 3 days."),
        ("Call <phone> or (01632) 960-001.", "Call [value_tel] or [value_tel]."),
        ("At 4 Mill Rd, or 9 elm st.", "At [value_address], or [value_address]."),
        ("We have two blue bikes.", "We have [value_choice] [value_colour] bikes."),
    ],
)
def test_replies(reply, expected):
    assert annotate_last_turn("A bike", reply).response == expected


def test_a_shared_value_goes_to_the_active_domain():
    dialog = make_dialog("Hello", "Hi.", "A red bike", "Okay.", "And a helmet", "Okay.", "Blue", "The Acorn.")
    helmets = make_table("helmet", ["name", "colour"], [["Acorn", "blue"], ["Conker", "red"]], [dialog])
    turns = DialogAnnotator({"bike": TABLE, "helmet": helmets}).annotate_dialog(dialog).turns
    assert [turn.domains[-1] for turn in turns] == ["general", "bike", "helmet", "helmet"]
    assert turns[-1].state == {"bike": {"colour": "red"}, "helmet": {"colour": "blue"}}
