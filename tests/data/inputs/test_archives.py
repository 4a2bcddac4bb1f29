"""Archive extraction."""

import gzip
from pathlib import Path

import pytest
from helpers import chats, dialog, tarred, write_files, zipped

from galaxy_data import GalaxyError
from galaxy_data.config.build import InputLimits
from galaxy_data.inputs.archives import extract_archive, merge_extracted_files, select_archives
from galaxy_data.inputs.files import find_files

VALID_LINES = chats(map(dialog, range(300)))
TWO_FILES = {"a.jsonl": VALID_LINES.ljust(512 * 400, "\n"), "b.jsonl": chats([dialog("b")])}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zip", zipped(TWO_FILES)[:-30]),
        ("a.tar.gz", tarred(TWO_FILES)[:-30]),
        ("a.tar", tarred(TWO_FILES, "w")[: 512 * 401]),
        ("a.jsonl.gz", gzip.compress(VALID_LINES.encode())[:-4]),
        ("a.jsonl.zst", b""),
        ("a.zip", b"<html>Not found</html>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_truncated_archive_fails_the_build(build, name, content):
    with pytest.raises(GalaxyError, match=f"{name}: the file is truncated or damaged"):
        build("mine", {name: content})


@pytest.mark.parametrize(("name", "create_archive"), [("a.zip", zipped), ("a.tgz", tarred)])
def test_member_names_cannot_cause_path_traversal(build, tmp_path, name, create_archive):
    members = {"../../../escaped.jsonl": chats([dialog(1)]), f"{tmp_path}/absolute.jsonl": chats([dialog(2)])}
    assert len(build("mine", {name: create_archive(members)}).rows) == 2
    assert not list(tmp_path.rglob("*.jsonl"))


def test_an_archive_beside_its_contents_is_read_once(build):
    assert build("mine", {"a.jsonl": VALID_LINES, "a.zip": zipped({"a.jsonl": VALID_LINES})}).counts.read == 1200


def test_archives_are_replaced_by_the_members_that_differ_from_the_plain_files(tmp_path):
    members = {"b.txt": "same", "c.txt": "old", "ignored.png": "", "inner.zip": zipped({"d.txt": "nested"})}
    root = write_files(tmp_path / "input", {"a.zip": zipped(members), "b.txt": "same", "c.txt": "new"})
    pattern = r".*\.txt"
    files = find_files(root, pattern)
    (archive,) = select_archives(files)
    merged = merge_extracted_files(files, [(tmp_path, extract_archive(tmp_path, archive, pattern, InputLimits()))])
    assert [(file.relative_path, Path(file.path).read_text()) for file in merged] == [
        ("a.zip/c.txt", "old"),
        ("a.zip/inner.zip/d.txt", "nested"),
        ("b.txt", "same"),
        ("c.txt", "new"),
    ]
