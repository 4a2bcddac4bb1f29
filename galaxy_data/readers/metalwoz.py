"""MetaLWOz: JSON lines named `<DOMAIN>.txt`. The system speaks first."""

import re
from collections.abc import Iterator

from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import (
    SYSTEM,
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    alternate_speakers,
    number_utterances,
)


class Record(SourceRecord):
    id: str
    domain: str
    turns: list[str]


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    # The test download also holds MultiWOZ in this layout, test dialogs included.
    return [
        ReadJob(file) for file in files if "multiwoz" not in file.relative_path.lower() and file.stem != "tasks"
    ]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    is_held_out = re.search(r"(?i)metalwoz.(heldout|test)|held.?out/dialogues/", job.file.display_path)
    for records in input_reader.iterate_records(job.file, job.span, Record.model_validate_json):
        for record in records:
            turns = number_utterances(alternate_speakers(record.turns, first=SYSTEM))
            yield Dialog(record.id, "test" if is_held_out else "train", turns, [record.domain.lower()])


READER = Reader(
    files=r"dialogues/[^/]+\.txt",
    expected_files="dialogues/<DOMAIN>.txt",
    read=read_dialogs,
    plan=plan_jobs,
    is_line_delimited=lambda _: True,
)
