import json

import pytest

import galaxy_data
from galaxy_data import GalaxyError


def test_an_overfitted_run_gets_full_scores_end_to_end(overfitted_run, cli):
    scores = json.loads(cli("evaluate", overfitted_run, "--json").stdout)
    assert (scores["inform"], scores["success"], scores["bleu"]) == (100, 100, 100)
    assert scores["protocol"] == "end to end, greedy"
    comparison = cli(
        "evaluate", overfitted_run, "--predictions", scores["predictions"], "--show", "MADE0003"
    ).stdout
    # Once each in the reference, the run's response and the file's.
    assert comparison.count("[value_reference]") == 3


def test_the_scores_name_a_non_default_protocol_and_scorer(overfitted_run):
    options = {"gold_state": True, "gold_history": True, "beams": 2, "scorer": "paper"}
    scores = galaxy_data.evaluate(overfitted_run, **options, quiet=True)
    assert (scores["success"], scores["protocol"]) == (100, "gold state, gold history, 2 beams")
    assert scores["scorer"] == "paper: not comparable with the standard scorer"


def test_a_run_without_fine_tuning_is_rejected(tiny_run):
    with pytest.raises(GalaxyError, match="only pre-trained"):
        galaxy_data.chat(tiny_run)
