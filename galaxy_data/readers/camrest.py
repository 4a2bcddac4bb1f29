"""CamRest676, a benchmark: one JSON array, which the literature splits 3:1:1 in file order."""

import re
from collections.abc import Iterator

from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import Dialog, Reader, ReadJob, SourceRecord, alternate_speakers, number_utterances

_LICENSE_HEADER = re.compile(rb"\A(\s*#[^\n]*\n)+")


class UserUtterance(SourceRecord):
    transcript: str


class SystemUtterance(SourceRecord):
    sent: str


class Exchange(SourceRecord):
    usr: UserUtterance
    sys: SystemUtterance


class Record(SourceRecord):
    dialogue_id: int
    dial: list[Exchange]


def read_without_license_header(input_reader: InputReader, file: InputFile) -> bytes:
    return _LICENSE_HEADER.sub(b"", input_reader.read_document(file))


def get_split_by_index(index: int, dialog_count: int) -> str:
    return "train" if index < dialog_count * 3 // 5 else "validation" if index < dialog_count * 4 // 5 else "test"


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    records = input_reader.read_json(job.file, list[Record], read_without_license_header(input_reader, job.file))
    for index, record in enumerate(records):
        texts = (text for exchange in record.dial for text in (exchange.usr.transcript, exchange.sys.sent))
        yield Dialog(
            str(record.dialogue_id),
            get_split_by_index(index, len(records)),
            number_utterances(alternate_speakers(texts)),
        )


READER = Reader(files=r"CamRest676\.json", expected_files="CamRest676.json", read=read_dialogs)
