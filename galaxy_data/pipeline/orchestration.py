"""Schedules the stages of a build of either corpus: read, clean, match, deduplicate, sample and write.

The rows of a stored corpus are restored instead of read and cleaned, and copied instead of written.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from galaxy_data.common.arrays import batch_by_size
from galaxy_data.common.arrow_io import load_batch
from galaxy_data.config.build import BuildConfig
from galaxy_data.corpus_format.manifest import BenchmarkEntry
from galaxy_data.executors.runner import TaskRunner
from galaxy_data.executors.tasks import Task, TaskResult
from galaxy_data.pipeline.appending import is_recorded_in_base
from galaxy_data.pipeline.chunk_layout import NEW_INPUT, ChunkLayout
from galaxy_data.pipeline.held_out import HeldOutSignatures
from galaxy_data.pipeline.ingestion import IngestedSource, ingest_sources
from galaxy_data.pipeline.selection import SourceInput, SourceSelection
from galaxy_data.pipeline.stages.chunks import get_held_out_path, split_key_space
from galaxy_data.pipeline.stages.copy import RestoredShard, copy_rejects, copy_rows
from galaxy_data.pipeline.stages.deduplicate import (
    HeldOutSet,
    SegmentChunks,
    collect_held_out,
    deduplicate_chunks,
    get_decision_path,
)
from galaxy_data.pipeline.stages.match import PAIRS_FILE, match_keys
from galaxy_data.pipeline.stages.precedence import apply_precedence
from galaxy_data.pipeline.stages.restore import restore_shard
from galaxy_data.pipeline.stages.sample import SamplingSpec, compute_sampling_scale
from galaxy_data.pipeline.stages.write import WriteResult, write_shards
from galaxy_data.pipeline.stored_sources import Precedence, StoredSource

_CHUNKS_PER_SHARD = 6
_CHECK_TASK_COUNT, _MAX_CHUNKS_PER_CHECK = 16, 32
_BYTES_PER_KEY = 4
_BYTES_PER_HELD_OUT_UTTERANCE = 16


@dataclass
class BuiltSource:
    """The task results of one source of a stored corpus, or of one source's new input."""

    origin: StoredSource | IngestedSource
    write_results: list[TaskResult[WriteResult]]

    @property
    def name(self) -> str:
        return (self.origin if isinstance(self.origin, StoredSource) else self.origin.input).source.name


def run_pipeline(
    runner: TaskRunner, selection: SourceSelection, held_out: HeldOutSignatures, config: BuildConfig
) -> tuple[list[BuiltSource], dict[str, BenchmarkEntry]]:
    """Run all stages. Return the results of each source, and the manifest entry of each checked benchmark."""
    # A source that is both built and checked is read in full, so that one task serves both.
    signature_only = {item.source.name for item in held_out.pending_inputs} - {
        item.source.name for item in selection.inputs
    }
    sources = ingest_sources(
        runner, selection.inputs + held_out.pending_inputs, config.get_read_config(), signature_only
    )
    held_out.save_signatures(sources[len(selection.inputs) :])
    sources = [
        ingested
        for ingested in sources[: len(selection.inputs)]
        if not is_recorded_in_base(selection.stored, ingested.input.source.name, ingested.checksums.values())
    ]
    layout = ChunkLayout()
    stored_shards = _run_restoring(runner, layout, selection.stored, config)
    new_shards = [layout.add_ingested(item, _CHUNKS_PER_SHARD * config.partition_bytes) for item in sources]

    pair_paths = _run_matching(runner, layout, config)
    decision_paths, leak_counts = _run_deduplication(runner, layout, pair_paths, held_out, config)
    sampling_scale = _run_sampling(runner, layout, decision_paths, config)

    def get_sampling(item: SourceInput | StoredSource) -> SamplingSpec:
        return SamplingSpec(config.seed, 1.0 if _is_base(item) else sampling_scale * _get_fraction(item, config))

    write_tasks = [
        [Task.create(copy_rejects, item.corpus, shard) for shard in item.select_shards("rejects")]
        + [Task.create(copy_rows, shard, decision_paths, get_sampling(item)) for shard in shards]
        for item, shards in zip(selection.stored, stored_shards, strict=True)
    ] + [
        [
            Task.create(write_shards, item.input.source, groups, decision_paths, get_sampling(item.input))
            for groups in shards
        ]
        for item, shards in zip(sources, new_shards, strict=True)
    ]
    origins: list[StoredSource | IngestedSource] = [*selection.stored, *sources]
    built_sources = [
        BuiltSource(*pair) for pair in zip(origins, runner.run_groups("Writing", write_tasks), strict=True)
    ]

    benchmark_entries = {
        held_out_set.benchmark: BenchmarkEntry(
            checked=True,
            held_out_dialogs=len(load_batch(held_out_set.path)),
            found_in_train=+leak_counts[held_out_set.benchmark],  # Unary plus removes the zero counts.
        )
        for held_out_set in held_out.sets
        if held_out_set.benchmark
    }
    return built_sources, benchmark_entries


def _run_restoring(
    runner: TaskRunner, layout: ChunkLayout, sources: list[StoredSource], config: BuildConfig
) -> list[list[RestoredShard]]:
    """Add the rows of `sources` to `layout`, and return the data shards of each."""
    tasks = [
        [
            Task.create(restore_shard, item.corpus, shard, item.source, config.partition_bytes)
            for shard in item.select_shards("data")
        ]
        for item in sources
    ]
    return [layout.add_stored(*pair) for pair in zip(sources, runner.run_groups("Loading", tasks), strict=True)]


