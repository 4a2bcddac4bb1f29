import json
import math
from types import SimpleNamespace

import pytest
from model_helpers import SHORT_RUN_OPTIONS, read_metrics
from safetensors.torch import load_file

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_model.training import optimization, trainer

COMMON_KEYS = ["split", "step", "examples", "seconds"]


def test_training_metrics_are_logged_at_the_first_every_tenth_and_the_last_step(tiny_run):
    entries = read_metrics(tiny_run)
    assert [(entry["step"], entry["examples"]) for entry in entries] == [(1, 8), (10, 80), (20, 160), (25, 200)]
    assert list(entries[0]) == [*COMMON_KEYS, "loss_rs", "loss_rg", "loss_da", "loss_kl", "gate", "learning_rate"]
    # Warmup to 1e-3 takes 1.25 of the 25 steps, and each rate is that of the middle of its step.
    expected_rates = [1e-3 * fraction for fraction in (0.5 / 1.25, 15.5 / 23.75, 5.5 / 23.75, 0.5 / 23.75)]
    assert [entry["learning_rate"] for entry in entries] == pytest.approx(expected_rates)


def test_validation_metrics_are_logged_before_and_after_training(tiny_run):
    first, last = read_metrics(tiny_run, "validation")
    assert (first["step"], last["step"]) == (0, 25)
    metric_names = ["loss", "perplexity", "token_chance", "selection_accuracy", "act_f1"]
    assert list(last) == [*COMMON_KEYS, *metric_names]
    result = json.loads((tiny_run / "result.json").read_bytes())
    assert result["best"] == {name: last[name] for name in ("step", *metric_names)}


def test_a_non_finite_loss_stops_training_and_keeps_the_last_checkpoint(samples, tmp_path, monkeypatch):
    compute_learning_rate = optimization.compute_learning_rate
    monkeypatch.setattr(
        optimization,
        "compute_learning_rate",
        lambda settings, progress: math.inf if progress > 0.5 else compute_learning_rate(settings, progress),
    )
    with pytest.raises(GalaxyError, match=r"loss of step 6 .*not finite"):
        galaxy_data.train(tmp_path, **samples, **SHORT_RUN_OPTIONS | {"steps": 8}, settings={"validate_every": 2})
    for name in ("model", "checkpoint"):
        assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / f"{name}.safetensors").values())


def test_training_stops_after_the_first_step_that_exceeds_the_time_limit(samples, tmp_path, monkeypatch):
    clock, run_step = SimpleNamespace(seconds=0), optimization.TrainingStep.run

    def run_seven_second_step(*arguments):
        clock.seconds += 7
        return run_step(*arguments)

    monkeypatch.setattr(trainer, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    monkeypatch.setattr(optimization.TrainingStep, "run", run_seven_second_step)
    result = galaxy_data.train(tmp_path, **samples, **SHORT_RUN_OPTIONS | {"steps": 1000}, minutes=0.5)
    assert (result.steps, result.seconds) == (5, 35)
