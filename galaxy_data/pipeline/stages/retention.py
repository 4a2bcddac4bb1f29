"""The first step of the write stage: decides which segments and utterances are kept, and why the rest are not."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.drop_reasons import DROP_REASONS, KEPT, DropReasons
from galaxy_data.common.arrays import BoolArray, IntArray, flatten_list_array, get_segment_ids, to_numpy
from galaxy_data.common.arrow_io import load_batch
from galaxy_data.pipeline.batch_schemas import TRAIN
from galaxy_data.pipeline.stages.chunks import gather_rows
from galaxy_data.pipeline.stages.sample import SamplingSpec, compute_sampling_keys


@dataclass(frozen=True)
class ChunkGroup:
    """The chunks of one clean task. A post may occur in several of them, with the same `utterance_index`."""

    chunk_paths: dict[int, Path]
    """By chunk index."""
    utterance_count: int


@dataclass
class ChunkRetention:
    """The final outcome for the segment chunk at `path`."""

    path: Path
    segment_ids: pa.StringArray
    """For each segment, its unique id."""
    is_segment_kept: BoolArray
    duplicate_of: pa.StringArray
    """For each segment, the id of the dialog that it duplicates or leaks, or null."""
    utterance_indices: IntArray
    """For each utterance, its `utterance_index`."""
    drop_reasons: IntArray
    """For each utterance, an index into `DROP_REASONS`, or `KEPT`."""


class GroupRetention:
    """The final outcome for a `ChunkGroup`. A post is kept if any occurrence is; otherwise it is rejected once."""

    def __init__(self, group: ChunkGroup, decision_paths: list[Path], sampling: SamplingSpec) -> None:
        self._chunks = [
            resolve_chunk(path, index, decision_paths, sampling) for index, path in group.chunk_paths.items()
        ]
        # The minimum over an utterance's occurrences is `KEPT`, or else the reason with the highest precedence.
        self._drop_reasons = np.full(group.utterance_count, len(DROP_REASONS), np.int8)
        for chunk in self._chunks:
            np.minimum.at(self._drop_reasons, chunk.utterance_indices, chunk.drop_reasons)
        self.kept_utterance_count = int((self._drop_reasons == KEPT).sum())

    def iterate_chunks(self) -> Iterator[tuple[ChunkRetention, IntArray]]:
        """Yield each chunk with the positions, among its utterances, of those to write to the rejects."""
        unreported = self._drop_reasons.copy()
        for chunk in self._chunks:
            indices, reasons = chunk.utterance_indices, chunk.drop_reasons
            positions = np.flatnonzero((reasons != KEPT) & (reasons == unreported[indices]))
            positions = np.sort(positions[np.unique(indices[positions], return_index=True)[1]])
            unreported[indices[positions]] = KEPT
            yield chunk, positions


def resolve_chunk(
    path: Path, chunk_index: int, decision_paths: list[Path], sampling: SamplingSpec
) -> ChunkRetention:
    """Combine the drop reasons of the clean stage with the dedup decisions and the sampling."""
    decisions = load_batch(decision_paths[chunk_index])
    duplicate_of_locator = to_numpy(decisions["duplicate_of_locator"])
    is_duplicate = duplicate_of_locator >= 0
    root_locators = _find_root_duplicates(decision_paths, duplicate_of_locator[is_duplicate])
    roots = gather_rows(decision_paths, root_locators, ["id", "split", "text_hash"])
    is_exact_duplicate, duplicates_held_out = np.zeros((2, len(decisions)), bool)
    is_exact_duplicate[is_duplicate] = (
        to_numpy(roots["text_hash"]) == to_numpy(decisions["text_hash"])[is_duplicate]
    )
    duplicates_held_out[is_duplicate] = to_numpy(roots["split"]) != TRAIN
    is_held_out_duplicate = is_duplicate & (to_numpy(decisions["split"]) != TRAIN)
    is_leak = to_numpy(decisions["held_out_id"].is_valid()) & ~duplicates_held_out & ~is_held_out_duplicate

    segment_reasons = DropReasons(np.full(len(decisions), KEPT))
    segment_reasons.assign("benchmark_overlap", is_leak)
    segment_reasons.assign("duplicate", is_exact_duplicate)
    segment_reasons.assign("near_duplicate", is_duplicate)
    segment_reasons.assign("not_sampled", compute_sampling_keys(decisions, sampling.seed) >= sampling.fraction)
    root_ids = pc.replace_with_mask(pa.nulls(len(decisions), pa.string()), pa.array(is_duplicate), roots["id"])

    utterances, offsets = flatten_list_array(load_batch(path)["utterances"])
    clean_reasons = to_numpy(utterances.field("drop_reason"))
    return ChunkRetention(
        path=path,
        segment_ids=decisions["id"],
        is_segment_kept=segment_reasons.is_kept & to_numpy(decisions["is_candidate"]),
        duplicate_of=pc.if_else(is_leak, decisions["held_out_id"], root_ids),
        utterance_indices=to_numpy(utterances.field("utterance_index")).copy(),
        drop_reasons=np.where(
            clean_reasons == KEPT, segment_reasons.codes[get_segment_ids(offsets)], clean_reasons
        ),
    )


def _find_root_duplicates(decision_paths: list[Path], locators: IntArray) -> IntArray:
    """Follow `duplicate_of_locator` from each of `locators` to a segment that has no preferred duplicate."""
    roots, inverse = np.unique(locators, return_inverse=True)
    unresolved = np.arange(len(roots))
    while len(unresolved):
        parents = to_numpy(gather_rows(decision_paths, roots[unresolved], ["duplicate_of_locator"]).column(0))
        unresolved = unresolved[parents >= 0]
        roots[unresolved] = parents[parents >= 0]
    return roots[inverse]
