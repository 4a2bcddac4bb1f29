"""Reads the files of `--database` into tables of text cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.common.paths import PathLike
from galaxy_data.config.build import ReadConfig
from galaxy_data.config.domains import to_snake_case, unify_domain
from galaxy_data.corpus_format.slot_names import to_token_name
from galaxy_data.corpus_format.task_dialogs import GENERAL_DOMAIN, DatabaseTable
from galaxy_data.corpus_format.task_text import singularize_words
from galaxy_data.inputs.files import InputFile, find_files
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.logs.containers import RecordBlock, get_suffix, open_tables
from galaxy_data.readers.logs.records import format_scalar, normalize_key
from galaxy_data.task_data.files import DatabaseFiles, UserTable

_SUFFIXES = ("csv", "tsv", "json", "jsonl", "ndjson", "parquet", "arrow", "xlsx")
_EMPTY_CELLS = ("", "-", "n/a", "#n/a", "null", "nan")
_MAX_ROWS = 100_000
_HEAD_LINE_COUNT = 50


def read_user_tables(files: DatabaseFiles) -> dict[str, UserTable]:
    """Return the table of each domain. A file without a domain takes it from its name: `Bikes.csv` is `bike`."""
    if isinstance(files, Mapping):
        files = [f"{domain}={path}" for domain, path in files.items()]
    tables: dict[str, UserTable] = {}
    for argument in [files] if isinstance(files, PathLike) else files:
        name, separator, location = str(argument).partition("=")
        if not (separator and re.fullmatch(r"[\w -]+", name)) or Path(argument).exists():
            name, location = "", str(argument)
        path = Path(location).expanduser()
        if path.is_dir():
            raise GalaxyError(f"--database {path} is a directory; give each table's file with its own --database")
        (file,) = find_files(path, "")
        name = name or singularize_words(re.sub(r"_(db|database|table)$", "", to_snake_case(file.stem)))
        domain = to_token_name(unify_domain(name))
        if domain in tables or domain == GENERAL_DOMAIN:
            raise GalaxyError(f"--database {path}: the domain {domain!r} is taken; name another with DOMAIN=FILE")
        tables[domain] = UserTable(path, *_read_rows(file))
    return tables


def _read_rows(file: InputFile) -> tuple[DatabaseTable, list[str]]:
    if get_suffix(file) not in _SUFFIXES:
        raise GalaxyError(f"{file.display_path}: a table's name must end in one of .{', .'.join(_SUFFIXES)}")
    input_reader, records = InputReader(ReadConfig()), list[dict[str, Any]]()
    for index, table in enumerate(open_tables(input_reader, file, None, _find_header_keys(input_reader, file))):
        if index:
            raise GalaxyError(f"{file.display_path} has several sheets; save each table as its own file")
        for block in table.blocks:
            with prefix_errors(file.display_path):
                records += _iterate_records(block)
            if len(records) > _MAX_ROWS:
                raise GalaxyError(f"{file.display_path}: a table must not exceed {_MAX_ROWS:,} rows")
    for counts in input_reader.line_counts.values():
        if counts.malformed_count:
            raise GalaxyError(f"{file.display_path}: {counts.first_error}")

    headers = [header for header in dict.fromkeys(key for record in records for key in record) if header]
    columns = {header: _format_column([record.get(header) for record in records]) for header in headers}
    rows = [
        {header: cell for header, cell in zip(headers, cells, strict=True) if cell.lower() not in _EMPTY_CELLS}
        for cells in zip(*columns.values(), strict=True)
    ]
    if not any(rows):
        raise GalaxyError(f"{file.display_path} has no rows; a table needs a header and at least one row")
    return list(filter(None, rows)), [header for header in headers if any(header in row for row in rows)]


def _find_header_keys(input_reader: InputReader, file: InputFile) -> set[str]:
    """Return the names in the first line of a delimited file that is as wide as its rows, and mostly filled.

    The logs' reader recognizes a header below a title by known names, and a table's names can be any.
    """
    if get_suffix(file) not in ("csv", "tsv"):
        return set()
    with input_reader.open_text(file) as lines:
        head = [line.strip("\r\n")[: csv.field_size_limit()] for line in islice(lines, _HEAD_LINE_COUNT)]
    candidates = []
    for separator in ",;\t|":
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in head]
        for width, line_count in Counter(len(row) for row in rows if len(row) > 1).most_common(1):
            filled_rows = [[cell for cell in row if cell.strip()] for row in rows if len(row) == width]
            max_filled_count = max(map(len, filled_rows))
            names = next((row for row in filled_rows if 2 * len(row) > max_filled_count), [])
            candidates.append((line_count, width, names))
    line_count, _, names = max(candidates, default=(0, 0, []))
    return set(map(normalize_key, names)) if line_count > 1 else set()


def _iterate_records(block: RecordBlock) -> Iterator[dict[str, Any]]:
    if block.objects is None:
        headers = [_clean_text(key) for key in block.records.keys]
        if headers.count("") >= len(headers) - 1 > 1:
            raise GalaxyError("the first row must name the columns; remove any title above it")
        if duplicates := [header for header in headers if header and headers.count(header) > 1]:
            raise GalaxyError(f"two columns are named {duplicates[0]!r}; rename one")
        yield from map(_flatten_record, block.records.get_column(".") or ())
        return
    objects = _unwrap_document(block.objects[0]) if len(block.objects) == 1 else block.objects
    for index, value in enumerate(objects):
        if not isinstance(value, dict):
            location = block.location.format(block.lines[index] if objects is block.objects else index + 1)
            raise GalaxyError(f'{location} is not an object such as {{"name": "..."}}')
        yield _flatten_record(value)


def _unwrap_document(document: Any) -> list[Any]:
    """Return the rows of `{"data": [...]}`, of rows by key, or of columns as lists or as pandas writes them."""
    if not (isinstance(document, dict) and document):
        return [document]
    lists = [
        value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if {"columns", "data"} <= document.keys() and not lists:
        raise GalaxyError('it has pandas\' orient="split"; save it with orient="records"')
    if len(lists) > 1:
        raise GalaxyError("it holds several lists of rows; save each table as its own file")
    if not lists and all(isinstance(value, list) for value in document.values()):
        if len(set(map(len, document.values()))) > 1:
            raise GalaxyError("its columns differ in length")
        return [dict(zip(document, cells, strict=True)) for cells in zip(*document.values(), strict=True)]
    if lists or not all(isinstance(value, dict) for value in document.values()):
        return lists[0] if lists else [document]
    inner_keys = list(dict.fromkeys(key for value in document.values() for key in value))
    if all(key.isdecimal() for key in inner_keys):
        return [{header: cells.get(key) for header, cells in document.items()} for key in inner_keys]
    return [{"key": key} | row for key, row in document.items()]


def _flatten_record(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flattened: dict[str, Any] = {}
    for key, value in record.items():
        header = _clean_text(f"{prefix} {key}")
        flattened |= _flatten_record(value, header) if isinstance(value, dict) else {header: value}
    return flattened


def _format_column(values: list[Any]) -> list[str]:
    """Convert cells to text. A binary format does not store trailing zeros, so 29.9 beside 9.99 becomes 29.90."""
    cells = [_format_cell(value) for value in values]
    decimal_count = max(
        (
            len(cell.partition(".")[2])
            for cell, value in zip(cells, values, strict=True)
            if isinstance(value, float)
        ),
        default=0,
    )
    return [
        f"{value:.2f}" if decimal_count == 2 and cell and type(value) in (int, float) else cell
        for cell, value in zip(cells, values, strict=True)
    ]


def _format_cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(filter(None, map(_format_cell, value)))
    if isinstance(value, float) and abs(value) < 2**24 and float(np.float32(value)) == value:
        value = float(str(np.float32(value)))  # A float32 column widens 29.99 to 29.989999771118164.
    return _clean_text(format_scalar(value) or "")


def _clean_text(text: str) -> str:
    """Collapse whitespace, and unwrap `="0123"`, by which a spreadsheet keeps a leading zero."""
    return re.sub(r'^="(.*)"$', r"\1", " ".join(re.sub("[\0\ufeff]", "", text).split()))
