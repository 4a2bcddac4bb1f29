"""The clean stage: converts chunks of dialogs or posts into chunks of filtered and hashed segments."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.masking import MaskCounter
from galaxy_data.cleaning.source_rules import SourceRules
from galaxy_data.common.arrays import (
    IntArray,
    batch_by_size,
    find_run_starts,
    flatten_list_array,
    slice_by_size,
    starts_to_offsets,
    sum_segments,
    to_numpy,
)
from galaxy_data.common.arrow_io import load_batch, save_batch
from galaxy_data.dedup.minhash import lists_to_matrix
from galaxy_data.pipeline.batch_schemas import SEGMENT_CHUNK_SCHEMA, TRAIN
from galaxy_data.pipeline.non_turns import NonTurnFilter
from galaxy_data.pipeline.segmentation import extract_signatures, segment_dialogs
from galaxy_data.pipeline.stages.chunks import (
    ROW_MASK,
    KeyRange,
    find_key_range_rows,
    gather_rows,
    get_held_out_path,
    get_keys_path,
    make_locators,
)
from galaxy_data.readers.base import load_reader

# Each regex is compiled again for each slice, but a larger slice's word arrays would not fit in the CPU cache.
_SLICE_BYTES = 2**22
_UTTERANCE_OVERHEAD_BYTES = 32
IndexedDialogs = tuple[pa.RecordBatch, IntArray]
"""A batch of `RAW_DIALOG_SCHEMA`, and the `utterance_index` of each of its utterances."""


@dataclass
class ChunkInfo:
    """Describes one file of `SEGMENT_CHUNK_SCHEMA` in the output directory of a clean task."""

    file_name: str
    byte_count: int
    key_count: int
    held_out_utterance_count: int


@dataclass
class CleanResult:
    chunks: list[ChunkInfo] = field(default_factory=list)
    dialog_count: int = 0
    utterance_count: int = 0
    """A post that is in several dialogs is counted once."""
    non_turn_counts: dict[str, int] = field(default_factory=dict)
    """The utterances, by reason, that are in `utterance_count` but in no chunk."""
    masked_counts: dict[str, int] = field(default_factory=dict)


def clean_dialogs(output_directory: Path, chunk_path: Path, rules: SourceRules) -> CleanResult:
    """Clean one chunk of dialogs."""
    dialogs = load_batch(chunk_path)
    utterance_indices = np.arange(len(dialogs["turns"].flatten()))
    return _clean_batches(output_directory, [(dialogs, utterance_indices)], rules)


def clean_posts(
    output_directory: Path, chunk_paths: list[Path], key_range: KeyRange, chunk_bytes: int, rules: SourceRules
) -> CleanResult:
    """Assemble the posts in `key_range` into dialogs, and clean them in chunks of about `chunk_bytes`."""
    with TemporaryDirectory(dir=output_directory, ignore_cleanup_errors=True) as directory:
        paths = _copy_key_range(Path(directory), chunk_paths, key_range, chunk_bytes)
        return _clean_batches(output_directory, _assemble_dialogs(paths, chunk_bytes, rules.source.reader), rules)


def _copy_key_range(directory: Path, chunk_paths: list[Path], key_range: KeyRange, chunk_bytes: int) -> list[Path]:
    """Copy the posts in `key_range` into a few chunks, so that a large input's hundreds are opened only once."""
    paths: list[Path] = []
    slices = (
        chunk[find_key_range_rows(to_numpy(chunk["key"]), key_range)] for chunk in map(load_batch, chunk_paths)
    )
    # Concatenation copies each slice, which lets its file be closed.
    copies = (pa.concat_batches([posts]) for posts in slices)
    for batches in batch_by_size(copies, pa.RecordBatch.get_total_buffer_size, chunk_bytes):
        paths.append(directory / f"{len(paths)}.arrow")
        save_batch(paths[-1], pa.concat_batches(batches))
    return paths


