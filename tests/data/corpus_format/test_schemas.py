"""The feature metadata of the shard schemas, compared with what `datasets` writes."""

import json

import pytest
from datasets import ClassLabel, Features, List, Value

from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.schemas import DIALOG_SCHEMA, LABELED_DIALOG_SCHEMA, REJECT_SCHEMA

STRING, ACT_LIST = Value("string"), List(ClassLabel(names=list(ACTS)))
SLOT_VALUE = {"domain": STRING, "slot": STRING, "value": STRING}
SLOT = {"act": ACT_LIST.feature, **SLOT_VALUE, "start": Value("int32"), "end": Value("int32")}
TURN = {
    "speaker": STRING,
    "text": STRING,
    "acts": ACT_LIST,
    "native_acts": List(STRING),
    "source_turns": List(STRING),
    "slots": List(SLOT),
    "state": List(SLOT_VALUE),
}
DIALOG = {"id": STRING, "source": STRING, "domains": List(STRING), "meta": STRING, "turns": List(TURN)}
PREDICTIONS = {"predicted_acts": List(ACT_LIST), "gates": List(Value("float32"))}
REJECT_COLUMNS = ["id", "source", "split", "source_turn", "speaker", "text", "reason", "duplicate_of"]


@pytest.mark.parametrize(
    ("schema", "features"),
    [
        (DIALOG_SCHEMA, DIALOG),
        (LABELED_DIALOG_SCHEMA, DIALOG | PREDICTIONS),
        (REJECT_SCHEMA, dict.fromkeys(REJECT_COLUMNS, STRING)),
    ],
    ids=["dialogs", "labeled dialogs", "rejects"],
)
def test_schema_and_metadata_equal_those_of_datasets(schema, features):
    expected = Features(features).arrow_schema
    assert schema == expected
    assert json.loads(schema.metadata[b"huggingface"]) == json.loads(expected.metadata[b"huggingface"])
    assert Features.from_arrow_schema(schema) == Features(features)
