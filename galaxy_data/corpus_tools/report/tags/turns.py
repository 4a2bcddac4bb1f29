"""A columnar view of the tagged acts of a batch of dialogs."""

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    flatten_list_array,
    match_value,
    reduce_segments,
    to_numpy,
)
from galaxy_data.corpus_format.acts import ACTS, acts_to_bitmask


class TaggedTurns:
    """The turns of all dialogs of `batch`, in flat arrays. A tag is one act of one turn.

    Attributes:
        offsets: The turns of dialog `i` have the indices `offsets[i]:offsets[i + 1]`.
        tag_offsets: The tags of turn `i` have the indices `tag_offsets[i]:tag_offsets[i + 1]`.
        tag_groups: For each tag, `speaker_index * len(ACTS) + act_index`.
        bitmasks: For each turn, a bitmask of its tagged acts.
    """

    def __init__(self, batch: pa.RecordBatch) -> None:
        turns, self.offsets = flatten_list_array(batch["turns"])
        tag_acts, self.tag_offsets = flatten_list_array(batch["tagged_acts"].flatten())
        self.texts = turns.field("text")
        self.is_system = match_value(turns.field("speaker"), "system")
        act_indices = to_numpy(tag_acts).astype(np.int32)
        self.tag_groups = np.repeat(self.is_system, np.diff(self.tag_offsets)) * len(ACTS) + act_indices
        self.bitmasks = reduce_segments(np.bitwise_or, 1 << act_indices, self.tag_offsets)
        self.indices = np.arange(len(turns))

    def has_any_act(self, *acts: str) -> BoolArray:
        return self.bitmasks & acts_to_bitmask(acts) != 0

    def find_first(self, turn_mask: BoolArray) -> IntArray:
        """Return the index of each dialog's first turn in `turn_mask`, or -1 if it has none."""
        turn_count = len(self.indices)
        distances = reduce_segments(np.maximum, turn_mask * (turn_count - self.indices), self.offsets)
        return np.where(distances > 0, turn_count - distances, -1)

    def find_last(self, turn_mask: BoolArray) -> IntArray:
        """Return the index of each dialog's last turn in `turn_mask`, or -1 if it has none."""
        return reduce_segments(np.maximum, turn_mask * (self.indices + 1), self.offsets) - 1

    def broadcast_to_turns(self, dialog_values: IntArray) -> IntArray:
        return np.repeat(dialog_values, np.diff(self.offsets))
