import re
import shutil

import pyarrow as pa
import pytest

import galaxy_data
from galaxy_data.common import cache, paths
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.acts import acts_to_bitmask
from galaxy_data.task_data.store import load_task_split
from galaxy_model.data.turn_index import load_or_compute_batch

CORRUPTIONS = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "flipped bit": lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:],
}
CACHED_OPERATIONS = {
    "turns": lambda output_directory: load_or_compute_batch(
        "key", lambda: pa.record_batch({"turn": range(100)})
    ).to_pylist(),
    "tasks": lambda output_directory: load_task_split(
        "camrest", "test", load_catalog()["camrest"].sample_directory
    ),
    "signatures": lambda output_directory: (
        galaxy_data.build_undial(output_directory, sample=True, quiet=True, report=False).fingerprint
    ),
}
# One signature file per benchmark (MultiWOZ, KVRET, CamRest), and one for DailyDialog, which overlaps Taskmaster.
CACHE_FILE_COUNTS = {"turns": 1, "tasks": 1, "signatures": 4}


@pytest.mark.parametrize("cache_name", CACHED_OPERATIONS)
def test_corrupt_cache_files_are_recomputed(cache_name, tmp_path, monkeypatch):
    monkeypatch.setenv("GALAXY_DATA_CACHE", str(tmp_path))
    expected = CACHED_OPERATIONS[cache_name](tmp_path / "first")
    contents = {path: path.read_bytes() for path in (tmp_path / cache_name).iterdir()}
    assert len(contents) == CACHE_FILE_COUNTS[cache_name]
    for name, corrupt in CORRUPTIONS.items():
        for path, data in contents.items():
            path.write_bytes(corrupt(data))
        assert CACHED_OPERATIONS[cache_name](tmp_path / name) == expected
        assert {path: path.read_bytes() for path in contents} == contents


def collect_act_bitmasks(split):
    return {turn.unified_acts for dialog in split.dialogs for turn in dialog.turns if turn.unified_acts}


def test_task_shards_are_rebuilt_after_an_act_map_changes(tmp_path, monkeypatch):
    schemas = shutil.copytree(paths.SCHEMAS_DIRECTORY, tmp_path / "schemas")
    for module in ("common.cache", "config.act_maps"):
        monkeypatch.setattr(f"galaxy_data.{module}.SCHEMAS_DIRECTORY", schemas)
    monkeypatch.setattr("galaxy_data.common.cache.compute_code_digest", cache.compute_code_digest.__wrapped__)
    before = load_task_split("multiwoz", "test", load_catalog()["multiwoz"].sample_directory)
    act_map = schemas / "act_maps/multiwoz.toml"
    act_map.write_bytes(re.sub(rb"acts = \[.*?\]", b'acts = ["not_sure"]', act_map.read_bytes()))
    after = load_task_split("multiwoz", "test", load_catalog()["multiwoz"].sample_directory)
    assert collect_act_bitmasks(after) == {acts_to_bitmask(["not_sure"])} != collect_act_bitmasks(before)
