"""The manifest entries of sources that have rows from a stored corpus."""

from collections import Counter

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.input_checksums import merge_inputs
from galaxy_data.corpus_format.manifest import SPLITS, DialogCounts, SourceEntry, UtteranceCounts
from galaxy_data.pipeline.stages.write import WriteResult


def count_split_rows(results: list[WriteResult]) -> dict[str, int]:
    """Count the rows written for each split that has any."""
    counts: Counter[str | None] = Counter()
    for shard in (shard for result in results for shard in result.shards if shard.kind == "data"):
        counts[shard.split] += shard.rows
    return {split: counts[split] for split in SPLITS if counts[split]}


def update_stored_entry(entry: SourceEntry, results: list[WriteResult]) -> SourceEntry:
    """Return `entry` after its shards were copied with `results`, which may have dropped rows."""
    splits = count_split_rows(results)
    dropped_counts = _add_counts(*(result.dropped_counts for result in results))
    utterances = UtteranceCounts(
        read=entry.utterances.read,
        kept=entry.utterances.kept - sum(dropped_counts.values()),
        written=sum(result.written_turn_count for result in results),
        dropped=_add_counts(entry.utterances.dropped, dropped_counts),
    )
    dialogs = DialogCounts(read=entry.dialogs.read, written=sum(splits.values()))
    return entry.model_copy(update={"splits": splits, "dialogs": dialogs, "utterances": utterances})


def merge_entries(name: str, earlier: SourceEntry, later: SourceEntry) -> SourceEntry:
    """Add up two entries of the source `name`, except for `annotation_shares`. The terms are the earlier's."""
    first, second = earlier.utterances, later.utterances
    splits = _add_counts(earlier.splits, later.splits)
    changes = {
        "dialogs": DialogCounts(read=earlier.dialogs.read + later.dialogs.read, written=sum(splits.values())),
        "utterances": UtteranceCounts(
            read=first.read + second.read,
            kept=first.kept + second.kept,
            written=first.written + second.written,
            dropped=_add_counts(first.dropped, second.dropped),
        ),
        "splits": {split: splits[split] for split in SPLITS if split in splits},
        "act_coverage": _merge_act_coverage(name, earlier.act_coverage, later.act_coverage),
        "inputs": merge_inputs(earlier.inputs, later.inputs),
        "input_location": earlier.input_location if earlier.input_location == later.input_location else None,
        "unread_files": sorted({*earlier.unread_files, *later.unread_files}),
        "masked": _add_counts(earlier.masked, later.masked),
    }
    return earlier.model_copy(update=changes)


def _merge_act_coverage(
    name: str, earlier: dict[str, list[str]] | None, later: dict[str, list[str]] | None
) -> dict[str, list[str]] | None:
    """One coverage must hold for all rows of a source. A speaker with an empty one has no labeled turn."""
    if earlier == later:
        return earlier
    if earlier and later and all(acts == later[key] or not (acts and later[key]) for key, acts in earlier.items()):
        return {speaker: acts or later[speaker] for speaker, acts in earlier.items()}
    raise GalaxyError(
        f"{name}: the act map of the added dialogs covers other acts than that of the stored ones. "
        "Use the same --act-map, or another source name"
    )


def _add_counts(*counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, counts), Counter[str]()).items()))
