from galaxy_data.corpus_format.task_dialogs import TaskDialog, TaskTurn
from galaxy_model.scoring.predictions import Prediction
from galaxy_model.scoring.understanding import score_understanding

GOLD_STATE = {"hotel": {"type": "guesthouse", "name": "elm lodge"}}
DIALOG = TaskDialog("1", [TaskTurn("A guest house, please.", "Yes.", "Yes.", GOLD_STATE, ["taxi", "hotel"])] * 4)


def test_states_are_normalized_and_unsaid_names_are_optional():
    predictions = [
        Prediction("", {"hotel": {"type": "guest house"}, "taxi": {}}, ["hotel"]),
        Prediction("", GOLD_STATE, ["hotel"]),
        Prediction("", {"hotel": {"type": "guesthouse", "area": "north"}}, ["hotel"]),
        Prediction("", {}, ["taxi"]),
    ]
    assert score_understanding([(DIALOG, predictions)], {}) == {"joint_goal_accuracy": 50, "domain_accuracy": 75}


def test_metrics_need_a_prediction_for_every_turn():
    predictions = [Prediction("", GOLD_STATE, ["hotel"]), Prediction("", GOLD_STATE)]
    assert score_understanding([(DIALOG, predictions)], {}) == {"joint_goal_accuracy": 100}


def test_other_spelling_of_a_database_value_is_right():
    turn = TaskTurn("Find me Elm Lodge.", "Yes.", "Yes.", {"hotel": {"name": "elm lodge"}}, ["hotel"])
    pairs = [(TaskDialog("1", [turn]), [Prediction("", {"hotel": {"name": "the elm lodge"}})])]
    assert score_understanding(pairs, {"hotel": [{"name": "the elm lodge"}]}) == {"joint_goal_accuracy": 100}
    assert score_understanding(pairs, {}) == {"joint_goal_accuracy": 0}
