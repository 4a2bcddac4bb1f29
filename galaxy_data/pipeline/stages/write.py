"""The write stage: writes the data, signature and reject shards, and counts the utterances for the manifest."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from galaxy_data.cleaning.drop_reasons import DROP_REASONS
from galaxy_data.common.arrays import IntArray
from galaxy_data.config.catalog import SourceSpec
from galaxy_data.corpus_format.annotation_counts import count_annotated_turns
from galaxy_data.corpus_format.manifest import SPLITS
from galaxy_data.corpus_format.writer import ShardWriter, WrittenShard
from galaxy_data.pipeline.stages.retention import ChunkGroup, ChunkRetention, GroupRetention
from galaxy_data.pipeline.stages.row_assembly import RowAssembler
from galaxy_data.pipeline.stages.sample import SamplingSpec


@dataclass
class WriteResult:
    shards: list[WrittenShard] = field(default_factory=list)
    kept_utterance_count: int = 0
    written_turn_count: int = 0
    dropped_counts: dict[str, int] = field(default_factory=Counter)
    """The number of dropped utterances, by drop reason."""
    labeled_speakers: list[str] = field(default_factory=list)
    annotation_counts: dict[str, int] = field(default_factory=dict)
    """See `count_annotated_turns`."""


def write_shards(
    output_directory: Path,
    source: SourceSpec,
    groups: list[ChunkGroup],
    decision_paths: list[Path],
    sampling: SamplingSpec,
) -> WriteResult:
    """Write the chunks of `groups`. `decision_paths` holds the dedup decisions of all chunks, by chunk index."""
    result = WriteResult()
    with ShardWriter(output_directory) as writer:
        for group in groups:
            retention = GroupRetention(group, decision_paths, sampling)
            result.kept_utterance_count += retention.kept_utterance_count
            for chunk, reject_positions in retention.iterate_chunks():
                _write_chunk(writer, source, chunk, reject_positions, result)
    result.shards = writer.shards
    return result


def _write_chunk(
    writer: ShardWriter, source: SourceSpec, chunk: ChunkRetention, reject_positions: IntArray, result: WriteResult
) -> None:
    """Add the rows of `chunk` to `writer`, and their counts to `result`."""
    assembler = RowAssembler(source, chunk)
    result.labeled_speakers = sorted(assembler.find_labeled_speakers().union(result.labeled_speakers))
    for split in SPLITS:
        segment_mask = assembler.find_kept_segments(split)
        if segment_mask.any():
            dialogs = assembler.assemble_dialogs(segment_mask)
            writer.add("data", split, dialogs)
            writer.add("signatures", split, assembler.assemble_signatures(segment_mask))
            result.written_turn_count += len(dialogs["turns"].values)
            counts = count_annotated_turns(dialogs["turns"].values, split)
            result.annotation_counts = Counter(result.annotation_counts) + counts
    if len(reject_positions):
        writer.add("rejects", None, assembler.assemble_rejects(reject_positions))
        for code, count in zip(*np.unique(chunk.drop_reasons[reject_positions], return_counts=True), strict=True):
            result.dropped_counts[DROP_REASONS[code]] += int(count)
