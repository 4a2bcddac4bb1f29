"""The sample stage: seeded sampling after deduplication, so that a sample is a subset of the full build."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from galaxy_data.common.arrays import to_numpy
from galaxy_data.common.arrow_io import load_batch
from galaxy_data.common.hashing import combine_hashes, hashes_to_uniform, mix_hashes


@dataclass(frozen=True)
class SamplingSpec:
    seed: int
    fraction: float = 1.0
    """A segment is kept if its sampling key is below this value."""


def compute_sampling_keys(decisions: pa.RecordBatch, seed: int) -> npt.NDArray[np.float64]:
    """Return a value in [0, 1) for each segment, which depends only on `seed` and its `text_hash`."""
    seed_hash = mix_hashes(np.array([seed], np.uint64))
    return hashes_to_uniform(combine_hashes(seed_hash, to_numpy(decisions["text_hash"])))


def compute_sampling_scale(
    output_directory: Path, decision_paths: list[Path], fractions: list[float], seed: int, max_rows: int
) -> float:
    """Return the multiplier, at most 1, of each chunk's entry in `fractions` that leaves `max_rows` rows."""
    lowest_keys = np.empty(0)
    for path, fraction in zip(decision_paths, fractions, strict=True):
        decisions = load_batch(path)
        is_eligible = (
            to_numpy(decisions["is_candidate"])
            & (to_numpy(decisions["duplicate_of_locator"]) < 0)
            & to_numpy(decisions["held_out_id"].is_null())
        )
        lowest_keys = np.concatenate([lowest_keys, compute_sampling_keys(decisions, seed)[is_eligible] / fraction])
        if len(lowest_keys) > max_rows:
            lowest_keys = np.partition(lowest_keys, max_rows)[: max_rows + 1]
    if len(lowest_keys) <= max_rows:
        return 1.0
    return min(1.0, float(lowest_keys[:max_rows].max() + lowest_keys[max_rows]) / 2)
