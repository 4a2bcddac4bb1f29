"""Numbers the segment chunks of a build, and groups them into the units that tasks process."""

from dataclasses import dataclass, field
from pathlib import Path

from galaxy_data.common.arrays import batch_by_size
from galaxy_data.executors.tasks import TaskResult
from galaxy_data.pipeline.ingestion import IngestedSource
from galaxy_data.pipeline.selection import SourceInput
from galaxy_data.pipeline.stages.clean import ChunkInfo
from galaxy_data.pipeline.stages.copy import RestoredShard
from galaxy_data.pipeline.stages.restore import RestoreResult
from galaxy_data.pipeline.stages.retention import ChunkGroup
from galaxy_data.pipeline.stored_sources import Precedence, StoredSource

NEW_INPUT = -1
"""The corpus index of a chunk that is from no stored corpus."""


@dataclass
class ChunkLayout:
    """The chunks in order of preference among duplicates. The lists before `ranges` are by chunk index."""

    paths: list[Path] = field(default_factory=list)
    chunks: list[ChunkInfo] = field(default_factory=list)
    inputs: list[SourceInput | StoredSource] = field(default_factory=list)
    group_ids: list[int] = field(default_factory=list)
    precedences: list[int] = field(default_factory=list)
    corpus_indices: list[int] = field(default_factory=list)
    ranges: list[range] = field(default_factory=list)
    """The chunk indices of each source that was added."""
    _corpus_directories: dict[Path, int] = field(default_factory=dict)

    def add_ingested(self, ingested: IngestedSource, shard_bytes: int) -> list[list[ChunkGroup]]:
        """Add the chunks of a source, and return the chunk groups of each of its shards."""
        start = len(self.paths)
        groups = [
            ChunkGroup(
                self._add_group(ingested.input, task.directory, task.result.chunks), task.result.utterance_count
            )
            for task in ingested.clean_results
        ]
        self.ranges.append(range(start, len(self.paths)))
        return list(batch_by_size(groups, self._count_group_bytes, shard_bytes))

    def add_stored(self, item: StoredSource, tasks: list[TaskResult[RestoreResult]]) -> list[RestoredShard]:
        """Add the chunks of a stored source. `tasks` has one result for each of its data shards."""
        start = len(self.paths)
        has_shared_posts = sum(task.result.source_turn_count for task in tasks) > item.entry.utterances.kept
        shards = [
            RestoredShard(
                item.corpus,
                shard,
                self._add_group(item, task.directory, task.result.chunks),
                item.source.templated,
                has_shared_posts,
            )
            for shard, task in zip(item.select_shards("data"), tasks, strict=True)
        ]
        self.ranges.append(range(start, len(self.paths)))
        return shards

    def _add_group(
        self, item: SourceInput | StoredSource, directory: Path, chunks: list[ChunkInfo]
    ) -> dict[int, Path]:
        precedence, corpus_index = Precedence.NEW, NEW_INPUT
        if isinstance(item, StoredSource):
            precedence = item.precedence
            corpus_index = self._corpus_directories.setdefault(
                item.corpus.directory, len(self._corpus_directories)
            )
        first_index, paths = len(self.paths), [directory / chunk.file_name for chunk in chunks]
        self.paths += paths
        self.chunks += chunks
        self.inputs += [item] * len(chunks)
        self.group_ids += [first_index] * len(chunks)
        self.precedences += [int(precedence)] * len(chunks)
        self.corpus_indices += [corpus_index] * len(chunks)
        return dict(enumerate(paths, first_index))

    def _count_group_bytes(self, group: ChunkGroup) -> int:
        return sum(self.chunks[index].byte_count for index in group.chunk_paths)
