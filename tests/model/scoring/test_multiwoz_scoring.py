import json

import pytest

import galaxy_data
from galaxy_data.corpus_format.task_dialogs import Goal, TaskDialog, TaskSplit, TaskTurn
from galaxy_model.scoring.multiwoz import score_multiwoz
from galaxy_model.scoring.predictions import Prediction

DATABASE = {"hotel": [{"id": "1", "area": "east", "stars": "4"}, {"id": "2", "area": "east", "stars": "2"}]}
GOLD_STATE = {"hotel": {"area": "east", "stars": "4"}}


@pytest.mark.parametrize(
    ("response", "state", "booked_domains", "expected_standard", "expected_paper"),
    [
        ("[name] [phone] [ref]", GOLD_STATE, ["hotel"], (100, 100), (100, 100)),
        ("[name] [ref]", GOLD_STATE, ["hotel"], (100, 0), (100, 0)),
        ("[name] [phone] [ref]", GOLD_STATE, [], (100, 0), (100, 100)),
        ("[name] [phone] [ref]", {"hotel": {"area": "east"}}, ["hotel"], (0, 0), (100, 100)),
        ("[phone] [ref]", GOLD_STATE, ["hotel"], (0, 0), (0, 0)),
    ],
)
def test_inform_and_success_of_both_scorers(response, state, booked_domains, expected_standard, expected_paper):
    gold_turn = TaskTurn("", "", "it is [value_reference]", GOLD_STATE, ["hotel"], booked=booked_domains)
    dialog = TaskDialog("a", [gold_turn], {"hotel": Goal(GOLD_STATE["hotel"], ["phone", "reference", "parking"])})
    for use_paper_rules, expected in ((False, expected_standard), (True, expected_paper)):
        scores = score_multiwoz(
            [(dialog, [Prediction(response, state)])], TaskSplit([], DATABASE), use_paper_rules
        )
        assert (scores["inform"], scores["success"]) == expected


@pytest.mark.parametrize("system", ["galaxy-e2e", "ubar", "pptod", "augpt"])
def test_published_predictions_reproduce_the_original_scorer(raw, system):
    expected = json.loads((raw / "multiwoz-scoring/known_answers.json").read_bytes())[system]["measured"]
    predictions_file = raw / f"multiwoz-scoring/predictions/{system}.json"
    scores = galaxy_data.evaluate(predictions=predictions_file, task="multiwoz", raw=raw)
    for metric in ("inform", "success"):
        domain_rates = {domain: rates[metric] for domain, rates in scores["domains"].items()}
        assert domain_rates | {"total": scores[metric]} == expected[metric]
    assert scores["bleu"] == pytest.approx(expected["bleu_standin_references"], abs=0.2)