def _assemble_dialogs(chunk_paths: list[Path], chunk_bytes: int, reader_name: str) -> Iterator[IndexedDialogs]:
    """Link the posts by their numeric columns, then load the text of one output chunk at a time."""
    assembler = load_reader(reader_name).assembler
    assert assembler is not None
    chunk_columns = []
    for chunk_index, path in enumerate(chunk_paths):
        posts = load_batch(path)
        chunk_columns.append(
            {
                "locator": make_locators(chunk_index, np.arange(len(posts))),
                "key": to_numpy(posts["key"]).copy(),
                "size": to_numpy(pc.binary_length(posts["text"])),
                **{name: np.array(column) for name, column in assembler.extract_keys(posts).items()},
            }
        )
    columns = {name: np.concatenate([part.pop(name) for part in chunk_columns]) for name in list(chunk_columns[0])}
    chains = assembler.link_rows(columns)
    locators, text_bytes = columns["locator"], sum_segments(columns["size"][chains.rows], chains.offsets)
    del columns
    for chain_slice in slice_by_size(
        text_bytes + _UTTERANCE_OVERHEAD_BYTES * np.diff(chains.offsets), chunk_bytes
    ):
        offsets = chains.offsets[chain_slice.start : chain_slice.stop + 1]
        post_indices = chains.rows[offsets[0] : offsets[-1]]
        posts = gather_rows(chunk_paths, locators[post_indices])
        for name, column in chains.columns.items():
            posts = posts.append_column(name, pa.array(column[post_indices]))
        yield assembler.build_dialogs(posts, offsets - offsets[0]), post_indices.astype(np.int64)


def _clean_batches(output_directory: Path, batches: Iterable[IndexedDialogs], rules: SourceRules) -> CleanResult:
    result, non_turn_filter, mask_counter = CleanResult(), NonTurnFilter(), MaskCounter()
    for dialogs, utterance_indices in batches:
        result.utterance_count = max(result.utterance_count, int(utterance_indices.max(initial=-1)) + 1)
        dialogs, utterance_indices = non_turn_filter.remove(dialogs, utterance_indices)
        if not len(dialogs):
            continue
        turns, offsets = flatten_list_array(dialogs["turns"])
        malformed_count = pc.sum(pc.equal(turns.field("reason"), "malformed"), min_count=0).as_py()
        result.dialog_count += len(dialogs) - malformed_count
        utterance_bytes = to_numpy(pc.binary_length(turns.field("text"))) + _UTTERANCE_OVERHEAD_BYTES
        segments = pa.concat_batches(
            [
                segment_dialogs(
                    dialogs[rows], utterance_indices[offsets[rows.start] : offsets[rows.stop]], rules, mask_counter
                )
                for rows in slice_by_size(sum_segments(utterance_bytes, offsets), _SLICE_BYTES)
            ]
        )
        path = output_directory / f"{len(result.chunks)}.arrow"
        result.chunks.append(save_chunk(path, segments, rules.source.templated))
    result.non_turn_counts = non_turn_filter.count_reasons()
    result.masked_counts = dict(mask_counter.counts)
    return result


def save_chunk(path: Path, segments: pa.RecordBatch, templated: bool) -> ChunkInfo:
    """Write `segments` to `path`, and their match keys and held-out signatures beside it."""
    is_candidate, splits, word_hashes = (
        to_numpy(segments[name]) for name in ("is_candidate", "split", "word_hash")
    )
    # Duplicates within the chunk are resolved here, so that a dialog repeated a million times leaves few keys.
    rows = np.flatnonzero(is_candidate)
    rows = rows[np.lexsort((-splits[rows], word_hashes[rows]))]
    is_preferred = find_run_starts(word_hashes[rows])
    preferred_rows, run_lengths = rows[is_preferred], np.diff(starts_to_offsets(is_preferred))
    duplicate_of_row = np.full(len(segments), -1)
    duplicate_of_row[rows[~is_preferred]] = np.repeat(preferred_rows, run_lengths)[~is_preferred]

    keys = np.column_stack([lists_to_matrix(segments["band_keys"]), word_hashes, to_numpy(segments["id_hash"])])
    keys = keys[preferred_rows] & ~np.uint64(ROW_MASK) | preferred_rows.astype(np.uint64)[:, None]
    np.save(get_keys_path(path), np.sort(keys, axis=None))

    chunk = pa.record_batch(
        [*segments.drop_columns("band_keys").columns, duplicate_of_row], schema=SEGMENT_CHUNK_SCHEMA
    )
    save_batch(path, chunk)
    held_out = extract_signatures(chunk, templated).filter(is_candidate & (splits != TRAIN))
    save_batch(get_held_out_path(path), held_out)
    return ChunkInfo(path.name, chunk.nbytes, keys.size, len(held_out["utterances"].flatten()))
