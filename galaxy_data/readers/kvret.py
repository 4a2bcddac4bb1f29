"""In-Car Assistant (KVRET), a benchmark: a JSON array for each split."""

from collections.abc import Iterator
from typing import Literal

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    number_utterances,
    parse_split_name,
)


class Data(SourceRecord):
    utterance: str


class Entry(SourceRecord):
    turn: Literal["driver", "assistant"]
    data: Data


class Scenario(SourceRecord):
    uuid: str


class Record(SourceRecord):
    dialogue: list[Entry]
    scenario: Scenario


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    split = parse_split_name(job.file.name.removeprefix("kvret_").partition("_")[0], job.file)
    for record in input_reader.read_json(job.file, list[Record]):
        utterances = (
            (USER if entry.turn == "driver" else SYSTEM, entry.data.utterance) for entry in record.dialogue
        )
        yield Dialog(record.scenario.uuid, split, number_utterances(utterances))


READER = Reader(
    files=r"kvret_(train|dev|test)_public\.json",
    expected_files="kvret_test_public.json and so on",
    read=read_dialogs,
)
