"""The Arrow schemas of a corpus, with the metadata from which `datasets` reads their features."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import IntArray, flatten_list_array, reduce_segments, to_numpy
from galaxy_data.corpus_format.acts import ACTS

STRING_LIST_TYPE = pa.list_(pa.string())
SLOT_TYPE = pa.struct(
    {
        "act": pa.int64(),
        "domain": pa.string(),
        "slot": pa.string(),
        "value": pa.string(),
        # A half-open range of code points in the turn's text, or null.
        "start": pa.int32(),
        "end": pa.int32(),
    }
)
STATE_VALUE_TYPE = pa.struct({"domain": pa.string(), "slot": pa.string(), "value": pa.string()})
TURN_TYPE = pa.struct(
    {
        "speaker": pa.string(),
        "text": pa.string(),
        "acts": pa.list_(pa.int64()),
        "native_acts": STRING_LIST_TYPE,
        "source_turns": STRING_LIST_TYPE,
        "slots": pa.list_(SLOT_TYPE),
        "state": pa.list_(STATE_VALUE_TYPE),
    }
)


def _serialize_feature(name: str, data_type: pa.DataType) -> dict[str, Any]:
    """Return the `datasets` feature of a field in its serialized form. Integer acts are class labels."""
    if pa.types.is_struct(data_type):
        return {field.name: _serialize_feature(field.name, field.type) for field in data_type}
    if pa.types.is_list(data_type):
        return {"feature": _serialize_feature(name, data_type.value_type), "_type": "List"}
    if name.endswith(("act", "acts")) and pa.types.is_integer(data_type):
        return {"names": list(ACTS), "_type": "ClassLabel"}
    return {"dtype": {"float": "float32"}.get(str(data_type), str(data_type)), "_type": "Value"}


def attach_features(schema: pa.Schema) -> pa.Schema:
    """Add the metadata that `datasets.Features.arrow_schema` writes, without the slow import of `datasets`."""
    features = _serialize_feature("", pa.struct(schema))
    return schema.with_metadata({"huggingface": json.dumps({"info": {"features": features}})})


DIALOG_SCHEMA = attach_features(
    pa.schema(
        {
            "id": pa.string(),
            "source": pa.string(),
            "domains": STRING_LIST_TYPE,
            "meta": pa.string(),
            "turns": pa.list_(TURN_TYPE),
        }
    )
)
# The optional columns, which `label` and `tag` add. Each has one element per turn.
_LABEL_COLUMNS = {"predicted_acts": pa.list_(pa.list_(pa.int64())), "gates": pa.list_(pa.float32())}
_TAG_COLUMNS = {
    "tagged_acts": pa.list_(pa.list_(pa.int64())),
    "tagged_act_probabilities": pa.list_(pa.list_(pa.float32())),
}
REJECT_SCHEMA = attach_features(
    pa.schema(
        dict.fromkeys(
            ["id", "source", "split", "source_turn", "speaker", "text", "reason", "duplicate_of"], pa.string()
        )
    )
)
SIGNATURE_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "utterances": pa.list_(pa.uint64()),
        "whole": pa.uint64(),
        "templated": pa.bool_(),
        # Those of `utterances` of which one is enough for a leak. Empty in format 1.
        "prompts": pa.list_(pa.uint64()),
        # The hash of the speakers and texts before turns were merged. Null in format 1.
        "text_hash": pa.uint64(),
    }
)


def get_dialog_schema(is_labeled: bool, is_tagged: bool) -> pa.Schema:
    """Return the schema of a corpus's dialogs, with the columns of `label` and of `tag` if it has them."""
    columns = (_LABEL_COLUMNS if is_labeled else {}) | (_TAG_COLUMNS if is_tagged else {})
    return attach_features(pa.schema([*DIALOG_SCHEMA, *columns.items()]))


LABELED_DIALOG_SCHEMA = get_dialog_schema(is_labeled=True, is_tagged=False)


def set_prediction_columns(dialogs: pa.RecordBatch, **new_columns: pa.Array) -> pa.RecordBatch:
    """Return `dialogs` with the columns of `label` or of `tag` added or replaced."""
    columns = dict(zip(dialogs.schema.names, dialogs.columns, strict=True)) | new_columns
    schema = get_dialog_schema("predicted_acts" in columns, "tagged_acts" in columns)
    return pa.record_batch([columns[name] for name in schema.names], schema=schema)


def get_act_bitmasks(turns: pa.StructArray) -> IntArray:
    """Return one bitmask per turn, in which bit i is set if the turn has `ACTS[i]`."""
    acts, offsets = flatten_list_array(turns.field("acts"))
    return reduce_segments(np.bitwise_or, 1 << to_numpy(acts).astype(np.int32), offsets)


def decode_dialogs(rows: pa.RecordBatch) -> list[dict[str, Any]]:
    """Convert `rows` to dictionaries, replacing act indices with act names."""
    dialogs = rows.to_pylist()
    for dialog in dialogs:
        for turn in dialog["turns"]:
            turn["acts"] = turn["acts"] and [ACTS[act] for act in turn["acts"]]
            for slot in turn["slots"] or ():
                slot["act"] = None if slot["act"] is None else ACTS[slot["act"]]
        for column in dialog.keys() & {"predicted_acts", "tagged_acts"}:
            dialog[column] = [acts and [ACTS[act] for act in acts] for acts in dialog[column]]
    return dialogs
