"""Locking a corpus's output directory, and replacing the corpus in it atomically."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.filesystem import lock_directory, write_atomically
from galaxy_data.corpus_format.card import render_dataset_card
from galaxy_data.corpus_format.manifest import MANIFEST_FILE, Manifest, ShardKind, is_corpus_directory

WORK_DIRECTORY_NAME, REPORT_FILE = ".galaxy-work", "report.html"
_PUBLISHING_MARKER = "publishing"
_SHARD_FILE_NAME = re.compile(r"[a-z]+-[0-9a-f]{12}-\d{5,}\.arrow")


@contextmanager
def lock_output_directory(output_directory: Path) -> Iterator[Path]:
    """Lock `output_directory`, delete unfinished task attempts and yield its work directory."""
    if output_directory.exists() and not output_directory.is_dir():
        raise GalaxyError(f"--out {output_directory} is a file")
    output_directory.mkdir(parents=True, exist_ok=True)
    visible_names = [entry.name for entry in output_directory.iterdir() if not entry.name.startswith(".")]
    work_directory = output_directory / WORK_DIRECTORY_NAME
    # A first build that was interrupted in `publish_corpus` leaves shards and the marker, but no manifest.
    if (
        visible_names
        and not is_corpus_directory(output_directory)
        and not (work_directory / _PUBLISHING_MARKER).exists()
    ):
        raise GalaxyError(
            f"--out {output_directory} holds {min(visible_names)} and is not a galaxy-data corpus; "
            "name another directory"
        )
    with lock_directory(output_directory, "build"):
        work_directory.mkdir(exist_ok=True)
        for attempt_directory in work_directory.glob("attempt-*"):
            shutil.rmtree(attempt_directory, ignore_errors=True)
        yield work_directory


def publish_corpus(output_directory: Path, manifest: Manifest, shard_files: list[Path]) -> None:
    """Move `shard_files` to their manifest paths, replace the card and manifest, then delete stale shards."""
    (output_directory / WORK_DIRECTORY_NAME / _PUBLISHING_MARKER).mkdir(exist_ok=True)
    for shard, file in zip(manifest.shards, shard_files, strict=True):
        target_path = output_directory / shard.path
        target_path.parent.mkdir(exist_ok=True)
        if file.exists() or not target_path.exists():  # An interrupted run may have moved it.
            file.replace(target_path)
    _replace_manifest(output_directory, manifest)
    (output_directory / REPORT_FILE).unlink(missing_ok=True)
    current_paths = {output_directory / shard.path for shard in manifest.shards}
    for kind in get_args(ShardKind):
        for path in (output_directory / kind).glob("*.arrow"):
            if path not in current_paths and _SHARD_FILE_NAME.fullmatch(path.name):
                path.unlink()


def _replace_manifest(output_directory: Path, manifest: Manifest) -> None:
    """Replace the card and then the manifest. If interrupted between the two, restore the old card."""
    card_path, manifest_path = output_directory / "README.md", output_directory / MANIFEST_FILE
    old_files = {path: path.read_bytes() for path in (card_path, manifest_path) if path.exists()}
    try:
        write_atomically(
            {card_path: render_dataset_card(manifest), manifest_path: manifest.model_dump_json(indent=1)}
        )
    except BaseException:
        if len(old_files) == 2 and [path for path in old_files if path.read_bytes() != old_files[path]] == [
            card_path
        ]:
            write_atomically({card_path: old_files[card_path]})
        raise
