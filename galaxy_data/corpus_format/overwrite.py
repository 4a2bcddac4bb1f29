"""The check that a new corpus replaces an existing one only if it covers all of its inputs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NoReturn

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import HashArray, to_numpy
from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.input_checksums import group_checksums
from galaxy_data.corpus_format.manifest import Manifest, is_corpus_directory

_MAX_LISTED_NAMES = 5
_MIN_RETAINED_SHARE = 0.5
"""A file that is changed in place was replaced, not edited, if a smaller share of the utterances remains."""
_MIN_COMPARED_DIALOGS = 10
"""In a smaller source, an ordinary edit can change most utterances."""


@dataclass(frozen=True)
class OverwriteGuard:
    """Each check raises GalaxyError if writing to `directory` would lose data, unless `overwrite` is set."""

    directory: Path
    overwrite: bool

    def check_corpus_type(self, corpus: str, is_synthetic: bool, copy_kind: str = "") -> None:
        if old_manifest := self._read_manifest():
            old_description = _describe_corpus(
                old_manifest.corpus, old_manifest.is_synthetic, describe_copy(old_manifest)
            )
            if old_description != (new_description := _describe_corpus(corpus, is_synthetic, copy_kind)):
                self._raise_overwrite_error(f"{old_description}, and the new one is {new_description}")

    def check_sources(self, names: Collection[str]) -> None:
        if (old_manifest := self._read_manifest()) and (missing_names := old_manifest.sources.keys() - names):
            self._raise_overwrite_error(
                f"a corpus with sources that the new one lacks: {_format_names(missing_names)}", can_append=True
            )

    def check_file_names(self, file_names: Mapping[str, Collection[str]]) -> None:
        """Check each source's relative input paths, before any file is read.

        A new path may be a renamed file or an archive of old files, so its source is left to `check_manifest`.
        """
        self.check_sources(file_names)
        old_manifest = self._read_manifest()
        for source, entry in old_manifest.sources.items() if old_manifest else ():
            old_names, new_names = set(group_checksums(entry.inputs)), set(file_names[source])
            if new_names <= old_names:
                # The path of an archive member starts with the path of its archive.
                self._check_none_missing(
                    source,
                    [
                        name
                        for name in old_names - new_names
                        if new_names.isdisjoint(map(str, PurePosixPath(name).parents))
                    ],
                )

    def check_manifest(self, new_manifest: Manifest, shard_files: list[Path] | None = None) -> None:
        """Require each old input file in `new_manifest`, with the same content or as an edit.

        With `shard_files`, as passed to `publish_corpus`, a changed file is also judged by the
        utterances that remain; without them, only by its location.
        """
        self.check_corpus_type(new_manifest.corpus, new_manifest.is_synthetic, describe_copy(new_manifest))
        self.check_sources(new_manifest.sources)
        if not (old_manifest := self._read_manifest()):
            return
        for source, old_entry in old_manifest.sources.items():
            new_entry = new_manifest.sources[source]
            old_files, new_checksums = group_checksums(old_entry.inputs), set(new_entry.inputs.values())
            # An archive is represented by its members.
            archives = {str(parent) for name in old_files for parent in PurePosixPath(name).parents}
            changed_names = {
                name for name in old_files.keys() - archives if not set(old_files[name].values()) <= new_checksums
            }
            self._check_none_missing(source, changed_names - group_checksums(new_entry.inputs).keys())
            if not changed_names:
                continue
            is_in_place = (
                old_entry.input_location is not None and old_entry.input_location == new_entry.input_location
            )
            is_edit = is_in_place
            if shard_files is not None and not (is_in_place and old_entry.dialogs.written < _MIN_COMPARED_DIALOGS):
                new_files = [
                    file if file.exists() else self.directory / shard.path  # An interrupted run may have moved it.
                    for shard, file in zip(new_manifest.shards, shard_files, strict=True)
                    if (shard.kind, shard.source) == ("signatures", source)
                ]
                retained_share = self._compute_retained_share(old_manifest, source, new_files)
                is_edit = retained_share >= (_MIN_RETAINED_SHARE if is_in_place else 1)
            if not is_edit:
                self._raise_overwrite_error(
                    f"a corpus with dialogs of {source} that the new one lacks, "
                    f"from another {_format_names(changed_names)}",
                    can_append=True,
                )

    def _compute_retained_share(self, old_manifest: Manifest, source: str, new_files: list[Path]) -> float:
        """Return the share of the distinct utterances of `source` that are in the signature shards `new_files`."""
        old_shards = old_manifest.select_shards("signatures", source=source)
        try:
            old_signatures = _collect_signatures(map(Corpus(self.directory, old_manifest).read_shard, old_shards))
        except GalaxyError as error:
            self._raise_overwrite_error(f"a corpus that cannot be read ({error})")
        new_signatures = _collect_signatures(
            batch for path in new_files for batch in pa.ipc.open_stream(pa.memory_map(str(path)))
        )
        return float(np.isin(old_signatures, new_signatures).mean()) if len(old_signatures) else 1.0

    def _read_manifest(self) -> Manifest | None:
        if self.overwrite or not is_corpus_directory(self.directory):
            return None
        try:
            return Manifest.read(self.directory)
        except GalaxyError as error:
            self._raise_overwrite_error(f"a corpus whose manifest cannot be read ({error})")

    def _check_none_missing(self, source: str, missing_names: Collection[str]) -> None:
        if missing_names:
            self._raise_overwrite_error(
                f"a corpus with input files of {source} that the new one lacks: {_format_names(missing_names)}",
                can_append=True,
            )

    def _raise_overwrite_error(self, contents: str, can_append: bool = False) -> NoReturn:
        advice = "Add to it with a build's --append, name" if can_append else "Name"
        raise GalaxyError(
            f"--out {self.directory} holds {contents}. {advice} another directory, or replace it with --overwrite"
        )


def describe_copy(manifest: Manifest) -> str:
    """Return "labeled", "tagged", both, or the empty string for a corpus without a model's predictions."""
    return " and ".join(["labeled"] * bool(manifest.predicted_by) + ["tagged"] * bool(manifest.tagged_by))


def _describe_corpus(corpus: str, is_synthetic: bool, copy_kind: str) -> str:
    return f"a {copy_kind and f'{copy_kind} copy of a '}{'made-up' if is_synthetic else 'real'} {corpus} corpus"


def _collect_signatures(batches: Iterable[pa.RecordBatch]) -> HashArray:
    arrays = [to_numpy(batch["utterances"].flatten()) for batch in batches]
    return np.unique(np.concatenate([np.empty(0, np.uint64), *arrays]))


def _format_names(names: Collection[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(sorted(names)[:_MAX_LISTED_NAMES]) + (
        f" and {omitted_count:,} more" if omitted_count > 0 else ""
    )
