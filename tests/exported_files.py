"""Reads the files that `export` writes."""

import ast
import json
import zipfile
from itertools import pairwise

import pyarrow.parquet as pq

import galaxy_data


def export_json_lines(corpus, export_format, directory, **options):
    galaxy_data.export(corpus, directory, format=export_format, quiet=True, **options)
    paths = sorted(directory.glob("*.jsonl"))
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def export_parquet_rows(corpus, export_format, directory, **options):
    galaxy_data.export(corpus, directory, format=export_format, quiet=True, **options)
    return [row for path in sorted(directory.glob("data/*")) for row in pq.read_table(path).to_pylist()]


def read_convlab_archive(path):
    with zipfile.ZipFile(path) as archive:
        return [json.loads(archive.read(f"data/{name}.json")) for name in ("dialogues", "ontology")]


def export_convlab(corpus, directory, **options):
    """Return the exported dialogs and ontology, after checking them against the format's rules."""
    galaxy_data.export(corpus, directory, format="convlab", quiet=True, **options)
    dialogs, ontology = read_convlab_archive(directory / "data.zip")
    assert json.loads((directory / "dummy_data.json").read_text(encoding="ascii")) == dialogs[:10]
    check_convlab_dataset(dialogs, ontology)
    return dialogs, ontology


def check_convlab_dataset(dialogs, ontology):
    slots = {
        (domain, name): slot
        for domain, entry in ontology["domains"].items()
        for name, slot in entry["slots"].items()
    }
    for slot in slots.values():
        assert bool(slot["possible_values"]) == slot["is_categorical"]
        assert not {"", "dontcare", "?"} & {value.lower() for value in slot["possible_values"]}
    for domain, values in ontology["state"].items():
        assert all((domain, name) in slots and value == "" for name, value in values.items())
    declared_acts = {
        (act_type, speaker, act["intent"], act["domain"], act["slot"])
        for act_type, literals in ontology["dialogue_acts"].items()
        for act in map(ast.literal_eval, literals)
        for speaker in ("user", "system")
        if act[speaker]
    }
    assert len({dialog["dialogue_id"] for dialog in dialogs}) == len(dialogs)
    for dialog in dialogs:
        name, split, number = dialog["dialogue_id"].split("-")
        assert (name, split, number.isdigit()) == (dialog["dataset"], dialog["data_split"], True)
        assert set(dialog["domains"]) <= set(ontology["domains"])
        assert [turn["utt_idx"] for turn in dialog["turns"]] == list(range(len(dialog["turns"])))
        assert all(first["speaker"] != second["speaker"] for first, second in pairwise(dialog["turns"]))
        for turn in dialog["turns"]:
            assert "state" not in turn or turn["speaker"] == "user"
            for domain, values in turn.get("state", {}).items():
                assert set(values) == set(ontology["state"][domain])
            for act_type, act in list_typed_acts(turn):
                assert (act_type, turn["speaker"], act["intent"], act["domain"], act["slot"]) in declared_acts
                assert act["intent"] in ontology["intents"]
                assert ("value" in act) == (act_type != "binary")
                if "value" in act:
                    assert act["domain"] in dialog["domains"]
                    assert slots[act["domain"], act["slot"]]["is_categorical"] == (act_type == "categorical")
                if "start" in act:
                    assert act["value"] in (turn["utterance"][act["start"] : act["end"]], "dontcare", "?")


def list_typed_acts(turn):
    return [(act_type, act) for act_type, acts in turn.get("dialogue_acts", {}).items() for act in acts]
