"""The deduplicate stage: verifies candidate pairs on their text, and finds leaks of held-out dialogs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    concat_strings,
    find_run_starts,
    to_numpy,
    transform_rows,
)
from galaxy_data.common.arrow_io import load_batch, save_batch
from galaxy_data.common.hashing import hashes_to_hex
from galaxy_data.config.cleaning import DedupConfig
from galaxy_data.corpus_format.leak_index import LeakIndex
from galaxy_data.dedup.equivalence import are_equivalent, make_comparable_dialogs
from galaxy_data.dedup.similarity import are_near_duplicates, encode_words_as_characters
from galaxy_data.pipeline.batch_schemas import DEDUP_DECISION_SCHEMA, TRAIN
from galaxy_data.pipeline.segmentation import extract_signatures
from galaxy_data.pipeline.stages.chunks import ROW_BITS, ROW_MASK, gather_rows, make_locators
from galaxy_data.pipeline.stages.match import SAME_ID, SIMILAR_SKETCH

_PAIRS_PER_BATCH = 20_000
_HELD_OUT_FILE = "held-out.arrow"


@dataclass(frozen=True)
class SegmentChunks:
    """All segment chunks of a build, by chunk index."""

    paths: list[Path]
    templated: list[bool]
    """Whether each chunk's source was generated from templates."""


@dataclass(frozen=True)
class HeldOutSet:
    """A file of signatures of dialogs that must not occur in the train split."""

    benchmark: str | None
    """None for the build's own validation and test dialogs."""
    path: Path


def collect_held_out(output_directory: Path, signature_paths: list[Path]) -> str:
    """Concatenate the files at `signature_paths`, and return the name of the output file."""
    save_batch(
        output_directory / _HELD_OUT_FILE, pa.concat_batches([load_batch(path) for path in signature_paths])
    )
    return _HELD_OUT_FILE


def get_decision_path(directory: Path, chunk_index: int) -> Path:
    return directory / f"{chunk_index}.arrow"


def deduplicate_chunks(
    output_directory: Path,
    all_chunks: SegmentChunks,
    chunk_indices: list[int],
    pair_paths: list[Path],
    held_out_sets: list[HeldOutSet],
    base_chunk_indices: list[int],
    config: DedupConfig,
) -> dict[str, int]:
    """Write a file of `DEDUP_DECISION_SCHEMA` for each of `chunk_indices`.

    `base_chunk_indices` are the chunks of the corpus that is appended to. A held-out segment that matches one of
    their training rows is a leak. Return the number of training segments that match each benchmark.
    """
    chunks = {index: load_batch(all_chunks.paths[index]) for index in chunk_indices}
    training_masks = {
        index: to_numpy(chunk["is_candidate"]) & (to_numpy(chunk["split"]) == TRAIN)
        for index, chunk in chunks.items()
    }
    signatures = {
        index: extract_signatures(chunk, all_chunks.templated[index]).filter(training_masks[index])
        for index, chunk in chunks.items()
    }
    held_out_ids, leak_counts = _find_leaks(signatures, held_out_sets, config.leak_share)
    base_ids = _find_base_matches(all_chunks, chunk_indices, base_chunk_indices, config.leak_share)

    for index, chunk in chunks.items():
        pairs = _load_chunk_pairs(index, pair_paths)
        is_id_collision = pairs[2] == SAME_ID
        decisions = {
            "id": _make_ids_unique(chunk, pairs[0, is_id_collision] & ROW_MASK),
            "duplicate_of_locator": _find_preferred_duplicates(
                all_chunks, index, chunk, pairs[:, ~is_id_collision], config.similarity
            ),
            "held_out_id": pc.replace_with_mask(
                base_ids[index], pa.array(training_masks[index]), held_out_ids[index]
            ),
            **{name: chunk[name] for name in ("is_candidate", "split", "text_hash")},
        }
        save_batch(
            get_decision_path(output_directory, index), pa.record_batch(decisions, schema=DEDUP_DECISION_SCHEMA)
        )
    return leak_counts


def _find_leaks(
    signatures: dict[int, pa.RecordBatch], held_out_sets: list[HeldOutSet], leak_share: float
) -> tuple[dict[int, pa.StringArray], dict[str, int]]:
    """Return, by chunk index, the first held-out id that each row matches, and each benchmark's match count."""
    held_out_ids = {index: pa.nulls(len(batch), pa.string()) for index, batch in signatures.items()}
    leak_counts: dict[str, int] = {}
    for held_out in held_out_sets:
        leak_index = LeakIndex(load_batch(held_out.path))
        for index, batch in signatures.items():
            matched_rows = leak_index.find_matches(batch, leak_share)
            matched_ids = leak_index.ids.take(pa.array(matched_rows, mask=matched_rows < 0))
            held_out_ids[index] = pc.coalesce(held_out_ids[index], matched_ids)
            if benchmark := held_out.benchmark:
                leak_counts[benchmark] = leak_counts.get(benchmark, 0) + int((matched_rows >= 0).sum())
    return held_out_ids, leak_counts


