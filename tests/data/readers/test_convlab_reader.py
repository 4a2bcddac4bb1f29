"""ConvLab-3's unified format, as a catalog source and as a user's own."""

import json

import pytest
from helpers import acts, chats, describe_slots, dialog, get_states, native_acts, tarred, texts, zipped

from galaxy_data import GalaxyError


def make_record(number, split="train", original_id=None):
    def make_act(intent, slot, **fields):
        return {"intent": intent, "domain": "hotels" if slot else "general", "slot": slot, **fields}

    user_acts = {
        "binary": [make_act("thank", ""), make_act("request", "postcode")],
        "categorical": [make_act("inform", "price range", value="cheap")],
        "non-categorical": [make_act("inform", "phone", value="212-555-0123", start=23, end=35)],
    }
    user = {
        "speaker": "user",
        "utterance": "Thanks, a cheap one at 212-555-0123, and its postcode.",
        "dialogue_acts": user_acts,
        "state": {"hotels": {"price range": "cheap", "phone": "212-555-0123", "area": ""}},
    }
    return {
        "data_split": split,
        "dialogue_id": f"made-{split}-{number}",
        "original_id": original_id,
        "domains": ["hotels"],
        "turns": [user, {"speaker": "system", "utterance": " ".join(dialog(number))}],
    }


def make_files(*records):
    return {"data/dialogues.json": list(records), "data/ontology.json": {"domains": {}}}


@pytest.mark.parametrize("source", ["taskmaster1", "taskmaster2", "taskmaster3", "woz"])
def test_catalog_source_reads_acts_spans_and_states(build, source):
    row = build(source, {"data.tar.xz": tarred(make_files(make_record(0, "test", "dlg-a")), "w:xz")}).only
    assert (row["id"], row["split"], row["domains"]) == (f"{source}:dlg-a", "test", ["hotel"])
    expected_acts = ["thank", "request(postcode)", "inform(price range=cheap)", "inform(phone=212-555-0123)"]
    assert (native_acts(row), acts(row)) == ([expected_acts, None], [None, None])
    assert describe_slots(row) == [
        [
            ("request", "hotel", "postcode", None, None),
            ("inform", "hotel", "price_range", "cheap", None),
            ("inform", "hotel", "phone", "212-555-0123", "212-555-0123"),
        ],
        None,
    ]
    assert get_states(row) == [[("hotel", "price_range", "cheap"), ("hotel", "phone", "212-555-0123")], None]
    assert json.loads(row["meta"]) == {
        "convlab_id": "made-test-0",
        "native_slots": {"price_range": "price range"},
        "act_domains": {"thank": "general"},
        "categorical_slots": {"hotels": ["price range"]},
        "state_slots": {"hotels": ["price range", "phone", "area"]},
        "native_domains": ["hotels"],
    }


def test_own_source_masks_pii_in_every_annotation(build):
    built = build("mine", {"data.zip": zipped(make_files(make_record(0)))})
    assert texts(built.only)[0] == "Thanks, a cheap one at <phone>, and its postcode."
    assert describe_slots(built.only)[0][2] == ("inform", "hotel", "phone", "<phone>", None)
    assert "555" not in json.dumps(built.rows)


def test_own_source_applies_an_act_map_to_the_intents(build, tmp_path):
    act_map = tmp_path / "map.toml"
    act_map.write_text(
        'rules = [{ labels = ["thank"], acts = ["thank_you"] },'
        '{ labels = ["request", "inform"], acts = ["offer"] }]'
    )
    row = build("mine", make_files(make_record(0)), act_map=act_map).only
    assert acts(row) == [["thank_you", "offer"], None]
    assert [slot[0] for slot in describe_slots(row)[0]] == ["offer"] * 3


def test_own_logs_beside_convlab_files_are_read_too(build):
    built = build("mine", make_files(make_record(0)) | {"logs/dialogues.json": chats([dialog("log")])})
    assert sorted(built.by_id) == ["0", "made-train-0"]


def test_repeated_original_id_falls_back_to_the_dialogue_id(build):
    built = build("woz", make_files(make_record(0, "train", 7), make_record(1, "train", 7)))
    assert sorted(built.by_id) == ["7", "made-train-1"]


def test_invalid_record_error_names_file_and_location(build):
    record = make_record(1)
    del record["turns"][1]["utterance"]
    with pytest.raises(GalaxyError, match=r"dialogues\.json: at \[1\]\.turns\[1\]: .*utterance"):
        build("woz", make_files(make_record(0), record))
