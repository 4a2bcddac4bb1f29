"""The write stage for a stored corpus: copies its shards, and moves the rows that were dropped to the rejects."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.drop_reasons import DROP_REASONS, KEPT
from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    flatten_list_array,
    get_segment_ids,
    get_segment_positions,
)
from galaxy_data.common.arrow_io import load_batch
from galaxy_data.common.hashing import combine_hashes, hash_strings
from galaxy_data.corpus_format.annotation_counts import count_annotated_turns
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import Shard
from galaxy_data.corpus_format.schemas import DIALOG_SCHEMA, REJECT_SCHEMA
from galaxy_data.corpus_format.writer import ShardWriter
from galaxy_data.pipeline.segmentation import extract_signatures
from galaxy_data.pipeline.stages.retention import ChunkRetention, resolve_chunk
from galaxy_data.pipeline.stages.sample import SamplingSpec
from galaxy_data.pipeline.stages.write import WriteResult


@dataclass(frozen=True)
class RestoredShard:
    corpus: Corpus
    shard: Shard
    chunk_paths: dict[int, Path]
    """By chunk index."""
    templated: bool
    has_shared_posts: bool
    """Whether an utterance of the source can be in several rows, as in a reply tree."""


def copy_rejects(output_directory: Path, corpus: Corpus, shard: Shard) -> WriteResult:
    with ShardWriter(output_directory) as writer:
        for batch in corpus.iterate_batches(shard):
            writer.add("rejects", None, batch)
    return WriteResult(writer.shards)


def copy_rows(
    output_directory: Path, restored: RestoredShard, decision_paths: list[Path], sampling: SamplingSpec
) -> WriteResult:
    """Write the kept rows of a data shard, without a model's predictions. `dropped_counts` has only new drops."""
    shard, split = restored.shard, str(restored.shard.split)
    chunks = [resolve_chunk(path, index, decision_paths, sampling) for index, path in restored.chunk_paths.items()]
    ids = pa.concat_arrays([chunk.segment_ids for chunk in chunks])
    is_kept = np.concatenate([chunk.is_segment_kept for chunk in chunks])
    stored_rows = restored.corpus.read_shard(shard)
    rows = pa.record_batch([ids, *(stored_rows[name] for name in DIALOG_SCHEMA.names[1:])], schema=DIALOG_SCHEMA)
    result = WriteResult()
    with ShardWriter(output_directory) as writer:
        if is_kept.any():
            kept_rows = rows if is_kept.all() else rows.filter(is_kept)
            signatures = [extract_signatures(load_batch(chunk.path), restored.templated) for chunk in chunks]
            writer.add("data", split, kept_rows)
            writer.add("signatures", split, pa.concat_batches(signatures).set_column(0, "id", ids).filter(is_kept))
            result.written_turn_count = len(turns := kept_rows["turns"].flatten())
            result.annotation_counts = count_annotated_turns(turns, split)
        if not is_kept.all() and len(rejects := _assemble_rejects(rows, chunks, restored)):
            writer.add("rejects", None, rejects)
            result.dropped_counts = Counter(rejects["reason"].to_pylist())
    result.shards = writer.shards
    return result


def _assemble_rejects(
    rows: pa.RecordBatch, chunks: list[ChunkRetention], restored: RestoredShard
) -> pa.RecordBatch:
    """Return one reject for each utterance that is in no kept row. A merged turn's text goes to its first."""
    turns, turn_offsets = flatten_list_array(rows["turns"])
    source_turns, offsets = flatten_list_array(turns.field("source_turns"))
    turn_indices = get_segment_ids(offsets)
    reasons = np.concatenate([chunk.drop_reasons for chunk in chunks])[turn_indices]
    if restored.has_shared_posts:
        positions = _find_dropped_posts(source_turns, turns.field("text"), turn_indices, reasons != KEPT)
    else:
        positions = np.flatnonzero(reasons != KEPT)
    turn_indices = turn_indices[positions]
    row_indices = get_segment_ids(turn_offsets)[turn_indices]
    columns = [
        rows["id"].take(row_indices),
        rows["source"].take(row_indices),
        pa.repeat(restored.shard.split, len(positions)),
        source_turns.take(positions),
        turns.field("speaker").take(turn_indices),
        pc.if_else(get_segment_positions(offsets)[positions] == 0, turns.field("text").take(turn_indices), ""),
        pa.array(DROP_REASONS).take(reasons[positions]),
        pa.concat_arrays([chunk.duplicate_of for chunk in chunks]).take(row_indices),
    ]
    return pa.record_batch(columns, schema=REJECT_SCHEMA)


def _find_dropped_posts(
    post_ids: pa.StringArray, turn_texts: pa.StringArray, turn_indices: IntArray, is_dropped: BoolArray
) -> IntArray:
    """Return the first position of each post all of whose occurrences are dropped. A tree is in one shard."""
    keys = combine_hashes(hash_strings(post_ids), hash_strings(turn_texts)[turn_indices])
    positions = np.flatnonzero(is_dropped & ~np.isin(keys, keys[~is_dropped]))
    return np.sort(positions[np.unique(keys[positions], return_index=True)[1]])
