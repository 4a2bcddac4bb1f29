"""Downloads complete sources. Files are staged in `<name>.incomplete`, which is renamed once all are verified."""

import json
import logging
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import requests

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.filesystem import lock_directory, replace_atomically, write_atomically
from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.common.terminal import create_download_progress, create_progress
from galaxy_data.config.build import BuildConfig
from galaxy_data.config.catalog import DownloadSpec, SourceSpec
from galaxy_data.executors.local import execute_in_process
from galaxy_data.executors.runner import TaskRunner
from galaxy_data.inputs.download import RateLimitError, create_session, download_file, has_checksum
from galaxy_data.inputs.files import is_nonempty_path
from galaxy_data.pipeline.ingestion import ingest_sources
from galaxy_data.pipeline.selection import create_source_input

logger = logging.getLogger(__name__)

CHECKSUMS_FILE = ".checksums.json"
"""Records the checksums of the downloaded files that match no checksum in the catalog."""


def download_missing_sources(sources: list[SourceSpec], raw_directory: Path, quiet: bool) -> dict[str, str]:
    """Download each source that `raw_directory` lacks. Return the error message of each failed source, by name."""
    pending = [
        (source, source.download)
        for source in sources
        if source.download and not is_nonempty_path(raw_directory / source.name)
    ]
    if not pending:
        return {}
    megabytes = f"{sum(spec.megabytes for _, spec in pending):,.0f}"
    logger.info("Downloading about %s MB to %s", megabytes, raw_directory, extra={"pending_downloads": pending})
    raw_directory.mkdir(parents=True, exist_ok=True)
    failures = {}
    with (
        lock_directory(raw_directory, "download"),
        create_session() as session,
        create_download_progress(not quiet) as progress,
    ):
        for source, spec in pending:
            task_id = progress.add_task(source.name, total=spec.megabytes * 1e6)
            try:
                _SourceDownloader(
                    source, spec, raw_directory, session, partial(progress.advance, task_id)
                ).download()
                progress.update(task_id, total=progress.tasks[task_id].completed)
            except GalaxyError as error:
                failures[source.name] = f"{source.name}: {error}"
    return failures


@dataclass(frozen=True)
class _SourceDownloader:
    source: SourceSpec
    spec: DownloadSpec
    raw_directory: Path
    session: requests.Session
    on_bytes: Callable[[int], object]

    @property
    def source_directory(self) -> Path:
        return self.raw_directory / self.source.name

    @property
    def staging_directory(self) -> Path:
        return self.raw_directory / f"{self.source.name}.incomplete"

    def download(self) -> None:
        """Download and verify all files of the source, then move them to `source_directory`."""
        custom_mirror = os.environ.get("GALAXY_DATA_MIRROR")
        mirrors = [f"{custom_mirror.rstrip('/')}/{self.source.name}/"] if custom_mirror else self.spec.mirrors
        is_staged = all((self.staging_directory / path).exists() for path in self.spec.files)
        if self.spec.archive and not custom_mirror and not is_staged:
            self._download_archive(self.spec.archive)
        unverified_paths = []
        for path in self.spec.files:
            if not self._download_file(path, [mirror + path for mirror in mirrors]):
                unverified_paths.append(path)
        if unverified_paths:
            self._verify_dialog_count()
            checksums = {
                path: f"sha256:{compute_file_checksum(self.staging_directory / path)}" for path in unverified_paths
            }
            write_atomically({self.staging_directory / CHECKSUMS_FILE: json.dumps(checksums, indent=1)})
        self.staging_directory.replace(self.source_directory)

    def _download_file(self, path: str, urls: list[str]) -> bool:
        """Download `path` unless it is already staged. Return whether it matches a checksum in the catalog."""
        destination, checksums = self.staging_directory / path, self.spec.get_checksums(path)
        # The publisher regenerates the files of a source with `min_dialogs`, so a mismatch is not an error.
        allow_mismatch = self.spec.min_dialogs is not None
        if not (destination.exists() and (allow_mismatch or has_checksum(destination, checksums))):
            try:
                download_file(self.session, urls, destination, checksums, self.on_bytes, allow_mismatch)
            except RateLimitError:
                raise
            except GalaxyError as error:
                raise GalaxyError(
                    f"{error}. Get {self.spec.mirrors[0]}{path} (see {self.source.homepage}), "
                    f"save it as {destination}, and run the command again. "
                    "To use another version without checksum verification, "
                    f"put all of the source's files in {self.source_directory}"
                ) from None
        return bool(checksums) and (not allow_mismatch or has_checksum(destination, checksums))

    def _download_archive(self, url: str) -> None:
        """Stage the source's files from the ZIP at `url`. `_download_file` replaces any missing or corrupt one."""
        archive_path = self.staging_directory / ".archive.zip"
        try:
            download_file(self.session, [url], archive_path, (), self.on_bytes)
        except RateLimitError:
            raise
        except GalaxyError:
            for partial_path in self.staging_directory.glob("..archive.zip.*.partial"):
                partial_path.unlink()
            return
        with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(archive_path) as archive:
            for member in archive.namelist():
                if (path := member.partition("/")[2]) in self.spec.files:
                    destination = self.staging_directory / path
                    destination.parent.mkdir(parents=True, exist_ok=True)
                    with (
                        archive.open(member) as content,
                        replace_atomically(destination) as temporary_path,
                        temporary_path.open("wb") as file,
                    ):
                        shutil.copyfileobj(content, file)
        archive_path.unlink()

    def _verify_dialog_count(self) -> None:
        """Check the staged dialog count against the catalog. On a mismatch, move the files to `<name>.refused`."""
        try:
            dialog_count = _count_dialogs(self.source, self.staging_directory)
            if self.spec.min_dialogs is not None and dialog_count < self.spec.min_dialogs:
                raise GalaxyError(f"it has {dialog_count:,} dialogs, fewer than {self.spec.min_dialogs:,}")
            if self.spec.min_dialogs is None and dialog_count != self.spec.dialogs:
                raise GalaxyError(f"it has {dialog_count:,} dialogs, not {self.spec.dialogs:,}")
        except GalaxyError as error:
            refused_directory = self.raw_directory / f"{self.source.name}.refused"
            shutil.rmtree(refused_directory, ignore_errors=True)
            self.staging_directory.rename(refused_directory)
            raise GalaxyError(
                f"the download is not the expected release ({error}); it is now in {refused_directory}. "
                f"Get the release from {self.source.homepage} and put it in {self.source_directory}"
            ) from None


def _count_dialogs(source: SourceSpec, directory: Path) -> int:
    config = BuildConfig()
    source_input = create_source_input(source, directory, config, skip_filters=True)
    with tempfile.TemporaryDirectory(dir=directory.parent) as work_directory:
        runner = TaskRunner(Path(work_directory), execute_in_process, create_progress(False))
        (ingested_source,) = ingest_sources(runner, [source_input], config.get_read_config())
    return ingested_source.dialog_count
