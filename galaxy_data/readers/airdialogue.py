"""AirDialogue: JSON lines of utterances that begin with their speaker. A dialog has no id."""

from collections.abc import Iterator

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    Turn,
    number_utterances,
    parse_split_name,
)

_SPEAKERS = {"customer": USER, "agent": SYSTEM}


class Record(SourceRecord):
    dialogue: list[str]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    split = parse_split_name(job.file.stem.partition("_")[0], job.file)
    for dialogs in input_reader.iterate_records(job.file, job.span, _parse_turns):
        for turns in dialogs:
            yield Dialog(None, split, turns, ["flight"])


def _parse_turns(line: bytes) -> list[Turn]:
    parts = [utterance.partition(":") for utterance in Record.model_validate_json(line).dialogue]
    if any(speaker not in _SPEAKERS for speaker, _, _ in parts):
        raise ValueError("an utterance begins with neither `customer:` nor `agent:`")
    return number_utterances((_SPEAKERS[speaker], text) for speaker, _, text in parts)


READER = Reader(
    files=r"(train|dev|test)_data\.json",
    expected_files="train_data.json and dev_data.json",
    read=read_dialogs,
    is_line_delimited=lambda _: True,
)
