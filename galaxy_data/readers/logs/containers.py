"""Containers: a file's bytes to blocks of records."""

import codecs
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import IntArray
from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.config.build import MIB, InputLimits
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import ByteRange, InputReader
from galaxy_data.inputs.streams import ExpansionGuard, open_stream
from galaxy_data.readers.logs.records import Records, decode_json, format_scalar
from galaxy_data.readers.logs.tables import ROWS_PER_BLOCK, RowBlock, find_header, find_sheet_rows, read_delimited

JSON_SUFFIXES = ("json", "jsonl", "ndjson")
SUFFIXES = (*JSON_SUFFIXES, "parquet", "arrow", "csv", "tsv", "xlsx", "txt")
TRANSCRIPT_KEY = "transcript"


@dataclass
class RecordBlock:
    records: Records
    lines: IntArray
    """The line or record number of each record."""
    location: str = "record {}"
    objects: list[Any] | None = None
    """For JSON: the decoded values, which may wrap the actual records."""


@dataclass
class RecordTable:
    """The records that share a layout: a whole file, or one sheet of a workbook."""

    container: str
    blocks: Iterator[RecordBlock]
    sheet: str | None = None
    decoder: "LineDecoder" = field(default_factory=lambda: LineDecoder())


class LineDecoder:
    """Decodes a block of JSON lines in one call: into structs if the block has no new key, else dictionaries."""

    def __init__(self) -> None:
        self._decoders: list[msgspec.json.Decoder[Any]] = [msgspec.json.Decoder()]

    def specialize(self, record_keys: Iterable[str], list_key: str, message_keys: Iterable[str]) -> None:
        def define_struct(types: dict[str, Any]) -> Any:
            names = {f"field{index}": key for index, key in enumerate(types)}
            fields = [(name, types[key], None) for name, key in names.items()]
            return msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)

        try:
            message = define_struct(dict.fromkeys(message_keys, Any))
            record = define_struct(dict.fromkeys(record_keys, Any) | {list_key: list[message]})  # type: ignore[valid-type]
        except ValueError:  # A key has a quote, a backslash or a control character.
            return
        self._decoders.insert(0, msgspec.json.Decoder(record))

    def decode_lines(self, data: bytes) -> list[Any] | None:
        for decoder in self._decoders:
            try:
                return decoder.decode_lines(data)
            except (ValueError, RecursionError):
                continue
        return None


def get_suffix(file: InputFile) -> str:
    return file.name.lower().rpartition(".")[2]


def open_tables(
    input_reader: InputReader, file: InputFile, span: ByteRange | None, field_names: set[str]
) -> Iterator[RecordTable]:
    """Yield the tables of `file`. `field_names` are the normalized names by which a header row is recognized."""
    suffix = get_suffix(file)
    if is_json_lines(file):
        decoder = LineDecoder()
        yield RecordTable("JSON lines", _read_json_lines(input_reader, file, span, decoder), decoder=decoder)
    elif suffix in JSON_SUFFIXES:
        yield RecordTable("JSON", _read_json_document(input_reader, file))
    elif suffix in ("parquet", "arrow"):
        yield RecordTable(suffix.title(), _read_arrow(input_reader, file, suffix.title()))
    elif suffix == "xlsx":
        for sheet, rows in _read_workbook(input_reader, file).items():
            yield RecordTable("xlsx", _convert_rows(find_sheet_rows(rows, field_names), "row {}"), sheet)
    elif suffix in ("csv", "tsv") or (suffix == "txt" and _has_header(input_reader, file, field_names)):
        yield RecordTable("CSV", _convert_rows(read_delimited(input_reader, file, field_names), "line {}"))
    elif suffix == "txt":
        text = input_reader.read_text(file, input_reader.settings.logs.encoding).replace("\r\n", "\n")
        yield RecordTable("text", iter([create_transcript_block([text])]))
    else:
        raise GalaxyError(f"{file.display_path}: the file name must end in one of .{', .'.join(SUFFIXES)}")


def create_transcript_block(transcripts: list[str]) -> RecordBlock:
    return RecordBlock(
        Records.from_columns([TRANSCRIPT_KEY], [transcripts]), np.arange(len(transcripts)) + 1, "dialog {}"
    )


