import pyarrow as pa
import pytest
from helpers import REPOSITORY

from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.schemas import DIALOG_SCHEMA, LABELED_DIALOG_SCHEMA


@pytest.mark.parametrize(
    ("name", "schema"), [("unida", DIALOG_SCHEMA), ("undial", DIALOG_SCHEMA), ("labeled", LABELED_DIALOG_SCHEMA)]
)
def test_format_1_rows_gain_null_slots_and_state_and_nothing_else(name, schema):
    corpus = Corpus.open(REPOSITORY / "tests/version_1" / name)
    shard = corpus.manifest.select_shards("data")[0]
    stored_rows = pa.ipc.open_stream((corpus.directory / shard.path).read_bytes()).read_all().to_pylist()
    expected_rows = [
        row | {"turns": [turn | {"slots": None, "state": None} for turn in row["turns"]]} for row in stored_rows
    ]
    batch = corpus.read_shard(shard)
    assert batch.schema.equals(schema, check_metadata=True)
    assert batch.to_pylist() == expected_rows
