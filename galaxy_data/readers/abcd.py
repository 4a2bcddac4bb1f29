"""ABCD: customer-service chats, as one object of splits or, in the official sample, a bare array."""

from collections.abc import Iterator
from typing import Literal

from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    Turn,
    encode_meta,
    parse_split_name,
)


class Scenario(SourceRecord):
    flow: str | None = None
    subflow: str | None = None


class Record(SourceRecord):
    convo_id: int
    scenario: Scenario = Scenario()
    original: list[tuple[Literal["agent", "customer", "action"], str]]


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    # The sample repeats dialogs of the full file.
    full_releases = [file for file in files if "sample" not in file.name.lower()]
    return [ReadJob(file) for file in (full_releases or files)[-1:]]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    data = input_reader.read_document(job.file)
    if data.lstrip()[:1] == b"[":
        splits = {"train": input_reader.read_json(job.file, list[Record], data)}
    else:
        splits = input_reader.read_json(job.file, dict[str, list[Record]], data)
    for split_name, records in splits.items():
        for record in records:
            turns = [
                Turn(USER if speaker == "customer" else SYSTEM, text, str(index))
                for index, (speaker, text) in enumerate(record.original)
                if speaker != "action"  # An action logs the agent's button press, not an utterance.
            ]
            meta = encode_meta(flow=record.scenario.flow, subflow=record.scenario.subflow)
            yield Dialog(str(record.convo_id), parse_split_name(split_name, job.file), turns, ["retail"], meta)


READER = Reader(files=r"abcd_[^/]+\.json", expected_files="abcd_v1.1.json.gz", read=read_dialogs, plan=plan_jobs)
