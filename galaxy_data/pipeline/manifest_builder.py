"""Aggregates the task results of a build into its manifest."""

from collections import Counter
from functools import partial, reduce
from pathlib import Path
from typing import Any

from galaxy_data.cleaning.pii.names import mask_speaker
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.terminal import format_counts
from galaxy_data.config.build import BuildConfig
from galaxy_data.config.catalog import CorpusName
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS
from galaxy_data.corpus_format.annotation_counts import compute_annotation_shares
from galaxy_data.corpus_format.manifest import (
    FORMAT_VERSION,
    SPLITS,
    BenchmarkEntry,
    DialogCounts,
    Manifest,
    SourceEntry,
    UtteranceCounts,
)
from galaxy_data.corpus_format.writer import WrittenShard, assign_shard_paths
from galaxy_data.pipeline.benchmark_entries import merge_benchmark_entries
from galaxy_data.pipeline.ingestion import IngestedSource
from galaxy_data.pipeline.orchestration import BuiltSource
from galaxy_data.pipeline.selection import SourceSelection
from galaxy_data.pipeline.source_entries import count_split_rows, merge_entries, update_stored_entry
from galaxy_data.pipeline.stages.write import WriteResult
from galaxy_data.pipeline.stored_sources import StoredSource


def build_manifest(
    corpus: CorpusName,
    selection: SourceSelection,
    built_sources: list[BuiltSource],
    benchmark_entries: dict[str, BenchmarkEntry],
    excluded_shards: list[tuple[str, Path, WrittenShard]],
    input_locations: dict[str, str],
    config: BuildConfig,
) -> tuple[Manifest, list[Path]]:
    """Return the manifest, and the path in the work directory of each of its shards."""
    written_shards = [
        (built.name, task.directory, shard)
        for built in built_sources
        for task in built.write_results
        for shard in task.result.shards
    ] + excluded_shards
    fingerprint, shards = assign_shard_paths([(source_name, shard) for source_name, _, shard in written_shards])
    sources = {
        name: _merge_source_parts(
            [built for built in built_sources if built.name == name], input_locations.get(name)
        )
        for name in dict.fromkeys(built.name for built in built_sources)
    }
    row_counts = {split: sum(entry.splits.get(split, 0) for entry in sources.values()) for split in SPLITS}
    if not any(row_counts.values()):
        dropped_counts = sum((Counter(entry.utterances.dropped) for entry in sources.values()), Counter[str]())
        raise GalaxyError(
            f"no dialog is left, so nothing was written. Dropped utterances: {format_counts(dropped_counts)}"
        )
    manifest = Manifest(
        generator="galaxy-data",
        format_version=FORMAT_VERSION,
        corpus=corpus,
        fingerprint=fingerprint,
        made_up=selection.is_synthetic,
        acts=list(ACTS),
        settings=_dump_settings(config),
        splits={split: row_count for split, row_count in row_counts.items() if row_count},
        sources=sources,
        left_out=selection.list_omitted_sources(),
        benchmarks=merge_benchmark_entries(selection, benchmark_entries),
        shards=shards,
    )
    return manifest, [directory / shard.name for _, directory, shard in written_shards]


def _dump_settings(config: BuildConfig) -> dict[str, Any]:
    """Return `config` as JSON values, with the speakers' names masked if names are masked in the rows."""
    settings = config.model_dump(mode="json")
    if config.masking.name:
        for key in ("user_speakers", "system_speakers", "ignored_speakers"):
            settings["logs"][key] = [mask_speaker(speaker) for speaker in settings["logs"][key]]
    return settings


def _merge_source_parts(parts: list[BuiltSource], input_location: str | None) -> SourceEntry:
    """Return the entry of one source, from its stored corpora and its new input."""
    entries = []
    annotation_counts: Counter[str] = Counter()
    for part in parts:
        results = [task.result for task in part.write_results]
        if isinstance(part.origin, StoredSource):
            entries.append(update_stored_entry(part.origin.entry, results))
        else:
            entries.append(_build_source_entry(part.origin, results, input_location))
        for result in results:
            annotation_counts.update(result.annotation_counts)
    entry = reduce(partial(merge_entries, parts[0].name), entries)
    return entry.model_copy(update={"annotation_shares": compute_annotation_shares(annotation_counts)})


def _build_source_entry(
    ingested: IngestedSource, results: list[WriteResult], input_location: str | None
) -> SourceEntry:
    source, act_map = ingested.input.source, ingested.input.rules.act_map
    row_counts = count_split_rows(results)
    labeled_speakers = {speaker for result in results for speaker in result.labeled_speakers}
    if act_map and not labeled_speakers:
        raise GalaxyError(
            f"{source.name}: {ingested.input.root} has no acts (for your own data, see --acts-column)"
        )
    act_coverage: dict[str, list[str]] | None = (
        {speaker: act_map.get_coverage(speaker) if speaker in labeled_speakers else [] for speaker in SPEAKERS}
        if act_map
        else None
    )
    dropped_counts = sum((Counter(result.dropped_counts) for result in results), ingested.unstored_counts)
    masked_counts = sum((Counter(task.result.masked_counts) for task in ingested.clean_results), Counter[str]())
    return SourceEntry(
        title=source.title,
        licence=source.licence,
        citation=source.citation,
        redistributable=source.redistributable,
        peers=source.peers,
        dialogs=DialogCounts(read=ingested.dialog_count, written=sum(row_counts.values())),
        utterances=UtteranceCounts(
            read=sum(task.result.utterance_count for task in ingested.clean_results)
            + ingested.skipped_counts.total(),
            kept=sum(result.kept_utterance_count for result in results),
            written=sum(result.written_turn_count for result in results),
            dropped=dict(sorted(dropped_counts.items())),
        ),
        splits=row_counts,
        masked=dict(sorted(masked_counts.items())),
        act_coverage=act_coverage,
        input_location=input_location,
        inputs=dict(sorted(ingested.checksums.items())),
        unread_files=sorted(set(ingested.unread_files)),
    )
