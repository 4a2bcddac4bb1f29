import json
import subprocess
import sys

import pytest
from helpers import write_files

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog

SAMPLE_DIRECTORY = load_catalog()["multiwoz"].sample_directory


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "expected"),
        ({"made0003": [{"text": "Hi."}]}, "dialog made0003: .*response"),
        ({"made0003": [], "MADE0003.json": []}, "duplicate dialog id MADE0003.json"),
        ({"made0002": [{"response": "Hi."}]}, "not in this split"),
        ({"made0003": [{"response": "Hi."}] * 3}, "has 2 system turns, not 3"),
        ({}, "none of the dialogs"),
    ],
)
def test_an_invalid_prediction_file_is_rejected(tmp_path, content, message):
    write_files(tmp_path, {"predictions.json": content})
    with pytest.raises(GalaxyError, match=f"predictions.json: .*{message}"):
        galaxy_data.evaluate(predictions=tmp_path / "predictions.json", task="multiwoz", raw=SAMPLE_DIRECTORY)


def test_a_prediction_file_is_scored_without_torch(tmp_path):
    responses = ["I suggest the [attraction_name], which is free for under-tens.", "Have a wonderful visit."]
    write_files(tmp_path, {"predictions.json": {"MADE0003.json": [{"response": text} for text in responses]}})
    options = ["--task=multiwoz", f"--raw={SAMPLE_DIRECTORY}", f"--predictions={tmp_path}/predictions.json"]
    arguments = ["evaluate", *options, "--json"]
    script = f"import sys; sys.modules['torch'] = None; from galaxy_data.cli import app; app({arguments})"
    scores = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    expected = {"inform": 100, "success": 100, "bleu": 100, "combined": 200, "states": "gold"}
    assert {name: scores[name] for name in expected} == expected
