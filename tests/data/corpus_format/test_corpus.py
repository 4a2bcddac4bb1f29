"""A stored corpus, read through `load_dataset` and its manifest."""

import hashlib
import json
import subprocess
import sys

import pytest
from helpers import Built, chats, dialog, speakers, write_files

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog

LOAD_DATASET_SCRIPT = """
import sys
sys.modules["galaxy_data"] = None
from datasets import concatenate_datasets, load_dataset
unida, undial = (load_dataset(directory) for directory in sys.argv[1:])
assert list(unida) == ["train", "validation", "test"]
label = unida["train"].features["turns"].feature["acts"].feature
assert label.num_classes == 20 and label.int2str(label.str2int("request")) == "request"
assert list(load_dataset(sys.argv[1], streaming=True)["test"]) == list(unida["test"])
print(len(concatenate_datasets([unida["train"], undial["train"]])))
print(len(load_dataset(sys.argv[2], "rejects")["train"]))
"""


def test_load_dataset_works_without_galaxy_data(samples):
    process = subprocess.run(
        [sys.executable, "-c", LOAD_DATASET_SCRIPT, *samples.values()], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    unida, undial = map(Built, samples.values())
    rows = unida.manifest.splits["train"] + undial.manifest.splits["train"]
    assert process.stdout.split() == [str(rows), str(len(undial.rejects))]


def test_load_dataset_returns_the_new_rows_after_a_rebuild(tmp_path):
    from datasets import load_dataset

    for seed in range(2):
        write_files(tmp_path, {"a.jsonl": chats([dialog(seed)])})
        galaxy_data.build_undial(tmp_path / "out", sources={"mine": tmp_path / "a.jsonl"}, quiet=True)
        (row,) = load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "cache")["train"]
        assert [turn["text"] for turn in row["turns"]] == dialog(seed)
    assert len(list((tmp_path / "out/data").iterdir())) == 1


@pytest.mark.parametrize("corpus", ["unida", "undial"])
def test_manifest_matches_the_rows_and_inputs_of_every_sample(samples, corpus):
    built = Built(samples[corpus])
    assert list(built.manifest.sources) == [
        name for name, entry in load_catalog().items() if entry.corpus == corpus
    ]
    assert len({row["id"] for row in built.rows}) == len(built.rows)
    assert not any("uu" in speakers(row) or "ss" in speakers(row) for row in built.rows)
    for name, source in built.manifest.sources.items():
        rows = [row for row in built.rows if row["source"] == name]
        assert len(rows) == source.dialogs.written > 0
        assert sum(len(row["turns"]) for row in rows) == source.utterances.written
        assert (
            sum(entry["source"] == name for entry in built.rejects)
            == source.utterances.read - source.utterances.kept
        )
        for file, checksum in source.inputs.items():
            assert (
                hashlib.sha256((load_catalog()[name].sample_directory / file).read_bytes()).hexdigest() == checksum
            )
    assert "made up" in (built.directory / "README.md").read_text(encoding="utf-8")


def test_a_later_format_version_is_rejected(samples, tmp_path):
    manifest = json.loads((samples["unida"] / "manifest.json").read_bytes()) | {"format_version": 99}
    with pytest.raises(GalaxyError, match="has format version 99: upgrade galaxy-data"):
        Built(write_files(tmp_path, {"manifest.json": manifest}))
