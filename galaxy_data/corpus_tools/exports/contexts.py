"""The context of a turn: the turns before it in its dialog."""

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import IntArray, concat_ranges, lengths_to_offsets, make_list_array

# GALAXY reads at most the last 15 turns. Without a limit, output size is quadratic in dialog length.
MAX_CONTEXT_TURNS = 15


def get_context_lengths(turn_positions: IntArray) -> IntArray:
    """Return the number of context turns of the turns at `turn_positions` in their dialogs."""
    return np.minimum(turn_positions, MAX_CONTEXT_TURNS)


def take_contexts(texts: pa.StringArray, turn_indices: IntArray, context_lengths: IntArray) -> pa.ListArray:
    """Return, for each of `turn_indices`, the `context_lengths` elements of `texts` before it, oldest first."""
    context_texts = texts.take(concat_ranges(turn_indices - context_lengths, context_lengths))
    return make_list_array(context_texts, lengths_to_offsets(context_lengths))
