"""Converts the rows of earlier format versions to the current schemas."""

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import flatten_list_array, make_list_array
from galaxy_data.corpus_format.schemas import DIALOG_SCHEMA, LABELED_DIALOG_SCHEMA, SIGNATURE_SCHEMA, TURN_TYPE

_FORMAT_1_SIGNATURE_COLUMNS = ["id", "utterances", "whole", "templated"]
_FORMAT_1_TURN_FIELDS = ("speaker", "text", "acts", "native_acts", "source_turns")
_FORMAT_1_TURNS_TYPE = pa.list_(pa.struct([TURN_TYPE.field(name) for name in _FORMAT_1_TURN_FIELDS]))


def upgrade_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Add the fields that a format 1 batch of dialogs or signatures lacks. Any other is returned unchanged."""
    if batch.schema.names == _FORMAT_1_SIGNATURE_COLUMNS:
        prompts = make_list_array(pa.array([], pa.uint64()), np.zeros(len(batch) + 1, np.int64))
        return pa.record_batch(
            [*batch.columns, prompts, pa.nulls(len(batch), pa.uint64())], schema=SIGNATURE_SCHEMA
        )
    if "turns" not in batch.schema.names or batch["turns"].type != _FORMAT_1_TURNS_TYPE:
        return batch
    turns, offsets = flatten_list_array(batch["turns"])
    columns = [
        turns.field(field.name) if field.name in _FORMAT_1_TURN_FIELDS else pa.nulls(len(turns), field.type)
        for field in TURN_TYPE
    ]
    upgraded_turns = make_list_array(pa.StructArray.from_arrays(columns, fields=list(TURN_TYPE)), offsets)
    schema = LABELED_DIALOG_SCHEMA if "predicted_acts" in batch.schema.names else DIALOG_SCHEMA
    batch = batch.set_column(batch.schema.get_field_index("turns"), "turns", upgraded_turns)
    return batch.replace_schema_metadata(schema.metadata)
