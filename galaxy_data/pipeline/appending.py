"""`--append`: opens the corpus in `--out` as the base of a build, and skips the inputs that it already has."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.build import BuildConfig
from galaxy_data.config.catalog import CorpusName, load_catalog
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.input_checksums import RecordedInputs
from galaxy_data.corpus_format.manifest import SourceEntry, is_corpus_directory
from galaxy_data.corpus_format.overwrite import describe_copy
from galaxy_data.inputs.files import ARCHIVE_SUFFIX
from galaxy_data.pipeline.selection import SourceInput, SourceSelection
from galaxy_data.pipeline.stored_sources import Precedence, StoredSource, list_stored_sources
from galaxy_data.readers.base import load_reader


def open_base_corpus(directory: Path, kind: CorpusName, config: BuildConfig, has_exclude: bool) -> Corpus:
    """Open the corpus in `directory`, or raise GalaxyError if appending to it would lose data or cause a leak."""
    if not is_corpus_directory(directory):
        raise GalaxyError(f"--append: {directory} is not a corpus. Check --out, or build it without --append")
    corpus = Corpus.open(directory)
    manifest, prefix = corpus.manifest, f"--append: {directory}"
    if manifest.corpus != kind:
        raise GalaxyError(f"{prefix} was made by build-{manifest.corpus}")
    if copy_kind := describe_copy(manifest):
        raise GalaxyError(
            f"{prefix} is a {copy_kind} copy, and new rows would lack its predictions. "
            "Append to the original corpus, and make the copy again"
        )
    if config.redistributable and manifest.restricted_sources:
        raise GalaxyError(f"{prefix} has {manifest.restricted_sources[0]}, which --redistributable excludes")
    excluded_names = manifest.benchmarks.keys() - load_catalog().keys()
    if excluded_names and not (has_exclude or manifest.select_shards("excluded")):
        raise GalaxyError(
            f"{prefix} was built with --exclude in format 1, which does not record the test set. "
            "Give --exclude again, so that the new dialogs are checked against it"
        )
    return corpus


def add_base_corpus(selection: SourceSelection, base: Corpus, config: BuildConfig) -> SourceSelection:
    """Return `selection` with the sources of `base` first, and without the inputs that `base` already has."""
    entries = base.manifest.sources
    inputs = [_remove_recorded_files(item, entries.get(item.source.name)) for item in selection.inputs]
    base_sources = list_stored_sources(base, None, config)
    stored = [
        item
        for item in selection.stored
        if not is_recorded_in_base(base_sources, item.source.name, item.entry.inputs.values())
    ]
    return replace(selection, inputs=[item for item in inputs if item.files], stored=base_sources + stored)


def has_nothing_to_append(selection: SourceSelection) -> bool:
    is_only_base = all(item.precedence == Precedence.BASE for item in selection.stored)
    return is_only_base and not (selection.inputs or selection.excluded)


def is_recorded_in_base(stored: list[StoredSource], source_name: str, checksums: Collection[str]) -> bool:
    """Return whether the corpus that is appended to has read every input with one of `checksums`."""
    return any(
        item.precedence == Precedence.BASE
        and item.source.name == source_name
        and set(checksums) <= set(item.entry.inputs.values())
        for item in stored
    )


def _remove_recorded_files(item: SourceInput, entry: SourceEntry | None) -> SourceInput:
    """Remove the files of a user's logs that `entry` records. A catalog source's files depend on each other."""
    if entry is None or item.source.name in load_catalog():
        return item
    recorded = RecordedInputs(entry.inputs)
    new_files = {file for file in item.files if not recorded.contains_file(Path(file.path))}
    if all(file.relative_path in entry.unread_files and not file.is_explicit for file in new_files):
        new_files.clear()
    jobs = load_reader(item.source.reader).plan(
        [file for file in item.files if not ARCHIVE_SUFFIX.search(file.relative_path)]
    )
    required_files = new_files.union(*(job.auxiliary_files for job in jobs if job.file in new_files))
    return replace(item, files=[file for file in item.files if file in required_files])
