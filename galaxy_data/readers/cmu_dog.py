"""CMU_DoG: a file for each chat about a film's article, in a directory for each split."""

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
    encode_meta,
    number_utterances,
    parse_split_name,
)


class Message(SourceRecord):
    uid: Literal["user1", "user2"]
    text: str


class Record(SourceRecord):
    history: list[Message]
    whoSawDoc: list[str] = []
    rating: int | None = None


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    split = parse_split_name(job.file.parts[-2], job.file)
    record = input_reader.read_json(job.file, Record)
    # The participant who saw the article is the system; if both did, the first speaker is the user.
    has_single_viewer = len(record.whoSawDoc) == 1
    utterances = (
        (
            message.uid == record.whoSawDoc[0] if has_single_viewer else message.uid != record.history[0].uid,
            message.text,
        )
        for message in record.history
    )
    turns = number_utterances((SYSTEM if is_system else USER, text) for is_system, text in utterances)
    yield Dialog(job.file.stem, split, turns, ["movie"], encode_meta(rating=record.rating))


READER = Reader(
    files=r"(train|valid|test)/[^/]+\.json",
    expected_files="Conversations/{train,valid,test}/<id>.json",
    read=read_dialogs,
)
