"""CoQA: parallel lists of questions and answers about a passage. The passage is not an utterance."""

from collections.abc import Iterator

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import SYSTEM, USER, Dialog, Reader, ReadJob, SourceRecord, Turn, parse_split_name


class Entry(SourceRecord):
    turn_id: int
    input_text: str


class Record(SourceRecord):
    id: str
    source: str
    questions: list[Entry]
    answers: list[Entry]


class Release(SourceRecord):
    data: list[Record]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    split = parse_split_name(job.file.name.removeprefix("coqa-").partition("-")[0], job.file)
    for record in input_reader.read_json(job.file, Release).data:
        entries = [(entry, USER) for entry in record.questions] + [(entry, SYSTEM) for entry in record.answers]
        entries.sort(key=lambda pair: pair[0].turn_id)
        turns = [Turn(speaker, entry.input_text, str(entry.turn_id)) for entry, speaker in entries]
        yield Dialog(record.id, split, turns, [record.source])


READER = Reader(
    files=r"coqa-(train|dev)-[^/]+\.json",
    expected_files="coqa-train-v1.0.json and coqa-dev-v1.0.json",
    read=read_dialogs,
)
