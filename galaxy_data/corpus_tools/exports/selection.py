"""Restricts a corpus to the sources and splits that an export writes."""

from collections import Counter
from collections.abc import Collection, Iterable

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.choices import parse_name
from galaxy_data.corpus_format.manifest import Manifest, SourceEntry

type Names = str | Iterable[str] | None
"""One name or several. None, or no name, selects all."""


def restrict_manifest(manifest: Manifest, sources: Names = None, splits: Names = None) -> Manifest:
    """Return `manifest` with only the data shards of `sources` and `splits`, and with their dialog counts.

    Raises:
        GalaxyError: A name does not exist, or the selection has no dialog.
    """
    source_names = _parse_names("source", sources, manifest.sources)
    split_names = _parse_names("split", splits, manifest.splits)
    shards = [shard for shard in manifest.select_shards("data", *split_names) if shard.source in source_names]
    if not shards:
        raise GalaxyError(
            f"the corpus has no dialog of --source {', '.join(source_names)} in --split {', '.join(split_names)}"
        )
    entries = {name: _restrict_source(manifest.sources[name], split_names) for name in source_names}
    dialog_counts = sum((Counter(entry.splits) for entry in entries.values()), Counter[str]())
    return manifest.model_copy(
        update={
            "shards": shards,
            "sources": {name: entry for name, entry in entries.items() if entry.dialogs.written},
            "splits": {split: dialog_counts[split] for split in split_names if dialog_counts[split]},
        }
    )


def _parse_names(parameter: str, values: Names, valid_names: Collection[str]) -> list[str]:
    """Return the `valid_names` that `values` selects, in their stored order."""
    values = [values] if isinstance(values, str) else values or ()
    names = {parse_name(parameter, value, valid_names) for value in values}
    if None in names:
        raise GalaxyError(f"--{parameter} is empty; the corpus has {', '.join(valid_names)}")
    return [name for name in valid_names if not names or name in names]


def _restrict_source(source: SourceEntry, splits: list[str]) -> SourceEntry:
    dialog_counts = {split: count for split, count in source.splits.items() if split in splits}
    return source.model_copy(
        update={
            "splits": dialog_counts,
            "dialogs": source.dialogs.model_copy(update={"written": sum(dialog_counts.values())}),
            "annotation_shares": {
                split: shares for split, shares in source.annotation_shares.items() if split in splits
            },
        }
    )
