"""The rules for kinds, order, ids, sides, splits and options, beyond the inputs of cases.toml."""

import json
from pathlib import Path

import pytest
from helpers import chat, dialog, lines, shard_bytes, speakers, write_files, zipped
from log_writers import encode_delimited, encode_workbook, list_messages

from galaxy_data import GalaxyError

A, B, C, D = TEXTS = dialog("rules")
OTHER = dialog("other")


def configure(**options):
    return {"settings": {"logs": options}}


def format_table(header, *rows):
    return encode_delimited([dict(zip(header.split(","), row, strict=True)) for row in rows])


def format_timed_table(*times):
    rows = [("c", time, ("user", "agent")[index % 2], TEXTS[index]) for index, time in enumerate(times)]
    return format_table("conversation_id,timestamp,role,text", *reversed(rows))


def test_non_turns_are_counted_without_cutting_or_storing(build):
    messages = [
        {"role": "system", "content": "hidden prompt"},
        {"role": "user", "content": A},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "hidden reasoning"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "hidden result"},
        {"role": "assistant", "content": "hidden note", "private": True},
        {"role": "assistant", "content": B},
        {"role": "user", "content": C},
        {"role": "assistant", "content": D, "weight": 0},
    ]
    built = build("logs", {"a.jsonl": lines([{"messages": messages}])})
    assert built.dialogs == [[A, B, C]]
    assert built.counts.read == len(messages)
    assert built.counts.dropped == {"prompt": 1, "reasoning": 1, "tool": 2, "private": 1, "rejected_reply": 1}
    assert built.reasons == {D: "rejected_reply"}
    assert [path for path, data in shard_bytes(built.directory).items() if b"hidden" in data] == []


def test_tags_in_prose_and_code_are_kept(build):
    texts = ["What does the <think> tag do here?", "Write it like this:\n```\n<think>a plan</think>\n```"]
    assert build("logs", {"a.jsonl": lines([chat("a", texts)])}).dialogs == [texts]


def test_key_that_first_appears_in_late_block_is_read(build):
    padding = {"padding": "x" * 2**19}
    records = [chat(str(index), dialog(index), **padding) for index in range(3)]
    records.append({"id": "late", "split": "test", "messages": list_messages(TEXTS)})
    records[-1]["messages"][-1]["weight"] = 0
    row = build("logs", {"a.jsonl": lines(records)}).by_id["late"]
    assert (row["split"], len(row["turns"])) == ("test", 3)


@pytest.mark.parametrize(
    "times",
    [
        ("9", "10", "11", "100"),
        ("t9", "t10", "t11", "t100"),
        ("59:58", "59:59", "1:00:00", "1:00:01"),
        ("31/12/2026 23:59", "01/01/2027 0:01", "01/01/2027 9:00", "01/01/2027 10:00"),
        ("1/4/27 11:59 AM", "1/4/27 12:01 PM", "1/4/27 1:00 PM", "1/5/27 1:00 AM"),
        ("2027-01-04T12:00:00+02:00", "2027-01-04T11:00:00Z", "2027-01-04T07:00:00-05:00", "2027-01-05"),
        ("Dec 31, 2026 11:00 PM", "Jan 1, 2027 9:00 AM", "Feb 1, 2027 9:00 AM", "1 April 2027"),
        ("2027-01-04 10:00", "2027-01-04 10:00", "2027-01-04 10:01", "2027-01-04 10:01"),
    ],
)
def test_timestamps_order_newest_first_table(build, times):
    assert build("logs", {"a.csv": format_timed_table(*times)}).dialogs == [TEXTS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_timed_table("02/01/2027", "01/02/2027"), r"line \d: .*day first or month first.*--order-column"),
        (format_timed_table("today", "yesterday"), "line 2: 'timestamp' must be a number or a date"),
        (
            format_table(
                "id,turn,role,text", (1, 1, "user", A), (1, 2, "bot", B), (1, 1, "user", C), (1, 2, "bot", D)
            ),
            "line 4: the turn number repeats.*--id-column",
        ),
        (
            format_table("call,role,text", (1, "user", A), (1, "bot", B), (2, "user", C), (2, "bot", D)),
            "no conversation id .*--id-column 'call'",
        ),
        (
            format_table("id,role,text", (1, "user", A), (1, "bot", B), (1, "Ada", C), (1, "Ben", D)),
            "line 4: unknown speakers 'Ada', 'Ben'; .*--user-speaker",
        ),
        (format_table("id,role,text,split", (1, "user", A, "holdout")), "line 2: the split .*'holdout'"),
        ('id,role,text\n1,user,"the big one\n1,bot,Which?\n1,user,27"\n', "line 2: a double quote"),
        (format_table("a,b,c", (1, 2, 3)), "no layout fits the fields 'a', 'b', 'c'.*galaxy-data preview"),
    ],
)
def test_ambiguous_table_is_refused_with_its_option(build, content, message):
    with pytest.raises(GalaxyError, match=message):
        build("logs", {"a.csv": content})


