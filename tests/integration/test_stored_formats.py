"""Corpora and runs in format version 1 give the outputs that they gave when they were written."""

import json
import shutil
from dataclasses import replace

import pytest
from helpers import REPOSITORY

import galaxy_data
import galaxy_model
from galaxy_model.config import PRESETS, TransformerConfig

VERSION_1 = REPOSITORY / "tests/version_1"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Run in a copy of the stored files, because `train` and `evaluate` write into the run directory."""
    monkeypatch.chdir(shutil.copytree(VERSION_1, tmp_path / "version_1"))


@pytest.fixture(autouse=True)
def disable_bf16(monkeypatch):
    """The expected outputs are in fp32, and inference selects bf16 on a CPU that supports it."""
    monkeypatch.setattr("galaxy_model.runtime.devices._has_native_bf16", lambda device_type: False)


def read_expected(name):
    return json.loads((VERSION_1 / "expected" / f"{name}.json").read_bytes())


def assert_matches(actual, expected):
    """Compare nested JSON values, with a tolerance for floats. `actual` may have additional dictionary keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_matches(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_matches(actual_item, expected_item)
    else:
        assert actual == (pytest.approx(expected, rel=1e-4, abs=1e-4) if isinstance(expected, float) else expected)


def read_predictions(directory):
    from datasets import load_dataset

    splits = load_dataset(directory, cache_dir="datasets_cache")
    return {name: split.to_list() for name, split in splits.items()}


@pytest.mark.parametrize("name", ["pre_trained", "with_pointer"])
def test_a_stored_run_gives_the_expected_predictions(name):
    expected, model = read_expected(name), galaxy_model.load(name, "cpu")
    dialogs = expected["dialogs"]
    assert_matches(model.encode(dialogs).tolist(), expected["encode"])
    assert_matches(model.act_probabilities(dialogs), expected["act_probabilities"])
    assert model.predict_acts(dialogs) == expected["predict_acts"]
    assert model.generate(dialogs, max_tokens=16) == expected["generate"]


@pytest.mark.parametrize("name", ["pre_trained", "with_pointer"])
def test_a_stored_run_gives_the_expected_scores(name):
    assert_matches(galaxy_data.evaluate(name, device="cpu", quiet=True), read_expected(name)["evaluate"])


def test_a_stored_run_with_a_pointer_gives_the_expected_reply():
    expected = read_expected("with_pointer")["chat"]
    reply = galaxy_data.chat("with_pointer", device="cpu").reply(expected["user"])
    assert (reply.text, reply.state) == (expected["reply"], expected["state"])


@pytest.mark.parametrize(
    ("name", "preset", "inputs"),
    [
        ("unfinished_pre_training", "tiny", {"unida": "unida", "undial": "undial"}),
        ("unfinished_fine_tuning", "compact", {"task": "camrest", "raw": "camrest", "init": "pre_trained"}),
    ],
)
def test_a_stored_checkpoint_resumes_with_the_expected_losses(name, preset, inputs, monkeypatch):
    # The presets and the tokenizer were reduced when the checkpoints were written, to keep the files small.
    monkeypatch.setitem(
        PRESETS, preset, replace(PRESETS[preset], transformer=TransformerConfig(layers=2, width=4, heads=2))
    )
    monkeypatch.setattr("galaxy_model.data.tokenizer._TRAINED_VOCAB_SIZE", 150)
    settings = {"steps": 12, "validate_every": 4, "batch_size": 4, "learning_rate": 0.01, "dropout": 0}
    galaxy_data.train(name, preset=preset, device="cpu", settings=settings, quiet=True, **inputs)
    with open(f"{name}/metrics.jsonl", "rb") as file:
        metrics = file.read()
    # A run that restarted from step 0 would have logged other `seconds`.
    assert metrics.startswith((VERSION_1 / name / "metrics.jsonl").read_bytes())
    assert_matches([json.loads(line) for line in metrics.splitlines()], read_expected(name))


def test_a_stored_labeled_corpus_opens_with_its_predictions():
    galaxy_data.verify("labeled", quiet=True)
    assert_matches(read_predictions("labeled"), read_expected("labeled"))


def test_a_stored_run_labels_a_stored_corpus_as_expected():
    galaxy_data.label("pre_trained", "unida", "relabeled", device="cpu", quiet=True)
    assert_matches(read_predictions("relabeled"), read_expected("labeled"))
