import json
import re

import pytest
from exported_files import export_convlab, list_typed_acts, read_convlab_archive
from helpers import REPOSITORY, Built, acts, chat, chats, dialog, get_states, lines, sentence, texts, zipped

import galaxy_data


def make_act(intent, slot, domain="hotels", **fields):
    return {"intent": intent, "domain": domain, "slot": slot, **fields}


def make_turn(speaker, text, categorical=(), spanned=(), binary=(), **fields):
    typed_acts = {"categorical": list(categorical), "non-categorical": list(spanned), "binary": list(binary)}
    return {"speaker": speaker, "utterance": text, "dialogue_acts": typed_acts, **fields}


def make_record(split, turns):
    return {
        "dataset": "made_up",
        "data_split": split,
        "dialogue_id": f"made_up-{split}-0",
        "original_id": f"native-{split}",
        "domains": ["hotels"],
        "turns": [turn | {"utt_idx": index} for index, turn in enumerate(turns)],
    }


EMPTY_STATE = {"price range": "", "name": "", "bookDay": "", "parking": ""}
MADE_UP_RECORDS = [
    make_record(
        "train",
        [
            make_turn("user", "Hello, I have a question for you.", state={"hotels": EMPTY_STATE}),
            {"speaker": "system", "utterance": "Go ahead, what can I do for you?"},
            make_turn(
                "user",
                "Is the Café Owl (east) cheap? I need its postcode.",
                categorical=[make_act("inform", "price range", value="cheap")],
                spanned=[make_act("inform", "name", value="Café Owl (east)", start=7, end=22)],
                binary=[make_act("request", "postcode")],
                state={"hotels": EMPTY_STATE | {"price range": "cheap", "name": "café owl|the owl"}},
            ),
            make_turn(
                "system",
                "It is, and I can book it for the day after tomorrow.",
                spanned=[make_act("OfferBook", "bookDay", value="friday")],
                binary=[make_act("reqmore", "", "general")],
            ),
        ],
    ),
    make_record(
        "test",
        [
            make_turn(
                "user",
                "Any price is fine with me, thank you.",
                categorical=[make_act("inform", "price range", value="dontcare")],
                binary=[make_act("thank", "", "general")],
                state={"hotels": EMPTY_STATE | {"price range": "dontcare"}},
            ),
            make_turn("system", "Then there are many that you could try."),
        ],
    ),
]


def import_records(build, source, records):
    return build(source, {"data.zip": zipped({"data/dialogues.json": records, "data/ontology.json": {}})})


@pytest.mark.parametrize("source", ["woz", "mine"])
def test_made_up_dataset_survives_import_and_export(build, tmp_path, source):
    built = import_records(build, source, MADE_UP_RECORDS)
    dialogs, ontology = export_convlab(built.directory, tmp_path / "made_up")
    assert dialogs == [record | {"source": source, "meta": {}} for record in MADE_UP_RECORDS]
    assert ontology["state"] == {"hotels": EMPTY_STATE}
    assert ontology["domains"]["hotels"]["slots"]["price range"]["possible_values"] == ["cheap"]


def collapse_spaces(turn):
    """Apply the build's one change to a WOZ turn: a run of whitespace becomes one space."""

    def collapse_prefix(length):
        return re.sub(r"\s+", " ", turn["utterance"][:length])

    for _, act in list_typed_acts(turn):
        if "start" in act:
            act["start"], act["end"] = len(collapse_prefix(act["start"])), len(collapse_prefix(act["end"]))
    turn["utterance"] = collapse_prefix(None)
    return turn


def test_real_woz_survives_import_and_export(raw, tmp_path):
    archive = raw / "releases/convlab/woz.zip"
    galaxy_data.build_undial(tmp_path / "corpus", sources={"woz": archive}, report=False, quiet=True)
    dialogs, ontology = export_convlab(tmp_path / "corpus", tmp_path / "woz")
    expected_dialogs, expected_ontology = read_convlab_archive(archive)
    assert len(dialogs) == 1200
    for actual, expected in zip(dialogs, expected_dialogs, strict=True):
        expected |= {
            "original_id": str(expected["original_id"]),
            "turns": list(map(collapse_spaces, expected["turns"])),
        }
        assert {key: actual[key] for key in expected} == expected
    assert ontology["state"] == expected_ontology["state"]
    for act_type, expected_acts in expected_ontology["dialogue_acts"].items():
        assert sorted(ontology["dialogue_acts"][act_type]) == expected_acts


