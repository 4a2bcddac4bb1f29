import json

import pytest
from model_helpers import fine_tune

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.config.catalog import load_catalog
from galaxy_model.artifacts.records import BenchmarkExposure, RunRecord
from galaxy_model.training import trainer


@pytest.mark.parametrize("task", ["kvret", "camrest"])
def test_a_pre_trained_run_is_fine_tuned_and_scored(tiny_run, tmp_path, task):
    run_directory = fine_tune(tmp_path, task, init=tiny_run, dialogs=1)
    record = RunRecord.read(run_directory)
    assert record.parents == {"init": compute_file_checksum(tiny_run / "model.safetensors")}
    assert record.benchmarks[task] == BenchmarkExposure(train=True, test=False)
    scores = galaxy_data.evaluate(run_directory, quiet=True)
    expected = galaxy_data.evaluate(
        predictions=scores["predictions"], task=task, raw=load_catalog()[task].sample_directory
    )
    for metric in ("match", "success_f1", "bleu"):
        assert scores[metric] == expected[metric], metric
    assert scores["combined"] == pytest.approx(
        (scores["match"] + scores["success_f1"]) / 2 + scores["bleu"], abs=0.02
    )


def test_a_parent_run_that_was_trained_on_the_benchmark_is_rejected(tmp_path):
    parent = fine_tune(tmp_path / "parent", "multiwoz", steps=1)
    with pytest.raises(GalaxyError, match=r"no valid result.*--without-benchmark multiwoz"):
        fine_tune(tmp_path / "run", "multiwoz", init=parent, dialogs=1)
    with pytest.raises(GalaxyError, match="test dialogs of camrest"):
        fine_tune(tmp_path / "run", "camrest", init=parent)


def test_weights_are_selected_by_token_probability_and_not_by_loss(tmp_path, monkeypatch):
    predict_batch = trainer.predict_batch
    # (L_RG, mean token probability) at steps 0 to 3.
    validation_results = iter([(9, 0.1), (2, 0.4), (3, 0.6), (4, 0.5)])

    def predict_with_scripted_metrics(*arguments):
        predictions = predict_batch(*arguments)
        predictions.loss_rg, predictions.mean_token_probability = next(validation_results)
        return predictions

    monkeypatch.setattr(trainer, "predict_batch", predict_with_scripted_metrics)
    run_directory = fine_tune(tmp_path / "run", "camrest", steps=3, settings={"validate_every": 1})
    best = json.loads((run_directory / "result.json").read_bytes())["best"]
    assert (best["step"], best["token_chance"]) == (2, 0.6)
