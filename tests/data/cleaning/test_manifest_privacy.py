"""Speakers' names and input file names in the files that a build and an export write. The chat is made up."""

import zipfile

import pyarrow.parquet as pq
import pytest
from helpers import Built, write_files

FILE_NAME = "WhatsApp Chat with Marit Olsen.txt"
CHAT = """\
13/01/2026, 09:00 - Marit Olsen: Is the ferry running today?
13/01/2026, 09:01 - Support Agent: Yes, it leaves at noon.
"""


@pytest.fixture
def corpus_directory(cli, tmp_path):
    write_files(tmp_path, {FILE_NAME: CHAT})
    speakers = ["--user-speaker=Marit Olsen", "--system-speaker=Support Agent", "--ignore-speaker=+12025550132"]
    cli("build-undial", f"--source=logs={tmp_path / FILE_NAME}", *speakers, "--out", tmp_path / "out")
    return tmp_path / "out"


def find_files_with_name(directory):
    def read_content(path):
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return b"".join(map(archive.read, archive.namelist()))
        return str(pq.read_table(path).to_pylist()).encode() if path.suffix == ".parquet" else path.read_bytes()

    paths = [path for path in directory.rglob("*") if path.is_file()]
    assert paths
    return [path.name for path in paths if b"olsen" in read_content(path).lower()]


def test_name_remains_only_in_the_input_file_name(corpus_directory):
    settings = Built(corpus_directory).manifest.settings["logs"]
    assert settings["user_speakers"] == settings["ignored_speakers"] == ["<name>"]
    assert settings["system_speakers"] == ["Support Agent"]
    assert find_files_with_name(corpus_directory) == ["manifest.json"]


@pytest.mark.parametrize("export_format", ["parquet", "turns", "messages", "galaxy", "convlab"])
def test_export_has_no_input_file_name(cli, corpus_directory, tmp_path, export_format):
    cli("export", corpus_directory, "--format", export_format, "--out", tmp_path / "export")
    assert find_files_with_name(tmp_path / "export") == []
