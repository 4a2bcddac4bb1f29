"""A source's `inputs` in the manifest. A key is a file's path, followed by `#bytes=FIRST-LAST` if it is large."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from galaxy_data.common.hashing import compute_file_checksum

_BYTE_RANGE = re.compile(r"#bytes=(\d+)-(\d+)$")


def group_checksums(inputs: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Map each file's relative path to its checksums by key suffix, which is empty for a whole file."""
    files: dict[str, dict[str, str]] = {}
    for key, checksum in inputs.items():
        relative_path = _BYTE_RANGE.sub("", key)
        files.setdefault(relative_path, {})[key.removeprefix(relative_path)] = checksum
    return files


def merge_inputs(earlier: Mapping[str, str], later: Mapping[str, str]) -> dict[str, str]:
    """Return the union. If a path has another content in `later`, the earlier file becomes `<path>~<hash>`."""
    merged, later_files = dict(later), group_checksums(later)
    for relative_path, checksums in group_checksums(earlier).items():
        is_superseded = later_files.get(relative_path, checksums) != checksums
        unique_path = f"{relative_path}~{min(checksums.values())[:8]}" if is_superseded else relative_path
        merged |= {unique_path + suffix: checksum for suffix, checksum in checksums.items()}
    return dict(sorted(merged.items()))


class RecordedInputs:
    """Recognizes the files in `inputs` by their content, whatever their names."""

    def __init__(self, inputs: Mapping[str, str]) -> None:
        self._checksums = set(inputs.values())
        self._ranges_by_size: dict[int, list[list[tuple[int, int, str]]]] = {}
        for checksums in group_checksums(inputs).values():
            ranges = sorted(
                (int(match[1]), int(match[2]) + 1, checksum)
                for suffix, checksum in checksums.items()
                if (match := _BYTE_RANGE.match(suffix))
            )
            if ranges:
                self._ranges_by_size.setdefault(ranges[-1][1], []).append(ranges)

    def contains_file(self, path: Path) -> bool:
        with path.open("rb") as file:
            for ranges in self._ranges_by_size.get(path.stat().st_size, ()):
                file.seek(0)
                if all(
                    hashlib.sha256(file.read(stop - start)).hexdigest() == checksum
                    for start, stop, checksum in ranges
                ):
                    return True
        return compute_file_checksum(path) in self._checksums


def hash_input_location(root: Path, corpus_directory: Path) -> str:
    """Identify `root` without disclosing its path. Moving it together with the corpus keeps the value."""
    root, corpus_directory = root.resolve(), corpus_directory.resolve()
    path = os.path.relpath(root, corpus_directory) if root.anchor == corpus_directory.anchor else root
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
