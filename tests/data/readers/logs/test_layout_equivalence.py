"""One set of dialogs gives the same rows in every layout and container, in any order that the layout allows."""

import random

import pytest
from helpers import sentence
from log_writers import (
    CONTAINERS,
    CONVERSATION_LAYOUTS,
    MESSAGE_LAYOUTS,
    format_transcript,
    write_records,
    write_whatsapp,
)

from galaxy_data.config.layouts import load_bundled_layouts

LAYOUTS = [*CONVERSATION_LAYOUTS, *MESSAGE_LAYOUTS, "exchange-rows"]
TEXT_LAYOUTS = ["transcript", "whatsapp"]
SUFFIXES = ["?", ', "quoted".', "; café.", " | 'so'.", " \\ back."]


def generate_dialogs(rng):
    """Return 2 to 5 dialogs of 2 to 12 turns, with the characters that containers must escape."""
    return [
        (f"d{index}", [sentence(rng.random()) + rng.choice(SUFFIXES) for _ in range(2 * rng.randint(1, 6))])
        for index in range(rng.randint(2, 5))
    ]


def list_turns(row):
    return [(turn["speaker"], turn["text"], turn["source_turns"]) for turn in row["turns"]]


def list_expected_turns(texts):
    return [(("user", "system")[index % 2], text, [str(index)]) for index, text in enumerate(texts)]


def test_every_bundled_layout_is_covered():
    assert {name.partition("/")[0] for name in LAYOUTS + TEXT_LAYOUTS} == set(load_bundled_layouts())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_gives_same_rows_in_every_container(build, layout):
    dialogs = generate_dialogs(rng := random.Random(layout))
    records = write_records(layout, dialogs, lambda items: rng.sample(items, len(items)))
    expected = {name: list_expected_turns(texts) for name, texts in dialogs}
    for file_name, encode in CONTAINERS.items():
        built = build("logs", {file_name: encode(records)})
        assert {name: list_turns(row) for name, row in built.by_id.items()} == expected, file_name


def test_text_files_give_same_turns(build):
    dialogs = generate_dialogs(random.Random(0))
    expected = sorted(list_expected_turns(texts) for _, texts in dialogs)
    for files in (
        {f"{name}.txt": write_whatsapp(texts) for name, texts in dialogs},
        {f"{name}.txt": format_transcript(texts, separator="\r\n\r\n") for name, texts in dialogs},
        {"all.txt": "\n\n".join(format_transcript(texts) for _, texts in dialogs)},
    ):
        assert sorted(map(list_turns, build("logs", files).rows)) == expected


@pytest.mark.parametrize("layout", ["messages", "message-rows", "message-rows/parents"])
def test_rows_do_not_depend_on_files_or_partitions(build, layout):
    dialogs = generate_dialogs(rng := random.Random(layout))
    records = write_records(layout, dialogs, lambda items: rng.sample(items, len(items)))
    files = {"a.jsonl": CONTAINERS["a.jsonl"](records[::2]), "b.csv": CONTAINERS["a.csv"](records[1::2])}
    built = build("logs", files, settings={"partition_mb": 0.0005})
    expected = {name: list_expected_turns(texts) for name, texts in dialogs}
    assert {name: list_turns(row) for name, row in built.by_id.items()} == expected