def test_none_disables_order_and_id(build):
    table = format_table(
        "mood,time,role,text",
        *[(index // 2, "now", *row.values()) for index, row in enumerate(list_messages(TEXTS))],
    )
    assert build("logs", {"a.csv": table}, **configure(id_column="none", order_column="none")).dialogs == [TEXTS]


@pytest.mark.parametrize("option", ["id", "messages", "speaker", "text", "acts", "order", "split"])
def test_option_that_names_no_field_is_refused(build, option):
    with pytest.raises(GalaxyError, match=f"no column 'absent' among .*--{option}-column"):
        build("logs", {"a.jsonl": lines([chat("a", TEXTS)])}, **configure(**{f"{option}_column": "absent"}))


def test_options_take_dotted_paths_and_fill_meta(build):
    messages = [
        {"by": {"kind": message["role"]}, "said": {"raw": message["content"]}} for message in list_messages(TEXTS)
    ]
    record = {
        "case": {"key": "k", "part": "Dev", "plan": "gold"},
        "payload": {"events": messages},
        "domains": ["billing"],
        "meta": {"rating": 5},
    }
    options = configure(
        id_column="case.key",
        split_column="case.part",
        meta_columns=["case.plan"],
        messages_column="payload.events",
        speaker_column="by.kind",
        text_column="said.raw",
    )
    built = build("logs", {"a.jsonl": lines([record])}, **options)
    row = built.only
    assert (row["id"], row["split"], row["domains"], built.dialogs) == (
        "logs:k",
        "validation",
        ["billing"],
        [TEXTS],
    )
    assert json.loads(row["meta"]) == {"rating": 5, "case.plan": "gold"}


def test_layout_file_describes_in_house_export(build, tmp_path):
    layout = """
        id = "ref"
        [[messages]]
        path = "steps"
        speaker = "by"
        text = "said"
        user = "way = in"
        private = "staff"
    """
    steps = [
        {"by": "p8", "way": "out", "said": A},
        {"by": "p9", "way": "out", "said": "hidden", "staff": True},
        {"by": "p7", "way": "in", "said": B},
    ]
    options = configure(layout=str(write_files(tmp_path, {"desk.toml": layout}) / "desk.toml"))
    built = build("logs", {"a.json": [{"ref": 1, "steps": steps}]}, **options)
    assert (built.only["id"], speakers(built.only), built.dialogs) == ("logs:1", "su", [[A, B]])


@pytest.mark.parametrize(
    ("layout", "message"),
    [("zendesk", "'id', 'messages' do not fit --layout zendesk"), ("absent", "one of alpaca, chatgpt")],
)
def test_wrong_layout_is_refused(build, layout, message):
    with pytest.raises(GalaxyError, match=message):
        build("logs", {"a.jsonl": lines([chat("a", TEXTS)])}, **configure(layout=layout))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda first, second: {"messages": [m | {"chat_id": n} for n, d in enumerate((first, second)) for m in d]},
        lambda first, second: {"stats": {}, "dialogs": {"a": first, "b": second}},
        lambda first, second: {"train": [{"messages": first}], "test": [{"messages": second}]},
        lambda first, second: [first, second],
    ],
)
def test_wrapped_conversations_stay_apart(build, wrap):
    document = wrap(list_messages(TEXTS), list_messages(OTHER))
    assert sorted(build("logs", {"a.json": document}).dialogs) == sorted([TEXTS, OTHER])


def test_overlapping_exports_keep_each_message_once(build):
    rows = [
        ("c", f"2027-01-04 10:0{index}", *message.values()) for index, message in enumerate(list_messages(TEXTS))
    ]
    header = "conversation_id,created_at,role,text"
    built = build("logs", {"a.csv": format_table(header, *rows[:3]), "b.csv": format_table(header, *rows[1:])})
    assert (built.dialogs, built.counts.dropped) == ([TEXTS], {"repeated_record": 2})


def test_counter_without_order_restarts_in_each_file(build):
    files = {
        name: encode_delimited([{"id": 1} | message for message in list_messages(texts)])
        for name, texts in (("a.csv", TEXTS), ("b.csv", OTHER))
    }
    assert sorted(build("logs", files).dialogs) == sorted([TEXTS, OTHER])


