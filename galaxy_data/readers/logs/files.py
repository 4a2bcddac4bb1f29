"""One file of a user's logs: its container, its layout and its message table."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

import pyarrow as pa

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.layouts import load_bundled_layouts
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import ReadJob
from galaxy_data.readers.logs.containers import (
    TRANSCRIPT_KEY,
    RecordBlock,
    RecordTable,
    create_transcript_block,
    open_tables,
)
from galaxy_data.readers.logs.detection import (
    PREVIEW_HINT,
    LayoutMatch,
    NoLayoutError,
    collect_field_names,
    select_layout,
)
from galaxy_data.readers.logs.extraction import MessageExtractor
from galaxy_data.readers.logs.message_lists import find_messages
from galaxy_data.readers.logs.splits import find_split_in_path, parse_split
from galaxy_data.readers.logs.transcripts import split_dialogs
from galaxy_data.readers.logs.wrappers import Wrapper, find_wrapper


@dataclass(frozen=True)
class LogTable:
    """A file, or a sheet of a workbook, whose layout is known."""

    name: str
    container: str
    match: LayoutMatch
    first_block: RecordBlock
    messages: Iterator[pa.RecordBatch]


def _get_auxiliary_file_names() -> set[str]:
    return {name for layout in load_bundled_layouts().values() for name in layout.auxiliary_files}


def plan_log_jobs(files: list[InputFile]) -> list[ReadJob]:
    """Give each file the side table, if there is one, that marks its directory as an export."""
    names = _get_auxiliary_file_names()
    markers = {file.directory: (file,) for file in files if file.name.lower() in names}
    return [ReadJob(file, markers.get(file.directory, ())) for file in files]


def open_log_file(input_reader: InputReader, job: ReadJob) -> Iterator[LogTable]:
    """Yield the tables that hold messages. Others go into `input_reader.unread_files`, or raise GalaxyError."""
    file, config = job.file, input_reader.settings.logs
    if file.name.lower() in _get_auxiliary_file_names() and not file.is_explicit:
        input_reader.unread_files.append(file.relative_path)
        return
    field_names = collect_field_names(config)
    errors, has_table = [], False
    for table in open_tables(input_reader, file, job.span, field_names):
        name, relative_path = (
            f"{path}/{table.sheet}" if table.sheet else path for path in (file.display_path, file.relative_path)
        )
        if (first := next(table.blocks, None)) is None:
            continue
        sample = _read_first_block(input_reader, file, field_names) if job.span and job.span[0] else first
        may_hold_no_messages = table.sheet or table.container == "text" or job.auxiliary_files
        try:
            wrapper = find_wrapper(sample, config)
            sample = next(wrapper.unwrap_block(sample), sample) if wrapper else sample
            match = select_layout(sample.records, config)
        except GalaxyError as error:
            if table.container == "text" and isinstance(error, NoLayoutError):
                error = NoLayoutError(f"no `Name: text` lines and no header row; see --layout. {PREVIEW_HINT}")
            located_error = GalaxyError(f"{name}: {error}")
            if not isinstance(error, NoLayoutError) or not may_hold_no_messages:
                raise located_error from None
            errors.append(located_error)
            input_reader.unread_files.append(relative_path)
            for _ in table.blocks:
                pass
            continue
        has_table = True
        split = (
            parse_split(table.sheet) if table.sheet and table.sheet.isalpha() else None
        ) or find_split_in_path(file)
        extractor = MessageExtractor(
            match.layout, config, name, split, partial(_report_malformed, input_reader, file, table, name)
        )
        blocks = _prepare_blocks(table, first, wrapper, match)
        yield LogTable(name, table.container, match, sample, map(extractor.extract_messages, blocks))
    if errors and not has_table and (file.is_explicit or file.name.lower().endswith(".xlsx")):
        raise errors[0]


def _read_first_block(input_reader: InputReader, file: InputFile, field_names: set[str]) -> RecordBlock:
    """The start of a file decides the layout for all of its byte ranges."""
    (table,) = open_tables(
        InputReader(input_reader.settings), file, (0, input_reader.settings.partition_bytes * 2), field_names
    )
    with closing(table.blocks):  # type: ignore[type-var]
        if (block := next(table.blocks, None)) is None:
            raise GalaxyError(f"{file.display_path}: its first lines are not JSON")
        return block


def _prepare_blocks(
    table: RecordTable, first: RecordBlock, wrapper: Wrapper | None, match: LayoutMatch
) -> Iterator[RecordBlock]:
    blocks = chain([first], table.blocks)
    source = match.layout.messages[-1]
    if wrapper:
        return chain.from_iterable(map(wrapper.unwrap_block, blocks))
    if table.container == "text" and match.layout.multiple_dialogs and source.pattern:
        (text,) = first.records.get_column(TRANSCRIPT_KEY) or ()
        return iter([create_transcript_block(split_dialogs(text, source.pattern))])
    if table.container == "JSON lines" and match.name == "messages" and source.path[0] in first.records.keys:
        lists = first.records.get_column(source.path[0]) or ()
        if all(isinstance(items, list) and all(isinstance(item, dict) for item in items) for items in lists[:20]):
            table.decoder.specialize(
                first.records.keys, source.path[0], find_messages(first.records, source).messages.keys
            )
    return blocks


def _report_malformed(
    input_reader: InputReader, file: InputFile, table: RecordTable, name: str, location: str, cause: str
) -> None:
    """A few malformed JSON lines are tolerated, as in every source. In any other container, one is an error."""
    if table.container != "JSON lines":
        raise GalaxyError(f"{name}: {location}: {cause}")
    input_reader.count_valid_lines(file, -1)
    input_reader.add_malformed_line(file, location, cause)
