"""Which turns, and which of their acts, are used in training, evaluation and export."""

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import BoolArray, IntArray, match_value, to_numpy
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS
from galaxy_data.corpus_format.manifest import SourceEntry


def select_response_turns(turn_positions: IntArray, is_system: BoolArray, peers: bool) -> BoolArray:
    """Return a mask of the system turns, or of all turns if the speakers are `peers`.

    `turn_positions` holds each turn's index in its dialog. A first turn has no context and is never selected.
    """
    return (turn_positions > 0) & (peers | is_system)


def compute_act_masks(turns: pa.StructArray, source: SourceEntry) -> BoolArray:
    """Return [turns, acts]: true where the turn is annotated, and `source` can give the act to its speaker."""
    coverage = np.array([np.isin(ACTS, (source.act_coverage or {}).get(speaker, [])) for speaker in SPEAKERS])
    speaker_indices = match_value(turns.field("speaker"), "system").astype(np.int8)
    return coverage[speaker_indices] & to_numpy(turns.field("acts").is_valid())[:, None]
