import pytest
from helpers import Built, write_files
from model_helpers import SHORT_RUN_OPTIONS

import galaxy_data
import galaxy_model
from galaxy_data import GalaxyError
from galaxy_model.artifacts.records import RunRecord


def test_the_files_of_a_finished_run(tiny_run, samples):
    expected = {"config.json", "tokenizer.json", "model.safetensors", "metrics.jsonl", "curves.png", "result.json"}
    assert {path.name for path in tiny_run.glob("[!.]*")} == expected
    assert RunRecord.read(tiny_run).corpora["unida"].fingerprint == Built(samples["unida"]).manifest.fingerprint


def test_a_different_run_or_an_unrelated_directory_is_not_overwritten(samples, tiny_run, tmp_path):
    with pytest.raises(GalaxyError, match="differs in steps"):
        galaxy_data.train(tiny_run, **samples, **SHORT_RUN_OPTIONS)
    write_files(tmp_path, {"config.json": {}})
    with pytest.raises(GalaxyError, match="not a run directory"):
        galaxy_data.train(tmp_path, **samples, **SHORT_RUN_OPTIONS, overwrite=True)


def test_a_run_loads_from_the_hub(tiny_run, monkeypatch):
    requests = []

    def download(repository_id, file_name):
        requests.append((repository_id, file_name))
        return tiny_run / file_name

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert galaxy_model.load("someone/galaxy").run.directory == tiny_run
    assert requests == [
        ("someone/galaxy", name) for name in ("config.json", "model.safetensors", "tokenizer.json")
    ]


def test_a_missing_run_in_the_default_directory_is_not_a_hub_id(tmp_path, monkeypatch):
    requests = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *arguments: requests.append(arguments))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GalaxyError, match=r"typo is not a run"):
        galaxy_data.evaluate("runs/typo")
    assert requests == []
