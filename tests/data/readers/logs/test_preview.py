"""`preview` shows what a build would store, from the start of a file only."""

import json

from helpers import chat, chats, dialog, lines, write_files, zipped

import galaxy_data

TABLE = (
    "Ticket ID,role,public,body\n"
    "7,customer,true,Please write to ada@example.com about the ferry.\n"
    "7,agent,false,Internal: stall this one.\n"
    "7,agent,true,I will do that today.\n"
)


def test_preview_shows_layout_sides_dialogs_and_drops(cli, tmp_path):
    directory = write_files(tmp_path / "logs", {"export.zip": zipped({"a.csv": TABLE, "logo.png": b"x"})})
    output = " ".join(cli("preview", directory).stdout.split())
    for expected in (
        "a.csv: CSV, layout message-rows id: Ticket ID speaker: role text: body",
        "not read: export.zip/logo.png",
        "customer user 1 agent private 1 agent system 1",
        "user: Please write to <email> about the ferry. system: I will do that today.",
        "All 3 messages give 1 dialogs. Dropped: private 1 Masked: email 1",
    ):
        assert expected in output
    assert "stall" not in output


def test_preview_gives_same_rows_as_build(build, tmp_path):
    files = {"a.jsonl": lines(chat(str(index), dialog(index)) for index in range(30))}
    previewed = galaxy_data.preview(write_files(tmp_path / "logs", files), limit=30)
    assert previewed["dialogs"] == build("logs", files).rows


def test_preview_reads_only_start_of_file(tmp_path):
    text = chats(dialog(index) for index in range(8000)) + "not JSON\n" * 5000
    previewed = galaxy_data.preview(write_files(tmp_path, {"a.jsonl": text}) / "a.jsonl")
    assert (previewed["error"], previewed["is_partial"]) == (None, True)
    assert previewed["source"]["utterances"]["read"] == 2000


def test_preview_of_unknown_layout_shows_first_record(cli, tmp_path):
    path = (
        write_files(tmp_path, {"a.csv": "call,by,said\n7,Ada,Where is it?\n7,Ben,It is on its way.\n"}) / "a.csv"
    )
    result = cli("preview", path, "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["examples"] == {"call": "'7'", "by": "'Ada'", "said": "'Where is it?'"}
    options = "--id-column call --speaker-column by --text-column said --json".split()
    assert json.loads(cli("preview", path, *options).stdout)["dialogs"][0]["id"] == "logs:7"


def test_preview_of_table_sorted_by_turn_is_no_error(cli, tmp_path):
    rows = [f"{index},{role},Hello." for role in ("user", "agent") for index in range(5000)]
    path = write_files(tmp_path, {"a.csv": "\n".join(["chat_id,role,text", *rows])}) / "a.csv"
    result = cli("preview", path)
    assert (result.exit_code, "complete no dialog" in result.stdout) == (0, True)


def test_preview_uses_convlab_reader_as_build_does(build, tmp_path):
    turns = [
        {"speaker": speaker, "utterance": text, "utt_idx": index}
        for index, (speaker, text) in enumerate(zip(("user", "system"), dialog(0, 2), strict=True))
    ]
    record = {"dialogue_id": "x-train-0", "original_id": "first", "data_split": "train", "turns": turns}
    files = {"data/dialogues.json": [record], "data/ontology.json": {}}
    (previewed,) = galaxy_data.preview(write_files(tmp_path / "logs", files))["dialogs"]
    assert previewed["id"] == build("logs", files).only["id"] == "logs:first"
