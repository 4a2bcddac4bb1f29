"""Recursive discovery of a source's input files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.manifest import is_corpus_directory

ARCHIVE_SUFFIX = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)


@dataclass(frozen=True)
class InputFile:
    path: str
    """The path on disk. An archive member is in the work directory."""
    display_path: str
    """The absolute path shown in messages, in which archives appear as directories."""
    relative_path: str
    """`display_path`, relative to the source's root."""
    size: int
    timestamps: tuple[int, int] = (0, 0)
    """`st_mtime_ns` and `st_ctime_ns`. They are part of cache keys, so a modified file is read again."""
    is_explicit: bool = False
    """Whether the user passed this file's path, rather than a parent directory."""

    @cached_property
    def parts(self) -> list[str]:
        return strip_compression_suffix(self.display_path).split("/")

    @property
    def name(self) -> str:
        """The file's name, without a compression suffix."""
        return self.parts[-1]

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    @property
    def directory(self) -> str:
        return self.display_path.rpartition("/")[0]

    @property
    def compression(self) -> str | None:
        if self.display_path.lower().endswith(".tgz"):
            return "gz"
        suffix = _COMPRESSION_SUFFIX.search(self.display_path)
        return suffix[1].lower() if suffix else None


def strip_compression_suffix(path: str) -> str:
    return _COMPRESSION_SUFFIX.sub("", path)


def matches_file_pattern(path: str, pattern: str) -> bool:
    """Return whether `pattern` matches the last components of `path`, ignoring case and compression suffix."""
    tail = "/".join(strip_compression_suffix(path).rsplit("/", 4)[-4:])
    return re.search(f"(?i)(^|/)({pattern})$", tail) is not None


def is_ignored_name(name: str) -> bool:
    """Return whether `name` is a hidden file, macOS archive metadata or an Office lock file."""
    return name == "__MACOSX" or (name.startswith((".", "~$")) and name not in (".", ".."))


def is_nonempty_path(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and any(path.iterdir()))


def find_files(root: Path, pattern: str) -> list[InputFile]:
    """Return the archives and the files matching `pattern` under `root`, sorted by relative path.

    If `root` is a file, it is returned whatever its name.
    """
    root = Path(os.path.abspath(root.expanduser()))
    if root.is_file():
        return [replace(_stat_input_file(str(root), root.name), is_explicit=True)]
    if not root.is_dir():
        raise GalaxyError(f"{root}: no such file or directory")
    files = (
        _stat_input_file(path, relative_path)
        for path, relative_path in _walk_files(str(root), "", set())
        if ARCHIVE_SUFFIX.search(relative_path) or matches_file_pattern(path.replace(os.sep, "/"), pattern)
    )
    return sorted(files, key=lambda file: file.relative_path)


def list_unmatched_paths(root: Path, files: Iterable[InputFile]) -> list[str]:
    """Return the relative paths of the files under `root` that are not among `files`."""
    root, relative_paths = root.expanduser(), {file.relative_path for file in files}
    return (
        [
            relative_path
            for _, relative_path in _walk_files(str(root), "", set())
            if relative_path not in relative_paths
        ]
        if root.is_dir()
        else []
    )


def _walk_files(
    directory: str, path_prefix: str, visited_inodes: set[tuple[int, int]]
) -> Iterator[tuple[str, str]]:
    """Yield the path and relative path of each file, skipping ignored names and built corpora."""
    stat_result = os.stat(directory)
    if (stat_result.st_dev, stat_result.st_ino) in visited_inodes:  # Symbolic links may form a cycle.
        return
    visited_inodes.add((stat_result.st_dev, stat_result.st_ino))
    entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    if any(entry.name == "manifest.json" for entry in entries) and is_corpus_directory(Path(directory)):
        return
    for entry in entries:
        if is_ignored_name(entry.name):
            continue
        if entry.is_dir():
            yield from _walk_files(entry.path, f"{path_prefix}{entry.name}/", visited_inodes)
        else:
            yield entry.path, path_prefix + entry.name


def _stat_input_file(path: str, relative_path: str) -> InputFile:
    stat_result = os.stat(path)
    display_path = path.replace(os.sep, "/")
    return InputFile(
        path, display_path, relative_path, stat_result.st_size, (stat_result.st_mtime_ns, stat_result.st_ctime_ns)
    )
