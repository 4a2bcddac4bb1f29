"""CSV, TSV and spreadsheet rows: finding the header, and the rows below it."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice, pairwise
from typing import NamedTuple

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.build import MIB
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.logs.records import normalize_key

ROWS_PER_BLOCK = 4096
_SEPARATORS = (",", "\t", ";", "|")
_MAX_LINES_ABOVE_HEADER = 50
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
NumberedRow = tuple[int, list[str]]


class RowBlock(NamedTuple):
    names: list[str]
    lines: Sequence[int]
    rows: Sequence[list[str]]


class Header(NamedTuple):
    score: int
    """The number of distinct known field names in it."""
    line: int
    separator: str
    names: list[str]


def find_header(lines: Sequence[str], field_names: set[str]) -> Header:
    """Return the first line with the most `field_names` under some separator. A title may stand above it."""
    candidates = (
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate((re.sub(r"[\r\n\ufeff]", "", line) for line in lines), 1)
        for separator in _SEPARATORS
    )
    return _select_header(candidates, field_names)


def _select_header(candidates: Iterable[tuple[int, str, list[str]]], field_names: set[str]) -> Header:
    headers = [
        Header(len(field_names.intersection(map(normalize_key, names))), line, separator, names)
        for line, separator, names in candidates
        if "".join(names).strip()
    ]
    best = max(headers, key=lambda header: header.score, default=Header(0, 0, ",", []))
    if best.score > 1:
        return best
    # One known name is weak evidence: a data row may hold `user`.
    return max(headers, key=lambda header: (header.line == headers[0].line, len(header.names)), default=best)


def find_sheet_rows(rows: list[list[str]], field_names: set[str]) -> Iterator[RowBlock]:
    numbered = list(enumerate(rows, 1))
    header = _select_header(((line, "", row) for line, row in numbered[:_MAX_LINES_ABOVE_HEADER]), field_names)
    return _batch_rows(numbered[header.line :], header)


def read_delimited(input_reader: InputReader, file: InputFile, field_names: set[str]) -> Iterator[RowBlock]:
    csv.field_size_limit(max(csv.field_size_limit(), input_reader.settings.limits.record_mb * MIB))
    with input_reader.open_text(file, input_reader.settings.logs.encoding) as lines:
        head = list(islice(lines, _MAX_LINES_ABOVE_HEADER))
        header = find_header(head, field_names)
        if header.names:
            body: Iterator[str] = chain(head[header.line :], lines)
            if head[header.line - 1].endswith("\n"):
                body = _join_at_carriage_returns(body)
            yield from _batch_rows(_parse_rows(body, header), header)


def _join_at_carriage_returns(lines: Iterator[str]) -> Iterator[str]:
    """Where lines end in LF, a lone CR is text that some writers do not quote. It becomes a line separator."""
    start = ""
    for line in lines:
        if line[-1] == "\r":
            start += line[:-1] + "\u2028"
        else:
            yield start + line
            start = ""
    if start:
        yield start[:-1]


def _batch_rows(rows: Iterable[NumberedRow], header: Header) -> Iterator[RowBlock]:
    """Skip empty rows, and the repeated headers of concatenated files."""
    names = header.names
    kept = (row for row in rows if (row[1][0].strip() or "".join(row[1]).strip()) and row[1] != names)
    for block in batched(kept, ROWS_PER_BLOCK):
        yield RowBlock(names, *zip(*block, strict=True))


def _parse_rows(lines: Iterator[str], header: Header) -> Iterator[NumberedRow]:
    """Yield each row with the number of its first line, and one cell for each column."""
    width, separator = len(header.names), header.separator
    is_tsv = separator == "\t"
    reader = csv.reader(
        _quote_literal_cells(lines, width) if is_tsv else lines,
        delimiter=separator,
        skipinitialspace=not is_tsv,
        strict=True,
    )
    line = header.line + 1
    try:
        for cells in reader:
            next_line = header.line + reader.line_num + 1
            if len(cells) != width:
                if "".join(cells[width:]).strip() or (
                    len(cells) < 3 and len(cells) < width and "".join(cells).strip()
                ):
                    raise GalaxyError(
                        f"line {line} has {len(cells)} cells where the header has {width}; "
                        f"a text that holds {separator!r} or a line break needs double quotes around it"
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            if next_line > line + 1 and width > 2 and _has_embedded_row(cells, separator):
                raise csv.Error("the following rows became part of a cell")
            yield line, cells
            line = next_line
    except csv.Error as error:
        raise GalaxyError(f'line {line}: a double quote is not closed, or not doubled ("") ({error})') from None


def _has_embedded_row(cells: list[str], separator: str) -> bool:
    """Whether a line inside a cell has a row's width, and starts with the first cell of the row itself."""
    return bool(cells[0]) and any(
        line.startswith(cells[0] + separator) and line.count(separator) == len(cells) - 1
        for cell in cells[1:]
        for line in cell.split("\n")[1:]
    )


def _quote_literal_cells(lines: Iterator[str], width: int) -> Iterator[str]:
    """TSV is often written without quoting: a cell such as `"Jaws" is good` means what it says."""
    is_inside_quotes = False
    for line, next_line in pairwise(chain(lines, ["\t" * (width - 1)])):
        if '"' in line:
            cells = line.rstrip("\r\n").split("\t")
            if not is_inside_quotes and len(cells) == width:
                # An open quote in the last cell starts a multi-line cell, unless the next line is a row.
                is_open = re.fullmatch(r'"(?:[^"]|"")*+', cells[-1]) and not (
                    next_line.count("\t") == width - 1 and (next_line[0] != "\t" or not next_line.strip("\t"))
                )
                if not is_open:
                    yield "\t".join(map(_quote_literal_cell, cells)) + "\n"
                    continue
            is_inside_quotes ^= line.count('"') % 2 == 1
        yield line


def _quote_literal_cell(cell: str) -> str:
    return (
        '"' + cell.replace('"', '""') + '"' if cell.startswith('"') and not _QUOTED_CELL.fullmatch(cell) else cell
    )
