"""The index of each shard's turns: computed once, then memory-mapped."""

import hashlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import flatten_list_array, get_segment_positions, match_value, to_numpy
from galaxy_data.common.arrow_io import load_batch
from galaxy_data.common.batch_cache import load_cached_batch, save_cached_batch
from galaxy_data.common.paths import get_cache_directory
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.schemas import get_act_bitmasks

_LAYOUT_VERSION = 4
UNLABELED = -1


def load_or_compute_batch(key: object, compute: Callable[[], pa.RecordBatch]) -> pa.RecordBatch:
    name = hashlib.sha256(ascii((_LAYOUT_VERSION, ACTS, key)).encode()).hexdigest()[:32]
    path = get_cache_directory() / "turns" / f"{name}.arrow"
    if (batch := load_cached_batch(path)) is not None:
        return batch
    save_cached_batch(path, compute())
    return load_batch(path)


def index_turns(dialogs: pa.RecordBatch) -> pa.RecordBatch:
    """Return one row per turn. `position` is the index in its dialog, and `speaker` an index into `SPEAKERS`."""
    turns, offsets = flatten_list_array(dialogs["turns"])
    return pa.record_batch(
        {
            "position": get_segment_positions(offsets).astype(np.int32),
            "speaker": match_value(turns.field("speaker"), "system").astype(np.int8),
            "act_bitmask": np.where(to_numpy(turns.field("acts").is_valid()), get_act_bitmasks(turns), UNLABELED),
        }
    )
