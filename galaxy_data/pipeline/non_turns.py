"""Removing the messages that are not turns, such as prompts and private notes, before a dialog is segmented."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    IntArray,
    flatten_list_array,
    lengths_to_offsets,
    make_list_array,
    sum_segments,
    to_numpy,
)
from galaxy_data.readers.logs.message_table import NON_TURN_REASONS


class NonTurnFilter:
    """Counts what it removes. Non-turns neither cut a dialog nor enter the rejects."""

    def __init__(self) -> None:
        self._removed: list[IntArray] = []

    def remove(self, dialogs: pa.RecordBatch, utterance_indices: IntArray) -> tuple[pa.RecordBatch, IntArray]:
        """Return `dialogs` and their `utterance_indices` without non-turns, and without the dialogs left empty."""
        turns, offsets = flatten_list_array(dialogs["turns"])
        if turns.field("reason").null_count == len(turns):
            return dialogs, utterance_indices
        codes = to_numpy(pc.index_in(turns.field("reason"), pa.array(NON_TURN_REASONS)).fill_null(-1))
        if (is_turn := codes < 0).all():
            return dialogs, utterance_indices
        self._removed.append(utterance_indices[~is_turn] * len(NON_TURN_REASONS) + codes[~is_turn])
        turn_counts = sum_segments(is_turn, offsets)
        kept = make_list_array(turns.filter(is_turn), lengths_to_offsets(turn_counts[turn_counts > 0]))
        dialogs = dialogs.filter(turn_counts > 0).set_column(
            dialogs.schema.get_field_index("turns"), "turns", kept
        )
        return dialogs, utterance_indices[is_turn]

    def count_reasons(self) -> dict[str, int]:
        """Count each removed message once, even if it is in several branches of a reply tree."""
        codes = np.unique(np.concatenate(self._removed)) % len(NON_TURN_REASONS) if self._removed else []
        return {NON_TURN_REASONS[code]: count for code, count in Counter(map(int, codes)).items()}
