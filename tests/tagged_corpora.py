"""Tagged corpora whose tags are chosen by the test instead of a model."""

import json

import pyarrow as pa

from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.corpus import Corpus

PROBABILITY = 0.75


def append_tag_columns(batch, dialog_acts):
    """Append `dialog_acts`, which holds a list of act names for each turn of each dialog."""
    act_indices = [[list(map(ACTS.index, acts)) for acts in turn_acts] for turn_acts in dialog_acts]
    probabilities = [[[PROBABILITY] * len(acts) for acts in turn_acts] for turn_acts in dialog_acts]
    batch = batch.append_column("tagged_acts", pa.array(act_indices, pa.list_(pa.list_(pa.int64()))))
    return batch.append_column(
        "tagged_act_probabilities", pa.array(probabilities, pa.list_(pa.list_(pa.float32())))
    )


def make_tagged_batch(scripts):
    """Return a dialog per script. In `u:hi,request s:`, the user has two acts and then the system has none."""
    dialogs = [[turn.split(":") for turn in script.split()] for script in scripts]
    speakers = {"u": "user", "s": "system"}
    turns = [[{"speaker": speakers[speaker], "text": acts} for speaker, acts in dialog] for dialog in dialogs]
    dialog_acts = [[acts.replace(",", " ").split() for _, acts in dialog] for dialog in dialogs]
    return append_tag_columns(pa.record_batch({"id": scripts, "turns": turns}), dialog_acts)


def tag_in_place(directory, get_turn_acts):
    """Tag each row of the corpus in `directory` with `get_turn_acts(row)`, and store two rows per batch."""
    corpus = Corpus.open(directory)
    manifest = json.loads((directory / "manifest.json").read_bytes()) | {"tagged_by": "ab" * 32}
    for shard in corpus.manifest.select_shards("data"):
        rows, path = corpus.read_shard(shard), directory / shard.path
        rows = append_tag_columns(rows, list(map(get_turn_acts, rows.to_pylist())))
        with pa.ipc.new_stream(buffer := pa.BufferOutputStream(), rows.schema) as writer:
            writer.write_table(pa.table(rows), max_chunksize=2)
        path.write_bytes(buffer.getvalue())
        entry = next(entry for entry in manifest["shards"] if entry["path"] == shard.path)
        entry |= {"size": path.stat().st_size, "sha256": compute_file_checksum(path)}
    (directory / "manifest.json").write_text(json.dumps(manifest))
    return Corpus.open(directory)
