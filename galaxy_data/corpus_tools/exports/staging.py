"""Stages an export, so that an interrupted one can be detected and removed by the next run."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.filesystem import lock_directory

INCOMPLETE_MARKER = "EXPORT-INCOMPLETE"
"""Present while entries move into an existing directory. It lists their names."""


@contextmanager
def stage_export(output_directory: Path) -> Iterator[Path]:
    """Yield an empty directory whose entries become those of `output_directory` on success."""
    if output_directory.is_file():
        raise GalaxyError(f"--out {output_directory} is a file")
    staging_directory = output_directory.parent / f".export-{output_directory.name}"
    if output_directory.exists() and not staging_directory.exists():
        # A rename cannot replace a mount point, or any directory on Windows, and the parent may be read-only.
        staging_directory = output_directory / ".export-partial"
    staging_directory.mkdir(parents=True, exist_ok=True)
    owns_lock = False
    try:
        with lock_directory(staging_directory, "export"):
            owns_lock, files_directory = True, staging_directory / "files"
            try:
                _prepare_output_directory(output_directory, staging_directory)
                _remove_path(files_directory)
                files_directory.mkdir()
                yield files_directory
                _publish_entries(files_directory, output_directory)
            finally:
                _remove_path(files_directory)
    finally:
        if owns_lock:  # Windows cannot remove a lock file that is open.
            shutil.rmtree(staging_directory, ignore_errors=True)


def _prepare_output_directory(directory: Path, staging_directory: Path) -> None:
    """Remove what an interrupted export moved into `directory`, and raise if it has other entries."""
    if not directory.exists():
        return
    marker = directory / INCOMPLETE_MARKER
    moved_names = marker.read_text(encoding="utf-8").splitlines() if marker.exists() else []
    # The root of an ext4 volume always has lost+found.
    entries = [
        path for path in directory.iterdir() if path not in (staging_directory, marker, directory / "lost+found")
    ]
    if any(path.name not in moved_names for path in entries):
        raise GalaxyError(f"--out {directory} is not empty; choose a new directory")
    for path in (*entries, marker):
        _remove_path(path)


def _publish_entries(files_directory: Path, directory: Path) -> None:
    """Rename `files_directory` to `directory` or, if that exists, move its entries there one by one."""
    if not directory.exists():
        files_directory.replace(directory)
        return
    # The train split moves last, so that a loader cannot find it in an incomplete export.
    names = sorted(
        (path.name for path in files_directory.iterdir()),
        key=lambda name: name in ("data", "data.zip", "train.jsonl"),
    )
    (directory / INCOMPLETE_MARKER).write_text("\n".join(names), encoding="utf-8")
    for name in names:
        shutil.move(files_directory / name, directory / name)
    (directory / INCOMPLETE_MARKER).unlink()


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
