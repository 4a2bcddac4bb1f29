"""ChitChat: one JSON object of chats between peers. The first speaker is the user."""

from collections.abc import Iterator

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import SYSTEM, USER, Dialog, Reader, ReadJob, SourceRecord, number_utterances


class Message(SourceRecord):
    text: str
    sender: str


class Record(SourceRecord):
    messages: list[list[Message]]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    for dialog_id, record in input_reader.read_json(job.file, dict[str, Record]).items():
        messages = [message for turn in record.messages for message in turn]
        utterances = (
            (USER if message.sender == messages[0].sender else SYSTEM, message.text) for message in messages
        )
        yield Dialog(dialog_id, None, number_utterances(utterances))


READER = Reader(files=r"dataset\.json", expected_files="dataset.json", read=read_dialogs)
