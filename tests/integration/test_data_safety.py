"""No command silently loses data or reads a corrupt shard."""

import shutil
import subprocess
import sys

import pytest
from helpers import chats, dialog, shard_bytes, write_files, zipped

import galaxy_data
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_tools.exports.staging import INCOMPLETE_MARKER
from galaxy_model.artifacts.records import RunRecord

LOG_FILES = {"a.jsonl": chats([dialog(1)]), "b.jsonl": chats([dialog(2)])}


@pytest.fixture
def unida(samples, tmp_path):
    return shutil.copytree(samples["unida"], tmp_path / "unida")


def build_logs(directory, files, **options):
    shutil.rmtree(directory / "logs", ignore_errors=True)
    sources = {"logs": write_files(directory / "logs", files)}
    return galaxy_data.build_undial(directory / "out", sources=sources, report=False, quiet=True, **options)


def corrupt_shard(directory, replacement):
    """Replace the first byte of one utterance, keeping the file size, and return the shard."""
    corpus = Corpus.open(directory)
    shard = corpus.manifest.select_shards("data", "train")[0]
    text = corpus.read_shard(shard)["turns"].flatten().field("text")[0].as_py().encode()
    path = directory / shard.path
    path.write_bytes(path.read_bytes().replace(text, replacement + text[1:]))
    return shard


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build-undial", "--sample"], "made-up undial corpus"),
        (["build-unida"], "real unida corpus"),
        (["build-unida", "--sample", "--source", "sgd"], "sources that the new one lacks"),
    ],
)
def test_build_refuses_to_replace_a_different_corpus(cli, unida, arguments, message):
    expected = shard_bytes(unida)
    result = cli(*arguments, "--out", unida)
    assert result.exit_code == 1 and message in result.output and "--overwrite" in result.output
    assert shard_bytes(unida) == expected


def test_label_replaces_only_a_labeled_copy(cli, unida, samples, tiny_run):
    arguments = ["label", tiny_run, "--corpus", samples["unida"], "--out", unida]
    assert "--overwrite" in cli(*arguments).output
    assert Corpus.open(unida).manifest.predicted_by is None
    assert cli(*arguments, "--overwrite").exit_code == cli(*arguments).exit_code == 0
    assert "labeled copy" in cli("build-unida", "--sample", "--out", unida).output
    assert cli("build-unida", "--sample", "--out", unida, "--overwrite", "--no-report").exit_code == 0


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("name", ["a.jsonl", "c.jsonl"])
def test_build_refuses_to_lose_an_input_file(tmp_path, archived, name):
    def pack_files(files):
        return {"all.zip": zipped(files)} if archived else files

    build_logs(tmp_path, pack_files(LOG_FILES))
    expected, files = shard_bytes(tmp_path / "out"), pack_files({name: LOG_FILES["a.jsonl"]})
    with pytest.raises(GalaxyError, match=r"lacks: (all.zip/)?b.jsonl\. "):
        build_logs(tmp_path, files)
    assert shard_bytes(tmp_path / "out") == expected
    assert build_logs(tmp_path, files, overwrite=True).splits == {"train": 1}


def test_rebuild_accepts_archived_renamed_edited_and_added_input_files(tmp_path):
    renamed = {"c.jsonl": LOG_FILES["a.jsonl"], "b.jsonl": LOG_FILES["b.jsonl"]}
    for files in (LOG_FILES, {"all.zip": zipped(LOG_FILES)}, {"all.zip": zipped(LOG_FILES)}, renamed):
        assert build_logs(tmp_path, files).splits == {"train": 2}
    extended = renamed | {"b.jsonl": chats([dialog(3)]), "d.jsonl": chats([dialog(4)])}
    assert build_logs(tmp_path, extended).splits == {"train": 3}