def _find_base_matches(
    all_chunks: SegmentChunks, chunk_indices: list[int], base_chunk_indices: list[int], leak_share: float
) -> dict[int, pa.StringArray]:
    """Return, by chunk index, the id of a base training row that each held-out segment matches, or null."""
    base_ids = {}
    for index in chunk_indices:
        chunk = load_batch(all_chunks.paths[index])
        base_ids[index] = pa.nulls(len(chunk), pa.string())
        is_held_out = to_numpy(chunk["is_candidate"]) & (to_numpy(chunk["split"]) != TRAIN)
        if not (base_chunk_indices and is_held_out.any()):
            continue
        leak_index = LeakIndex(extract_signatures(chunk, all_chunks.templated[index]).filter(is_held_out))
        matched_ids = pa.nulls(len(leak_index.ids), pa.string())
        for base_index in base_chunk_indices:
            base = load_batch(all_chunks.paths[base_index])
            training = extract_signatures(base, all_chunks.templated[base_index]).filter(
                to_numpy(base["split"]) == TRAIN
            )
            rows = leak_index.find_leaked_rows(training, leak_share)
            matched_ids = pc.coalesce(matched_ids, training["id"].take(pa.array(rows, mask=rows < 0)))
        base_ids[index] = pc.replace_with_mask(base_ids[index], pa.array(is_held_out), matched_ids)
    return base_ids


def _make_ids_unique(chunk: pa.RecordBatch, colliding_rows: IntArray) -> pa.StringArray:
    """Return the chunk's ids, with `~<text hash>` appended at `colliding_rows`."""
    is_colliding = np.zeros(len(chunk), bool)
    is_colliding[colliding_rows] = True
    return transform_rows(
        chunk["id"],
        is_colliding,
        lambda ids: concat_strings(ids, "~", hashes_to_hex(to_numpy(chunk["text_hash"])[is_colliding])),
    )


def _load_chunk_pairs(chunk_index: int, pair_paths: list[Path]) -> IntArray:
    """Return the distinct pairs whose first segment is in this chunk, in the layout of `PAIRS_FILE`."""
    pair_slices = []
    for path in pair_paths:
        pairs = np.load(path, mmap_mode="r")
        start, stop = np.searchsorted(pairs[0], [chunk_index << ROW_BITS, (chunk_index + 1) << ROW_BITS])
        pair_slices.append(pairs[:, start:stop])
    pairs = np.concatenate(pair_slices, axis=1)
    pairs = pairs[:, np.lexsort(pairs)]
    return pairs[:, find_run_starts(pairs[0]) | find_run_starts(pairs[1]) | find_run_starts(pairs[2])]


def _find_preferred_duplicates(
    all_chunks: SegmentChunks, chunk_index: int, chunk: pa.RecordBatch, pairs: IntArray, min_similarity: float
) -> IntArray:
    """Return, for each segment of `chunk`, the locator of its most preferred verified duplicate, or -1."""
    is_verified = pairs[2] != SIMILAR_SKETCH
    unverified_indices = np.flatnonzero(~is_verified)
    for start in range(0, len(unverified_indices), _PAIRS_PER_BATCH):
        pair_indices = unverified_indices[start : start + _PAIRS_PER_BATCH]
        is_verified[pair_indices] = _verify_pairs(all_chunks, pairs[:2, pair_indices], min_similarity)
    rows, duplicate_locators = pairs[0, is_verified] & ROW_MASK, pairs[1, is_verified]
    duplicate_splits = to_numpy(gather_rows(all_chunks.paths, duplicate_locators, ["split"])["split"])
    order = np.lexsort((duplicate_locators, -duplicate_splits, rows))
    preferred_pairs = order[find_run_starts(rows[order])]
    duplicate_of_row = to_numpy(chunk["duplicate_of_row"])
    duplicate_of_locator = np.where(duplicate_of_row < 0, -1, make_locators(chunk_index, duplicate_of_row))
    duplicate_of_locator[rows[preferred_pairs]] = duplicate_locators[preferred_pairs]
    return duplicate_of_locator


def _verify_pairs(all_chunks: SegmentChunks, pairs: IntArray, min_similarity: float) -> BoolArray:
    """Return whether each column of `pairs`, which holds two locators, is a pair of near-duplicates."""
    locators, inverse = np.unique(pairs, return_inverse=True)
    segments = gather_rows(all_chunks.paths, locators, ["utterances", "is_strict"])
    row_pairs = inverse.reshape(2, -1).T
    is_strict = to_numpy(segments["is_strict"])[row_pairs].any(axis=1)
    is_verified = np.zeros(len(row_pairs), bool)
    if is_strict.any():
        dialogs = make_comparable_dialogs(segments["utterances"])
        is_verified[is_strict] = [
            are_equivalent(dialogs[first], dialogs[second], min_similarity)
            for first, second in row_pairs[is_strict].tolist()
        ]
    if not is_strict.all():
        encoded_dialogs = encode_words_as_characters(segments["utterances"])
        both_templated = np.array(all_chunks.templated)[pairs[:, ~is_strict] >> ROW_BITS].all(axis=0).tolist()
        is_verified[~is_strict] = [
            are_near_duplicates(encoded_dialogs[first], encoded_dialogs[second], min_similarity, templated)
            for (first, second), templated in zip(row_pairs[~is_strict].tolist(), both_templated, strict=True)
        ]
    return is_verified
