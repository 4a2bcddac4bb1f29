import math

import pytest

from galaxy_data.corpus_format.task_dialogs import TaskDialog, TaskSplit, TaskTurn
from galaxy_model.scoring.legacy_bleu import compute_legacy_bleu
from galaxy_model.scoring.match import score_match
from galaxy_model.scoring.predictions import Prediction


def test_legacy_bleu_is_the_brevity_penalty_times_the_geometric_mean_of_precisions():
    expected = 100 * math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    assert compute_legacy_bleu(["a b c d x"], ["a b c d e f"]) == pytest.approx(expected)


@pytest.mark.parametrize(("use_in_car_rules", "expected_match"), [(False, 0), (True, 100)])
def test_match_and_success_f1(use_in_car_rules, expected_match):
    gold_turn = TaskTurn(
        "", "", "[value_name] at [value_address], [value_phone]", {"x": {"a": "gas station"}}, ["x"]
    )
    prediction = Prediction("[value_address] has gas", {"x": {"b": "gas"}})
    task_split = TaskSplit([], entities={"gas station": "type", "gas": "type"})
    scores = score_match([(TaskDialog("a", [gold_turn]), [prediction])], task_split, use_in_car_rules)
    assert (scores["match"], scores["success_f1"]) == (expected_match, 50)
