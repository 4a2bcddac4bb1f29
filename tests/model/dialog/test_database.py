import pytest

from galaxy_model.dialog.database import Database
from galaxy_model.dialog.values import normalize_value

TRAINS = [
    {"trainid": "TR1", "destination": "port willow", "leave": "09:00", "arrive": "10:30", "day": "monday"},
    {"trainid": "TR2", "destination": "port willow", "leave": "21:15", "arrive": "22:45", "day": "friday"},
    {"trainid": "TR3", "destination": "elm bridge", "leave": "12:00", "arrive": "13:00", "day": "?"},
]


@pytest.mark.parametrize(
    ("time", "expected"),
    [("after 9:15 pm", "21:15"), ("930", "930:00"), ("0930.", "09:30"), ("9 am", "09:00"), ("Noon", "12:00")],
)
def test_times_are_normalized_as_by_the_standard_scorer(time, expected):
    assert normalize_value("leave", time) == expected


@pytest.mark.parametrize(
    ("constraints", "expected_ids"),
    [
        ({"leave": "noon"}, {"TR2", "TR3"}),
        ({"arrive": "1 pm"}, {"TR1", "TR3"}),
        ({"destination": "port wilow"}, {"TR1", "TR2"}),
        ({"day": "friday"}, {"TR2", "TR3"}),
        ({"day": "dontcare", "people": "2"}, {"TR1", "TR2", "TR3"}),
        ({"destination": "elm bridge", "leave": "12:01"}, set()),
    ],
)
def test_a_query_returns_the_rows_that_satisfy_all_constraints(constraints, expected_ids):
    assert Database({"train": TRAINS}).find_ids("train", constraints) == expected_ids
