import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import Built, acts, chat, lines, native_acts, write_files

from galaxy_data import GalaxyError

SAID = ["Is the café open, or not?", 'It is "open" now.']
TABLE = 'dialog_id,speaker,text\nd1,user,"Is the café open, or not?"\nd1,agent,"It is ""open"" now."\n'
TABS = f"dialog_id\tspeaker\ttext\nd1\tuser\t{SAID[0]}\nd1\tagent\t{SAID[1]}\n"
TOOLS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": SAID[0]}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "open=true"},
    {"role": "Assistant", "content": SAID[1]},
]
SHAREGPT = [{"from": "human", "value": SAID[0]}, {"from": "gpt", "value": SAID[1]}]
ACT_MAP = """
[[rules]]
labels = ["ask"]
acts = ["request"]
[[rules]]
labels = ["tell"]
speaker = "system"
arguments = "done"
acts = ["notify_success"]
[[rules]]
labels = ["tell"]
acts = ["inform"]
"""


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", lines([chat("d1", SAID)])),
        ("a.JSONL", "\ufeff\r\n" + lines([chat("d1", SAID)]).replace("\n", "\r\n\r\n")),
        ("a.jsonl", lines([{"id": "d1", "messages": TOOLS}])),
        ("a.json", [{"id": "d1", "conversations": SHAREGPT}]),
        ("a.json", {"data": [chat("d1", SAID)]}),
        ("a.json", chat("d1", SAID)),
        ("a.parquet", parquet([chat("d1", SAID)])),
        ("a.csv", TABLE),
        ("a.csv", "\ufeffExport of May\r\n\r\n" + TABLE.replace("\n", "\r\n,,\r\n")),
        ("a.csv", TABLE.replace("dialog_id,speaker,text", "Dialog ID, Speaker, TEXT").replace("user", "User ")),
        ("a.csv", TABS.replace("\t", ";")),
        ("a.tsv", TABS),
        ("a.tsv", f"id\tturn\trole\ttext\nd1\t10\tsystem\t{SAID[1]}\nd1\t9\tuser\t{SAID[0]}\n"),
    ],
)
def test_every_form_gives_the_same_dialog(build, name, content):
    built = build("mine", {name: content})
    assert (built.only["id"], built.dialogs, built.counts.kept) == ("mine:d1", [SAID], 2)


def test_rows_of_a_dialog_need_not_be_adjacent_and_stay_text(build):
    table = "id,speaker,text\n01,user,NA\n1,user,007\n01,bot,null\n1,bot,1.50\n"
    assert sorted(build("mine", {"a.csv": table}).dialogs) == [["007", "1.50"], ["NA", "null"]]


def test_options_name_columns_speakers_and_encoding(cli, tmp_path):
    table = "ticket,who,said\n7,Ann,Is the café open?\n7,Note,internal\n7,Bo,It is.\n"
    write_files(tmp_path, {"a.csv": table.encode("cp1252")})
    options = "--id-column ticket --speaker-column who --text-column said --encoding cp1252"
    sides = "--user-speaker ann --system-speaker Bo --ignore-speaker note"
    cli("build-undial", f"--source=mine={tmp_path}/a.csv", "--out", tmp_path / "o", *f"{options} {sides}".split())
    assert Built(tmp_path / "o").dialogs == [["Is the café open?", "It is."]]


def test_an_act_map_labels_a_users_own_data(build, tmp_path):
    write_files(tmp_path, {"map.toml": ACT_MAP})
    table = 'id,speaker,text,acts\n1,user,Book it.,"ASK; tell(a=1, b=2)"\n1,bot,Done.,tell(done)\n1,user,Ok.,\n'
    built = build("mine", {"a.csv": table}, act_map=tmp_path / "map.toml")
    assert native_acts(built.only) == [["ASK", "tell(a=1, b=2)"], ["tell(done)"], None]
    assert [labels and set(labels) for labels in acts(built.only)] == [
        {"request", "inform"},
        {"notify_success"},
        None,
    ]
    assert set(built.manifest.sources["mine"].act_coverage["user"]) == {"request", "inform"}


@pytest.mark.parametrize(
    ("act_map", "message"),
    [
        (ACT_MAP.replace('"request"', '"question"'), r"map.toml: at rules\[0\].acts: 'question' is not one of"),
        (ACT_MAP.replace('"done"', '"(done"'), r"map.toml: at rules\[1\].arguments"),
        (ACT_MAP.replace('"ask"', '"other"'), "dialog 1, turn 0: .* no rule for the user label 'ask'"),
    ],
)
def test_a_faulty_act_map_is_explained(build, tmp_path, act_map, message):
    write_files(tmp_path, {"map.toml": act_map})
    with pytest.raises(GalaxyError, match=message):
        build(
            "mine",
            {"a.csv": "id,speaker,text,acts\n1,user,Hm?,ask\n1,bot,So.,tell\n"},
            act_map=tmp_path / "map.toml",
        )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", TABLE.replace("text", "words"), "a.csv: no text column .*--text-column"),
        ("a.csv", TABLE + "d1,Bo,Hello.\n", "a.csv: line 4: unknown speakers 'Bo'"),
        ("a.csv", TABLE + "d1,user,one, two\n", "a.csv: line 4 has 4 cells"),
        ("a.csv", TABLE + 'd1,user,"never closed\nd1,agent,Hm.\n', "a.csv: line 4: a double quote"),
        ("a.csv", TABLE + ",user,Whose?\n", "a.csv: line 4: .*id"),
        ("a.csv", TABLE.encode("cp1252"), "a.csv: line 2 is not UTF-8"),
        ("a.jsonl", lines([{"text": "hello"}]), "a.jsonl: no layout fits the fields 'text'"),
        ("a.json", "[{]", "a.json: not JSON"),
        ("a.parquet", parquet([chat("d1", SAID)])[:-20], "a.parquet: not a whole Parquet file"),
        ("a.jsonl", "", "no utterances"),
    ],
)
def test_bad_input_gets_one_message_with_its_place(build, name, content, message):
    with pytest.raises(GalaxyError, match=message):
        build("mine", {name: content})


def test_a_message_cannot_drive_the_terminal(cli, tmp_path):
    write_files(tmp_path, {"[red]\x1b[2J.csv": "a,b\n1,2\n"})
    result = cli("build-undial", f"--source=mine={tmp_path}", "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert r"[red]\x1b[2J.csv" in result.stderr


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_saved_as_json_lines(build, indent):
    said = ["Is the ferry late?", "Only a little."]
    assert build("mine", {"a.jsonl": json.dumps([chat("a", said)], indent=indent)}).dialogs == [said]
