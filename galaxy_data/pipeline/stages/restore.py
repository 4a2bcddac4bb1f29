"""The restore stage: replaces read and clean for a stored corpus, by converting a shard into segment chunks.

A segment is a stored row, and its utterances are the row's turns. It has only what deduplication needs.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from galaxy_data.cleaning.drop_reasons import KEPT
from galaxy_data.common.arrays import (
    flatten_list_array,
    make_list_array,
    match_value,
    slice_by_size,
    to_numpy,
)
from galaxy_data.common.hashing import combine_hashes, hash_sequences, hash_strings
from galaxy_data.common.words import HashedWords
from galaxy_data.config.catalog import SourceSpec
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import SPLITS, Shard
from galaxy_data.dedup.signatures import compute_utterance_signatures
from galaxy_data.pipeline.batch_schemas import SEGMENT_SCHEMA, UTTERANCE_TYPE
from galaxy_data.pipeline.segmentation import compute_match_columns, compute_prompts, hash_utterances
from galaxy_data.pipeline.stages.clean import ChunkInfo, save_chunk
from galaxy_data.readers.base import SYSTEM

_ROWS_PER_SLICE = 2048


@dataclass
class RestoreResult:
    chunks: list[ChunkInfo]
    """Together, they have one segment for each row of the shard, in order."""
    source_turn_count: int


def restore_shard(
    output_directory: Path, corpus: Corpus, shard: Shard, source: SourceSpec, chunk_bytes: int
) -> RestoreResult:
    """Convert the data shard `shard` into chunks of about `chunk_bytes`."""
    rows, signatures = corpus.read_shard(shard), corpus.read_shard(corpus.get_signature_shard(shard))
    split = SPLITS.index(str(shard.split))
    segments = pa.concat_batches(
        [
            _restore_segments(
                rows.slice(start, _ROWS_PER_SLICE), signatures.slice(start, _ROWS_PER_SLICE), start, split, source
            )
            for start in range(0, len(rows), _ROWS_PER_SLICE)
        ]
    )
    # `save_chunk` takes equal word hashes for duplicates, but the corpus's rows are already deduplicated.
    word_hashes = to_numpy(segments["word_hash"])
    unique_hashes = combine_hashes(word_hashes, to_numpy(segments["id_hash"]))
    first_rows = np.unique(word_hashes, return_index=True)[1]
    unique_hashes[first_rows] = word_hashes[first_rows]
    segments = segments.set_column(
        SEGMENT_SCHEMA.get_field_index("word_hash"), "word_hash", pa.array(unique_hashes)
    )
    row_bytes = np.full(len(segments), segments.nbytes // len(segments))
    chunks = [
        save_chunk(output_directory / f"{index}.arrow", segments[chunk_rows], source.templated)
        for index, chunk_rows in enumerate(slice_by_size(row_bytes, chunk_bytes))
    ]
    return RestoreResult(chunks, len(rows["turns"].flatten().field("source_turns").flatten()))


def _restore_segments(
    rows: pa.RecordBatch, signatures: pa.RecordBatch, first_row: int, split: int, source: SourceSpec
) -> pa.RecordBatch:
    turns, offsets = flatten_list_array(rows["turns"])
    texts, is_system = turns.field("text"), match_value(turns.field("speaker"), SYSTEM)
    words = HashedWords(texts)
    if signatures["text_hash"].null_count:  # Format 1 lacks both columns, so they are computed from merged turns.
        text_hashes = hash_sequences(hash_utterances(texts, is_system), offsets)
        prompts = compute_prompts(compute_utterance_signatures(words), is_system, offsets, source)
    else:
        text_hashes, prompts = to_numpy(signatures["text_hash"]), signatures["prompts"]
    utterance_columns = {field.name: pa.nulls(len(turns), field.type) for field in UTTERANCE_TYPE} | {
        "is_system": is_system,
        "text": texts,
        "drop_reason": np.full(len(turns), KEPT, np.int8),
        "utterance_index": np.arange(len(turns)),
    }
    utterances = pa.record_batch(utterance_columns, schema=pa.schema(UTTERANCE_TYPE)).to_struct_array()
    columns = {field.name: pa.nulls(len(rows), field.type) for field in SEGMENT_SCHEMA} | {
        "id": rows["id"],
        "split": np.full(len(rows), split, np.int8),
        "utterances": make_list_array(utterances, offsets),
        "is_candidate": np.ones(len(rows), bool),
        "id_hash": hash_strings(rows["id"]),
        "text_hash": text_hashes,
        "utterance_signatures": signatures["utterances"],
        "dialog_signature": signatures["whole"],
        "prompts": prompts,
        "first_utterance_index": first_row + np.arange(len(rows)),
        "is_strict": pa.repeat(source.uses_repair, len(rows)),
        **compute_match_columns(words, offsets, text_hashes, source)._asdict(),
    }
    return pa.record_batch(columns, schema=SEGMENT_SCHEMA)
