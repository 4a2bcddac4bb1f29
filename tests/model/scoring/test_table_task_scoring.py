"""The table is made up."""

import pytest

from galaxy_data.corpus_format.task_dialogs import Goal, TaskDialog, TaskSplit, TaskTurn
from galaxy_data.corpus_format.task_tables import Column, Table, dump_tables
from galaxy_model.dialog.database import Database
from galaxy_model.dialog.target_codec import build_gold_exchanges
from galaxy_model.scoring.predictions import Prediction
from galaxy_model.scoring.table_task import score_table_task

ROWS = [
    {"name": "Rio", "food": "Brazilian", "leave": "10:00", "price": "9,50 €"},
    {"name": "Rio Grande", "food": "Portuguese, modern European", "leave": "11:00", "price": "12"},
]
DATABASE = dump_tables({"cafe": Table("cafe", ROWS, [Column("cafe", slot, slot) for slot in ROWS[0]])})
BRAZILIAN, ANSWER = {"cafe": {"food": "brazilian"}}, "try [value_name] for [value_price]."
DIALOG = TaskDialog(
    "1", [TaskTurn("", "", ANSWER, BRAZILIAN, ["cafe"])], {"cafe": Goal({}, ["price"])}, is_benchmark=False
)


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ({"food": "brazilian"}, ["Rio"]),
        ({"food": "portuguese"}, ["Rio Grande"]),
        ({"food": "european"}, []),
        ({"name": "rio", "food": "dontcare", "people": "2"}, ["Rio"]),
        ({"leave": "10:30"}, []),
        ({"price": "9.5"}, ["Rio"]),
        ({"price": "under 12"}, ["Rio"]),
        ({"price": "at most 12"}, ["Rio", "Rio Grande"]),
    ],
)
def test_a_users_table_is_queried_exactly(constraints, expected):
    database = Database(DATABASE)
    assert list(database.tables) == ["cafe"]
    assert [row["name"] for row in database.find_rows("cafe", constraints)] == expected


def test_a_users_states_are_not_given_the_benchmarks_aliases():
    assert build_gold_exchanges(DIALOG)[0].state == BRAZILIAN


@pytest.mark.parametrize(
    ("response", "state", "expected"),
    [
        (ANSWER, BRAZILIAN, (100, 100)),
        ("try [value_name].", BRAZILIAN, (100, 0)),
        ("it is [value_price].", BRAZILIAN, (0, 0)),
        (ANSWER, {"cafe": {"food": "portuguese"}}, (0, 0)),
        (ANSWER, {"cafe": {"food": "thai"}}, (0, 0)),
    ],
)
def test_inform_and_success(response, state, expected):
    scores = score_table_task([(DIALOG, [Prediction(response, state, ["cafe"])])], TaskSplit([DIALOG], DATABASE))
    assert (scores["inform"], scores["success"], scores["requests"]) == (*expected, 1)
    assert (scores["bleu"] == 100) == (response == ANSWER)