def test_unida_has_its_unified_acts_spans_and_states(samples, tmp_path):
    dialogs, _ = export_convlab(samples["unida"], tmp_path / "unida")
    rows = {row["id"]: row for row in Built(samples["unida"]).rows}
    assert sorted(record["original_id"] for record in dialogs) == sorted(rows)
    for record in dialogs:
        row = rows[record["original_id"]]
        assert (record["data_split"], record["meta"]) == (row["split"], json.loads(row["meta"]))
        for turn, stored, act_names, state in zip(
            record["turns"], row["turns"], acts(row), get_states(row), strict=True
        ):
            exported_acts = [act for _, act in list_typed_acts(turn)]
            assert (turn["utterance"], turn["speaker"]) == (stored["text"], stored["speaker"])
            assert {act["intent"] for act in exported_acts} - {"mention"} == set(act_names or ())
            assert sorted(
                (act["domain"], act["slot"], act.get("start", -1)) for act in exported_acts if act["slot"]
            ) == sorted(
                (slot["domain"], slot["slot"], -1 if slot["start"] is None else slot["start"])
                for slot in stored["slots"] or ()
            )
            assert ("state" in turn) == (state is not None)
            assert {
                (domain, slot, value)
                for domain, values in turn.get("state", {}).items()
                for slot, value in values.items()
                if value
            } == set(state or ())


def test_undial_is_exported_whole(samples, tmp_path):
    dialogs, _ = export_convlab(samples["undial"], tmp_path / "undial")
    assert sorted(record["original_id"] for record in dialogs) == sorted(
        row["id"] for row in Built(samples["undial"]).rows
    )


def test_slot_without_an_act_is_a_mention(build, tmp_path):
    segment = {"text": "jazz", "start_index": 10, "end_index": 14, "annotations": [{"name": "music.genre"}]}
    utterances = [
        {"index": 0, "speaker": "USER", "text": "Play some jazz for me.", "segments": [segment]},
        {"index": 1, "speaker": "ASSISTANT", "text": "Here is one that you may like."},
    ]
    built = build("taskmaster2", {"music.json": [{"conversation_id": "a", "utterances": utterances}]})
    (record,), _ = export_convlab(built.directory, tmp_path / "music")
    expected = make_act("mention", "genre", "music", value="jazz", start=10, end=14)
    assert list(map(list_typed_acts, record["turns"])) == [[("non-categorical", expected)], []]


def test_logs_have_no_annotation_keys(build, tmp_path):
    built = build("mine", {"a.jsonl": lines([chat("t-1", dialog(0, 2), split="train", meta={"channel": "chat"})])})
    (record,), ontology = export_convlab(built.directory, tmp_path / "logs")
    assert (record["dialogue_id"], record["original_id"], record["meta"]) == (
        "logs-train-0",
        "t-1",
        {"channel": "chat"},
    )
    assert [set(turn) for turn in record["turns"]] == [{"speaker", "utterance", "utt_idx"}] * 2
    assert (ontology["intents"], ontology["state"]) == ({}, {})


@pytest.mark.parametrize(("value_count", "expected"), [(20, True), (21, False)])
def test_slot_without_spans_is_categorical_if_it_has_few_values(build, tmp_path, value_count, expected):
    exchanges = [
        {
            "turn_idx": index,
            "system_transcript": sentence(-index),
            "transcript": sentence(index),
            "turn_label": [["food", f"dish{index}"]],
        }
        for index in range(1, value_count + 1)
    ]
    built = build("woz", {"woz_train_en.json": [{"dialogue_idx": 0, "dialogue": exchanges}]})
    _, ontology = export_convlab(built.directory, tmp_path / "woz")
    assert ontology["domains"]["restaurant"]["slots"]["food"]["is_categorical"] == expected


def test_exported_corpus_can_be_imported(build, samples, tmp_path):
    galaxy_data.export(samples["undial"], tmp_path / "woz", format="convlab", sources="woz", quiet=True)
    rows = build("woz", {"data.zip": (tmp_path / "woz/data.zip").read_bytes()}).rows
    expected_rows = [row for row in Built(samples["undial"]).rows if row["source"] == "woz"]
    for get_fields in (texts, get_states, lambda row: (row["id"], row["split"])):
        assert list(map(get_fields, rows)) == list(map(get_fields, expected_rows))


def test_hyphen_in_the_directory_name_is_replaced(build, cli, tmp_path):
    built = build("mine", {"a.jsonl": chats([dialog(0)])})
    result = cli("export", built.directory, "--format", "convlab", "--out", tmp_path / "my-logs")
    assert "copy the export to data/unified_datasets/my_logs" in result.stderr
    (record,), _ = read_convlab_archive(tmp_path / "my-logs/data.zip")
    assert (record["dataset"], record["dialogue_id"]) == ("my_logs", "my_logs-train-0")
    assert {path.name for path in (tmp_path / "my-logs").iterdir()} == {
        "README.md",
        "data.zip",
        "dummy_data.json",
        "preprocess.py",
    }


def test_format_1_corpus_keeps_its_predictions_apart_from_its_acts(tmp_path):
    built = Built(REPOSITORY / "tests/version_1/labeled")
    dialogs, _ = export_convlab(built.directory, tmp_path / "labeled", splits="train")
    rows = [row for row in built.rows if row["split"] == "train"]
    for record, row in zip(dialogs, rows, strict=True):
        assert [turn.get("gates") for turn in record["turns"]] == row["gates"]
        intents = [[act["intent"] for _, act in list_typed_acts(turn)] for turn in record["turns"]]
        assert intents == [names or [] for names in acts(row)]