def is_json_lines(file: InputFile) -> bool:
    """Users save lines as `.json` and arrays as `.jsonl`, so the first line decides."""
    suffix = get_suffix(file)
    if suffix not in JSON_SUFFIXES:
        return False
    with open_stream(file, InputLimits(), {}) as stream, stream:
        first, _, rest = stream.read(MIB).removeprefix(codecs.BOM_UTF8).strip().partition(b"\n")
    if b"\0" in first[:8]:  # UTF-16, which is decoded as a whole.
        return False
    if suffix != "json":
        return (
            first.strip() not in (b"[", b"{")
            and not first.endswith((b",", b",\r"))
            and (bool(rest) or not first.startswith(b"["))
        )
    try:
        decode_json(first.decode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    return bool(rest)


def _read_json_lines(
    input_reader: InputReader, file: InputFile, span: ByteRange | None, decoder: LineDecoder
) -> Iterator[RecordBlock]:
    encoding = input_reader.settings.logs.encoding
    is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")

    def parse_line(line: bytes) -> Any:
        try:
            return decode_json(line.decode(encoding))
        except UnicodeError:
            raise ValueError(f"not {encoding.removesuffix('-sig').upper()} text; see --encoding") from None

    for block in input_reader.iterate_line_blocks(file, span):
        objects = decoder.decode_lines(block.data) if is_utf8 else None
        lines = np.arange(block.line_numbers.start, block.line_numbers.stop)
        if objects is None or len(objects) != len(lines):
            parsed = list(input_reader.parse_lines_individually(file, block, parse_line))
            lines, objects = np.array([line for line, _ in parsed], np.int64), [value for _, value in parsed]
        input_reader.count_valid_lines(file, len(objects))
        if objects:
            yield RecordBlock(Records.from_objects(objects), lines, block.location, objects)


def _read_json_document(input_reader: InputReader, file: InputFile) -> Iterator[RecordBlock]:
    text = input_reader.read_text(file, input_reader.settings.logs.encoding)
    try:
        try:
            document = decode_json(text)
        except ValueError as error:
            if "Extra data" not in str(error):
                raise
            document = msgspec.json.Decoder().decode_lines(text)  # Indented objects, one after another.
    except (ValueError, RecursionError) as error:
        raise GalaxyError(f"{file.display_path}: not JSON: {error}") from None
    del text
    yield from split_objects(document if isinstance(document, list) else [document])


def split_objects(objects: list[Any]) -> Iterator[RecordBlock]:
    for start in range(0, len(objects), ROWS_PER_BLOCK):
        part = objects[start : start + ROWS_PER_BLOCK]
        yield RecordBlock(Records.from_objects(part), start + 1 + np.arange(len(part)), objects=part)


def _read_arrow(input_reader: InputReader, file: InputFile, container: str) -> Iterator[RecordBlock]:
    import pyarrow.parquet as pq

    with input_reader.open_binary(file) as stream:
        try:
            if container == "Parquet":
                batches = pq.ParquetFile(file.path, buffer_size=MIB, pre_buffer=False).iter_batches(ROWS_PER_BLOCK)
            elif stream.peek(6).startswith(b"ARROW1"):
                reader = pa.ipc.open_file(pa.memory_map(file.path))
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = pa.ipc.open_stream(pa.memory_map(file.path))
            first_row = 1
            for batch in batches:
                for start in range(0, len(batch), ROWS_PER_BLOCK):
                    part = batch.slice(start, ROWS_PER_BLOCK)
                    read_column: Callable[[int], Any] = partial(_convert_arrow_column, part)
                    yield RecordBlock(
                        Records(len(part), part.schema.names, read_column), first_row + np.arange(len(part))
                    )
                    first_row += len(part)
        except pa.ArrowException as error:
            raise GalaxyError(f"not a whole {container} file: {error}") from None


def _convert_arrow_column(batch: pa.RecordBatch, index: int) -> list[Any]:
    column = batch.column(index)
    return (column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()


def _read_workbook(input_reader: InputReader, file: InputFile) -> dict[str, list[list[str]]]:
    import pandas as pd
    from python_calamine import CalamineError

    data = io.BytesIO(input_reader.read_document(file))
    with prefix_errors(file.display_path):
        try:
            with zipfile.ZipFile(data) as archive:
                expanded_size = sum(member.file_size for member in archive.infolist())
            ExpansionGuard(file.size, input_reader.settings.limits).consume(expanded_size)
            sheets = pd.read_excel(data, None, header=None, dtype=object, na_filter=False, engine="calamine")
        except (zipfile.BadZipFile, CalamineError, ValueError, OSError, EOFError) as error:
            raise GalaxyError(f"not a whole xlsx file: {error}") from None
    return {
        name: [[format_scalar(cell) or "" for cell in row] for row in sheet.to_numpy()]
        for name, sheet in sheets.items()
        if not sheet.empty
    }


def _has_header(input_reader: InputReader, file: InputFile, field_names: set[str]) -> bool:
    with open_stream(file, InputLimits(), {}) as stream, stream:
        lines = stream.read(2**14).decode(input_reader.settings.logs.encoding, "replace").splitlines()
    header = find_header(lines[:5], field_names)
    return header.score > 1 and 2 * header.score >= len(header.names)


def _convert_rows(blocks: Iterable[RowBlock], location: str) -> Iterator[RecordBlock]:
    for names, lines, rows in blocks:
        yield RecordBlock(Records.from_columns(names, list(zip(*rows, strict=True))), np.array(lines), location)
