"""Atomic writes and directory locks."""

from pathlib import Path

import pytest

from galaxy_data import GalaxyError
from galaxy_data.common.filesystem import lock_directory, replace_atomically, write_atomically


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_files_are_replaced_in_the_given_order(tmp_path, monkeypatch):
    replaced_names, replace = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda path, target: replaced_names.append(replace(path, target).name))
    write_atomically({tmp_path / "b": "é", tmp_path / "a": b"\0"})
    assert replaced_names == ["b", "a"]
    assert read_files(tmp_path) == {"a": b"\0", "b": "é".encode()}


@pytest.mark.parametrize("names", [("a", "missing/b"), ("missing/b", "a")])
def test_a_failed_write_changes_no_file_and_leaves_no_temporary_file(tmp_path, names):
    (tmp_path / "a").write_text("old")
    with pytest.raises(FileNotFoundError):
        write_atomically({tmp_path / name: "new" for name in names})
    assert read_files(tmp_path) == {"a": b"old"}


def test_concurrent_writers_do_not_share_a_temporary_file(tmp_path):
    with replace_atomically(tmp_path / "a", concurrent=True) as outer_path:
        outer_path.write_text("outer")
        with replace_atomically(tmp_path / "a", concurrent=True) as inner_path:
            inner_path.write_text("inner")
        assert (tmp_path / "a").read_text() == "inner"
    assert read_files(tmp_path) == {"a": b"outer"}


def test_a_locked_directory_cannot_be_locked_again(tmp_path):
    with (
        lock_directory(tmp_path, "build"),
        pytest.raises(GalaxyError, match="another build is already writing"),
        lock_directory(tmp_path, "build"),
    ):
        pass