def _run_matching(runner: TaskRunner, layout: ChunkLayout, config: BuildConfig) -> list[Path]:
    """Return the paths of the candidate pair files."""
    key_count = sum(chunk.key_count for chunk in layout.chunks)
    key_ranges = split_key_space(math.ceil(_BYTES_PER_KEY * key_count / config.partition_bytes) or 1)
    tasks = [Task.create(match_keys, layout.paths, layout.group_ids, key_range) for key_range in key_ranges]
    pair_paths = [task.directory / PAIRS_FILE for task in runner.run("Matching", tasks)]
    if not any(layout.precedences):
        return pair_paths
    tasks = [Task.create(apply_precedence, path, layout.precedences, layout.corpus_indices) for path in pair_paths]
    return [task.directory / PAIRS_FILE for task in runner.run("Ranking", tasks)]


def _select_held_out_sets(
    runner: TaskRunner, layout: ChunkLayout, chunk_index: int, held_out: HeldOutSignatures, config: BuildConfig
) -> list[HeldOutSet]:
    """Return the sets that must not match the training segments of a chunk, or of others of its corpus."""
    item, corpus_index = layout.inputs[chunk_index], layout.corpus_indices[chunk_index]
    sets = held_out.list_unchecked_sets(item.corpus.manifest) if isinstance(item, StoredSource) else held_out.sets
    if _is_base(item):  # Its rows stay, and the held-out dialogs that match them are dropped instead.
        return sets
    other_chunks = [
        index for index, other in enumerate(layout.corpus_indices) if other != corpus_index or other == NEW_INPUT
    ]
    return sets + _collect_held_out_splits(runner, layout, other_chunks, config)


def _collect_held_out_splits(
    runner: TaskRunner, layout: ChunkLayout, included_chunks: list[int], config: BuildConfig
) -> list[HeldOutSet]:
    """Merge the signatures of the chunks' validation and test segments into files of one partition each."""
    batches = batch_by_size(
        (index for index in included_chunks if layout.chunks[index].held_out_utterance_count),
        lambda index: layout.chunks[index].held_out_utterance_count * _BYTES_PER_HELD_OUT_UTTERANCE,
        config.partition_bytes,
    )
    tasks = [
        Task.create(collect_held_out, [get_held_out_path(layout.paths[index]) for index in chunk_indices])
        for chunk_indices in batches
    ]
    return [HeldOutSet(None, task.directory / task.result) for task in runner.run("Indexing", tasks)]


def _run_deduplication(
    runner: TaskRunner,
    layout: ChunkLayout,
    pair_paths: list[Path],
    held_out: HeldOutSignatures,
    config: BuildConfig,
) -> tuple[list[Path], dict[str, Counter[str]]]:
    """Return each chunk's decision file, and the number of leaked dialogs by benchmark and source."""
    all_chunks = SegmentChunks(layout.paths, [item.source.templated for item in layout.inputs])
    # Each task indexes the held-out dialogs again, so the tasks of a large build are larger.
    batch_bytes = sum(chunk.byte_count for chunk in layout.chunks) / _CHECK_TASK_COUNT
    batch_bytes = min(
        max(batch_bytes, _CHUNKS_PER_SHARD * config.partition_bytes),
        _MAX_CHUNKS_PER_CHECK * config.partition_bytes,
    )
    # No batch spans two sources, so that a task's leak counts belong to one source.
    batches = [
        chunk_indices
        for source_range in layout.ranges
        for chunk_indices in batch_by_size(
            source_range, lambda index: layout.chunks[index].byte_count, batch_bytes
        )
    ]
    chunk_by_corpus = {corpus_index: index for index, corpus_index in enumerate(layout.corpus_indices)}
    sets_by_corpus = {
        corpus_index: _select_held_out_sets(runner, layout, index, held_out, config)
        for corpus_index, index in chunk_by_corpus.items()
    }
    base_chunks = [index for index, item in enumerate(layout.inputs) if _is_base(item)]
    tasks = [
        Task.create(
            deduplicate_chunks,
            all_chunks,
            chunk_indices,
            pair_paths,
            sets_by_corpus[layout.corpus_indices[chunk_indices[0]]],
            [] if _is_base(layout.inputs[chunk_indices[0]]) else base_chunks,
            config.dedup,
        )
        for chunk_indices in batches
    ]
    decision_paths: list[Path] = []
    leak_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for chunk_indices, task in zip(batches, runner.run("Checking", tasks), strict=True):
        decision_paths += [get_decision_path(task.directory, index) for index in chunk_indices]
        for benchmark, count in task.result.items():
            leak_counts[benchmark][layout.inputs[chunk_indices[0]].source.name] += count
    return decision_paths, leak_counts


def _run_sampling(
    runner: TaskRunner, layout: ChunkLayout, decision_paths: list[Path], config: BuildConfig
) -> float:
    """Return the multiplier of the sources' sampling fractions that enforces `config.max_dialogs`."""
    if not config.max_dialogs:
        return 1.0
    indices = [index for index, item in enumerate(layout.inputs) if not _is_base(item)]
    paths = [decision_paths[index] for index in indices]
    fractions = [_get_fraction(layout.inputs[index], config) for index in indices]
    task = Task.create(compute_sampling_scale, paths, fractions, config.seed, config.max_dialogs)
    return runner.run("Sampling", [task])[0].result


def _get_fraction(item: SourceInput | StoredSource, config: BuildConfig) -> float:
    """Return the fraction set for the source, or else for the stored corpus that it is from."""
    option_name = item.option_name if isinstance(item, StoredSource) else None
    return config.fractions.get(item.source.name, config.fractions.get(option_name or "", 1.0))


def _is_base(item: SourceInput | StoredSource) -> bool:
    return isinstance(item, StoredSource) and item.precedence == Precedence.BASE
