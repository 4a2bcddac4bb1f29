"""Columnar conversion of dialogs to one row per turn."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    flatten_list_array,
    get_segment_ids,
    get_segment_positions,
    lengths_to_offsets,
    make_list_array,
    slice_by_size,
    to_numpy,
)
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.manifest import SourceEntry
from galaxy_data.corpus_format.turns import compute_act_masks
from galaxy_data.corpus_tools.exports.contexts import get_context_lengths, take_contexts
from galaxy_data.corpus_tools.exports.job import PREDICTION_COLUMNS

_TEXT_BYTES_PER_BATCH = 8 << 20


def convert_to_turn_rows(dialogs: pa.RecordBatch, source: SourceEntry) -> Iterator[pa.RecordBatch]:
    """Yield one row per turn of `dialogs`, in batches with about `_TEXT_BYTES_PER_BATCH` of text each."""
    turns, offsets = flatten_list_array(dialogs["turns"])
    texts, dialog_indices, positions = (
        turns.field("text"),
        get_segment_ids(offsets),
        get_segment_positions(offsets),
    )
    turn_indices, context_lengths = np.arange(len(turns)), get_context_lengths(positions)
    byte_offsets = lengths_to_offsets(to_numpy(pc.binary_length(texts)))
    row_sizes = byte_offsets[turn_indices + 1] - byte_offsets[turn_indices - context_lengths]
    row_sizes += to_numpy(pc.binary_length(dialogs["meta"]))[dialog_indices]
    predictions = {name: dialogs[name].flatten() for name in PREDICTION_COLUMNS if name in dialogs.schema.names}
    for rows in slice_by_size(row_sizes, _TEXT_BYTES_PER_BATCH):
        yield pa.record_batch(
            {
                "dialog_id": dialogs["id"].take(dialog_indices[rows]),
                "turn_index": pa.array(positions[rows], pa.int32()),
                **{name: dialogs[name].take(dialog_indices[rows]) for name in ("source", "domains", "meta")},
                "context": take_contexts(texts, turn_indices[rows], context_lengths[rows]),
                **dict(zip(turns.type.names, turns[rows].flatten(), strict=True)),
                "act_mask": _build_act_mask_column(turns[rows], source),
                **{name: column[rows] for name, column in predictions.items()},
            }
        )


def _build_act_mask_column(turns: pa.StructArray, source: SourceEntry) -> pa.ListArray:
    """Return one boolean per turn and act: whether the turn's `acts` say if it has that act."""
    masks = compute_act_masks(turns, source)
    return make_list_array(pa.array(masks.ravel()), np.arange(len(turns) + 1) * len(ACTS))
