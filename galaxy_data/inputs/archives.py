"""Extraction of selected members from zip and tar archives, including nested archives."""

import filecmp
import shutil
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.build import MIB, InputLimits
from galaxy_data.inputs.files import ARCHIVE_SUFFIX, InputFile, is_ignored_name, matches_file_pattern
from galaxy_data.inputs.streams import ExpansionGuard, open_stream


@dataclass
class ExtractedArchive:
    members: list[InputFile] = field(default_factory=list)
    """Each `path` is relative to the output directory of `extract_archive`."""
    checksums: dict[str, str] = field(default_factory=dict)
    unmatched_paths: list[str] = field(default_factory=list)
    """The members that do not match the pattern."""


def extract_archive(
    output_directory: Path, archive: InputFile, pattern: str, limits: InputLimits
) -> ExtractedArchive:
    """Extract the members of `archive` that match `pattern` into `output_directory`.

    The extracted files are named by sequence number, so a member's name cannot cause path traversal.
    """
    result = ExtractedArchive()
    guard = ExpansionGuard(archive.size, limits)
    file_numbers = count()
    pending = [(archive, 1)]
    while pending:
        current_archive, depth = pending.pop()
        if depth > limits.archive_depth:
            raise GalaxyError(
                f"{current_archive.display_path}: archives are nested more than {limits.archive_depth} deep "
                "(limits.archive_depth)"
            )
        open_archive = _open_zip if current_archive.display_path.lower().endswith(".zip") else _open_tar
        with open_archive(current_archive, limits, result.checksums) as entries:
            for name, size, open_member in entries:
                name = name.replace("\\", "/").removeprefix("./")
                display_path, relative_path = (
                    f"{current_archive.display_path}/{name}",
                    f"{current_archive.relative_path}/{name}",
                )
                is_archive = ARCHIVE_SUFFIX.search(name)
                if any(map(is_ignored_name, name.split("/"))):
                    continue
                if not (is_archive or matches_file_pattern(display_path, pattern)):
                    result.unmatched_paths.append(relative_path)
                    continue
                guard.consume(size)
                target_path = output_directory / str(next(file_numbers))
                with open_member() as member, target_path.open("wb") as target_file:
                    shutil.copyfileobj(member, target_file, MIB)
                if is_archive:
                    pending.append((InputFile(str(target_path), display_path, relative_path, size), depth + 1))
                else:
                    result.members.append(InputFile(target_path.name, display_path, relative_path, size))
    return result


def select_archives(files: Iterable[InputFile]) -> list[InputFile]:
    """Return the `files` that must be passed to `extract_archive`."""
    return [file for file in files if ARCHIVE_SUFFIX.search(file.relative_path)]


def merge_extracted_files(
    files: Iterable[InputFile], extracted_archives: Iterable[tuple[Path, ExtractedArchive]]
) -> list[InputFile]:
    """Return `files` with the archives replaced by their members, sorted by relative path.

    `extracted_archives` pairs each output directory of `extract_archive` with its result. Users often keep an
    archive beside its extracted contents, so a member with the name and bytes of a plain file is omitted.
    """
    input_files = [file for file in files if not ARCHIVE_SUFFIX.search(file.relative_path)]
    plain_paths = defaultdict(list)
    for file in input_files:
        plain_paths[file.name, file.size].append(file.path)
    for directory, archive in extracted_archives:
        for member in archive.members:
            member_path = str(directory / member.path)
            candidate_paths = plain_paths[member.name, member.size]
            if not any(filecmp.cmp(member_path, path, shallow=False) for path in candidate_paths):
                input_files.append(replace(member, path=member_path))
    return sorted(input_files, key=lambda file: file.relative_path)


_ArchiveEntries = Iterator[tuple[str, int, Callable[[], Any]]]
"""The name, uncompressed size and opener function of each regular file in an archive."""


@contextmanager
def _open_zip(file: InputFile, limits: InputLimits, checksums: dict[str, str]) -> Iterator[_ArchiveEntries]:
    with open_stream(file, limits, checksums), zipfile.ZipFile(file.path) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
        try:
            yield ((entry.filename, entry.file_size, partial(archive.open, entry)) for entry in files)
        except RuntimeError as error:  # A password, or a compression method that Python lacks.
            raise GalaxyError(f"{error}; extract the archive and pass its directory instead") from None


@contextmanager
def _open_tar(file: InputFile, limits: InputLimits, checksums: dict[str, str]) -> Iterator[_ArchiveEntries]:
    with open_stream(file, limits, checksums) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        yield (
            (entry.name, entry.size, partial(archive.extractfile, entry)) for entry in archive if entry.isfile()
        )
        # tarfile treats truncation between two members as EOF. A complete archive ends in two zero blocks.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("the end-of-archive marker is missing")


def extract_in_process(
    files: list[InputFile], pattern: str, limits: InputLimits, work_directory: Path
) -> tuple[list[InputFile], list[str]]:
    """Extract the archives among `files`. Return all input files, and the members that do not match `pattern`."""
    archives = []
    for index, file in enumerate(select_archives(files)):
        (directory := work_directory / f"archive-{index}").mkdir()
        archives.append((directory, extract_archive(directory, file, pattern, limits)))
    unmatched_paths = [path for _, archive in archives for path in archive.unmatched_paths]
    return merge_extracted_files(files, archives), unmatched_paths
