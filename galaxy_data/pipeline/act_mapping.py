"""Applies a source's act map to a batch of dialogs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.source_rules import SourceRules
from galaxy_data.cleaning.utterances import UtteranceBatch
from galaxy_data.common.arrays import IntArray, get_segment_ids, to_numpy
from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.act_maps import ActMap, UnmappedLabelError
from galaxy_data.corpus_format.acts import ACTS

NO_ACT = -1


class UtteranceActs(NamedTuple):
    native_acts: pa.ListArray
    """Each utterance's native acts."""
    bitmasks: pa.UInt32Array
    """Each utterance's unified acts. Null if it is unlabeled, or if the source has no act map."""
    native_bitmasks: IntArray
    """For each of the flattened `native_acts`, its unified acts."""
    slot_act_ids: IntArray
    """For each of the flattened `native_acts`, the unified act of its slots, or `NO_ACT`."""


def map_acts(dialogs: pa.RecordBatch, batch: UtteranceBatch, rules: SourceRules) -> UtteranceActs:
    """Apply `rules.act_map` to `dialogs` (`RAW_DIALOG_SCHEMA`), whose normalized utterances `batch` holds.

    A label that matches no rule raises `GalaxyError`.
    """
    if rules.act_map is None:
        return _match_act_names(dialogs["turns"].flatten())
    return _apply_act_map(dialogs, batch, rules.act_map)


def _match_act_names(turns: pa.StructArray) -> UtteranceActs:
    """Without an act map, only turns with slots keep their native acts, and only slots get a unified act.

    It is the act that has the name of their native label, such as `inform` or `request`.
    """
    native_acts = pc.if_else(turns.field("slots").is_valid(), turns.field("native_acts"), None)
    labels = pc.utf8_lower(pc.replace_substring_regex(native_acts.flatten(), r"(?s)\(.*", ""))
    act_ids = to_numpy(pc.index_in(labels, pa.array(ACTS)).fill_null(NO_ACT))
    return UtteranceActs(native_acts, pa.nulls(len(turns), pa.uint32()), np.zeros(len(labels), np.uint32), act_ids)


def _apply_act_map(dialogs: pa.RecordBatch, batch: UtteranceBatch, act_map: ActMap) -> UtteranceActs:
    turns = dialogs["turns"].flatten()
    native_acts = turns.field("native_acts")
    try:
        mapped = act_map.map_acts(native_acts, turns.field("speaker"), batch.texts, batch.dialog_offsets)
    except UnmappedLabelError as error:
        dialog = dialogs.slice(get_segment_ids(batch.dialog_offsets)[error.utterance_index], 1).to_pylist()[0]
        turn = turns[error.utterance_index].as_py()
        raise GalaxyError(
            f"{dialog['file']}: dialog {dialog['id'] or 'without id'}, turn {turn['source_turn']}: "
            f"the act map has no rule for the {turn['speaker']} label {error.label!r}"
        ) from None
    bitmasks = pa.array(mapped.utterance_bitmasks, pa.uint32(), mask=to_numpy(native_acts.is_null()))
    return UtteranceActs(native_acts, bitmasks, mapped.native_bitmasks, mapped.slot_act_ids)