def test_branches_of_tree_share_split_and_count_once(build):
    rows = [
        (f"{tree}-{index}", parent and f"{tree}-{parent}", role, text)
        for tree in range(40)
        for index, (parent, role, text) in enumerate(
            zip(("", "1", "1"), ("user", "agent", "agent"), dialog(tree, 3), strict=True), 1
        )
    ]
    built = build("logs", {"a.csv": format_table("id,parent_id,role,text", *rows)}, **configure(held_out=0.3))
    splits = {(row["turns"][0]["text"], row["split"]) for row in built.rows}
    assert (len(built.rows), len(splits), built.counts.read) == (80, 40, 120)


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("x_test.jsonl", "test"),
        ("test-00000-of-00002.jsonl", "test"),
        ("test_sft.jsonl", "test"),
        ("dev/test.jsonl", "validation"),
        ("blood-test-bookings.jsonl", "train"),
        ("contest.jsonl", "train"),
    ],
)
def test_path_names_split(build, name, split):
    assert build("logs", {name: lines([chat("a", TEXTS)])}, **configure(held_out=0)).only["split"] == split


def test_unread_files_and_sheets_are_listed(build):
    rows = [{"id": 1} | message for message in list_messages(TEXTS)]
    files = {
        "a.xlsx": encode_workbook(Summary=[{"total": 4, "month": "May"}], Test=rows),
        "README.txt": "An export.",
        "more.zip": zipped({"photo.jpg": b"x", "users.json": [{"id": "U1"}]}),
    }
    built = build("logs", files)
    assert built.only["split"] == "test"
    unread_files = ["README.txt", "a.xlsx/Summary", "more.zip/photo.jpg", "more.zip/users.json"]
    assert built.manifest.sources["logs"].unread_files == unread_files


def test_whatsapp_notices_and_media(build):
    text = (
        "[04/01/27, 10:00:00] Ada: \u200eMessages and calls are end-to-end encrypted.\n"
        f"[04/01/27, 10:00:01] Ada: {A}\n"
        "\u200e[04/01/27, 10:00:02] Ben: \u200eimage omitted\n"
        f"[04/01/27, 10:00:03] Ada: {B}\n"
    )
    built = build("logs", {"_chat.txt": text})
    assert (built.dialogs, built.counts.dropped) == ([[A, "<attachment>", B]], {"event": 1})


def test_telegram_export_of_all_chats_joins_formatted_spans(build):
    messages = [
        {"type": "service", "actor_id": "u7", "text": ""},
        {"type": "message", "from_id": "u7", "text": ["Is the ", {"type": "bold", "text": "ferry"}, " late?"]},
        {"type": "message", "from_id": "u8", "text": B, "photo": "photos/1.jpg"},
    ]
    document = {"about": "", "chats": {"list": [{"id": 1, "type": "personal_chat", "messages": messages}]}}
    assert build("logs", {"result.json": document}).dialogs == [["Is the ferry late?", f"{B}\n<attachment>"]]


def test_ids_written_as_floats_are_integers(build):
    table = format_table("id,role,text", ("12.0", "user", A), ("12.0", "agent", B))
    assert build("logs", {"a.csv": table}).only["id"] == "logs:12"


def test_excluded_set_needs_no_split_or_meta_column(build, tmp_path):
    records = [chat("a", TEXTS, part="train", plan="gold"), chat("b", OTHER, part="train", plan="free")]
    exclude = [write_files(tmp_path / "held", {"a.jsonl": lines([chat("t", TEXTS)])})]
    options = configure(split_column="part", meta_columns=["plan"])
    assert build("logs", {"a.jsonl": lines(records)}, exclude=exclude, **options).dialogs == [OTHER]


def test_save_to_disk_directory_keeps_its_splits(build, tmp_path):
    from datasets import Dataset, DatasetDict

    splits = {"train": Dataset.from_list([chat("a", TEXTS)]), "test": Dataset.from_list([chat("b", OTHER)])}
    DatasetDict(splits).save_to_disk(tmp_path / "saved")
    paths = filter(Path.is_file, (tmp_path / "saved").rglob("*"))
    built = build("logs", {path.relative_to(tmp_path): path.read_bytes() for path in paths})
    assert {name: row["split"] for name, row in built.by_id.items()} == {"a": "train", "b": "test"}


def test_content_object_without_type_keeps_its_text(build):
    contents = [{"text": A, "image_url": "a.png"}, [{"text": C, "thought": True}, {"text": B, "tool_calls": [{}]}]]
    built = build("logs", {"a.jsonl": lines([chat("a", contents)])})
    assert built.dialogs == [[f"{A}\n<attachment>", B]]


def test_labeled_turn_numbers_restart_in_each_file(build):
    files = {
        name: encode_delimited(
            [{"id": 1, "turn": f"turn_{index}"} | message for index, message in enumerate(list_messages(texts))]
        )
        for name, texts in (("a.csv", TEXTS), ("b.csv", OTHER))
    }
    assert sorted(build("logs", files).dialogs) == sorted([TEXTS, OTHER])
