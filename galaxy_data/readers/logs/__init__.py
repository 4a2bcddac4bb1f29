"""A user's own logs: container -> layout -> message table -> assembler -> dialogs."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from galaxy_data.common.arrays import to_numpy
from galaxy_data.common.arrow_io import load_batch
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import Dialog, Reader, ReadJob
from galaxy_data.readers.convlab import add_convlab_support
from galaxy_data.readers.logs.assembler import ASSEMBLER, UnknownSpeakersError, assemble_dialogs
from galaxy_data.readers.logs.containers import SUFFIXES, is_json_lines
from galaxy_data.readers.logs.extraction import complete_messages
from galaxy_data.readers.logs.files import open_log_file, plan_log_jobs


class FileReader(NamedTuple):
    """A Python reader for files that a layout cannot describe. `--layout` takes precedence over it."""

    matches_file: Callable[[InputFile], bool]
    read: Callable[[InputReader, ReadJob], Iterable[Dialog | pa.RecordBatch]]


RAW_DIALOGS_NAME = "sample.raw-dialogs"
"""The file in which `preview` passes the dialogs that it has read to a build."""
FILE_READERS: list[FileReader] = [
    FileReader(lambda file: file.name == RAW_DIALOGS_NAME, lambda _, job: [load_batch(Path(job.file.path))]),
]


def read_logs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog | pa.RecordBatch]:
    """Yield dialogs where a record is a whole conversation, and otherwise messages for ASSEMBLER."""
    for reader in () if input_reader.settings.logs.layout else FILE_READERS:
        if reader.matches_file(job.file):
            yield from reader.read(input_reader, job)
            return
    errors: list[UnknownSpeakersError] = []
    for table in open_log_file(input_reader, job):
        for messages in filter(len, table.messages):
            if table.match.layout.record == "message":
                yield complete_messages(messages, table.match.layout, table.name)
                continue
            try:
                yield assemble_dialogs(messages, to_numpy(messages["record"]))
            except UnknownSpeakersError as error:
                errors.append(error)
    if errors:
        raise UnknownSpeakersError(errors[0].location, [speaker for error in errors for speaker in error.speakers])


READER = add_convlab_support(
    Reader(
        files=rf"[^/]+\.({'|'.join(SUFFIXES)})",
        expected_files=f"files that end in .{', .'.join(SUFFIXES)}",
        read=read_logs,
        plan=plan_log_jobs,
        is_line_delimited=is_json_lines,
        assembler=ASSEMBLER,
        reports_unread_files=True,
    )
)