@pytest.mark.parametrize("command", ["export", "label", "train", "inspect", "verify"])
def test_whole_shard_reads_verify_the_checksum(cli, unida, tiny_run, tmp_path, command):
    shard, out = corrupt_shard(unida, b"~"), tmp_path / "out"
    arguments = {
        "export": [unida, "--out", out],
        "label": [tiny_run, "--corpus", unida, "--out", out],
        "train": ["--unida", unida, "--out", out, "--preset", "tiny", "--steps", 1],
    }
    result = cli(command, *arguments.get(command, [unida]))
    assert result.exit_code == 1 and shard.path in result.output and "checksum" in result.output


def test_invalid_utf8_in_a_shard_gives_one_error(cli, unida):
    shard = corrupt_shard(unida, b"\xff")
    result = cli("inspect", unida, "--source", shard.source, "--split", "train")
    assert result.exit_code == 1 and f"{shard.path} is missing or damaged" in result.output
    with pytest.raises(GalaxyError, match="UTF8"):
        Corpus.open(unida).read_shard(
            shard.model_copy(update={"sha256": compute_file_checksum(unida / shard.path)})
        )


def test_reports_and_lookups_compute_no_shard_checksum(cli, tmp_path, monkeypatch):
    monkeypatch.delattr("galaxy_data.corpus_format.corpus.compute_file_checksum")
    assert cli("build-unida", "--sample", "--source", "sgd", "--out", tmp_path).exit_code == 0
    assert cli("inspect", tmp_path, "--source", "sgd", "--limit", 1).exit_code == 0


def test_export_keeps_an_existing_directory(samples, tmp_path):
    (tmp_path / "lost+found").mkdir()
    inode = tmp_path.stat().st_ino
    galaxy_data.export(samples["unida"], tmp_path, quiet=True)
    assert tmp_path.stat().st_ino == inode
    assert {path.name for path in tmp_path.iterdir()} == {"README.md", "act_coverage.json", "data", "lost+found"}


@pytest.mark.parametrize(
    ("exists", "function"),
    [(False, "json_lines.get_string_bytes"), (True, "json_lines.get_string_bytes"), (True, "shutil.move")],
)
def test_rerun_cleans_up_a_killed_export(samples, tmp_path, exists, function):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    script = f"""
import os, shutil, sys
from galaxy_data import export
from galaxy_data.corpus_tools.exports import json_lines
original = {function}
{function} = lambda *arguments: (original(*arguments), os._exit(9))
export(sys.argv[1], sys.argv[2], format="messages")
"""
    assert subprocess.run([sys.executable, "-c", script, samples["unida"], out], check=False).returncode == 9
    assert not (out / "train.jsonl").exists()
    assert (out / INCOMPLETE_MARKER).exists() == (function == "shutil.move")
    galaxy_data.export(samples["unida"], out, format="messages", quiet=True)
    assert {path.name for path in tmp_path.rglob("*")} == {"out", "train.jsonl", "validation.jsonl", "test.jsonl"}


def test_demo_runs_twice(cli, tmp_path):
    assert [cli("demo", "--out", tmp_path, "--quiet").exit_code for _ in range(2)] == [0, 0]


def test_a_test_set_excluded_from_one_corpus_is_excluded_from_training_on_another(tmp_path):
    files = {
        "test.jsonl": chats([dialog(1)]),
        "a.jsonl": chats([dialog(2)]),
        "b.jsonl": chats([dialog(1), dialog(3)]),
    }
    write_files(tmp_path, files)
    first, second = tmp_path / "first", tmp_path / "second"
    galaxy_data.build_undial(
        first, sources={"a": tmp_path / "a.jsonl"}, exclude=[tmp_path / "test.jsonl"], quiet=True
    )
    galaxy_data.build_undial(second, sources={"b": tmp_path / "b.jsonl"}, quiet=True)
    with pytest.raises(GalaxyError, match="1 of the training dialogs of b"):
        galaxy_data.verify(first, second, quiet=True)
    galaxy_data.train(tmp_path / "run", undial=[first, second], preset="tiny", steps=1, batch_size=2, quiet=True)
    assert RunRecord.read(tmp_path / "run").corpora["undial-2"].dialogs_left_out == 1
