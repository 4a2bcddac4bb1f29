"""Progress bars, tables and messages. User text is never interpreted as markup or as escape sequences."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Table

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def create_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def escape_control_characters(text: object) -> str:
    """Replace control characters and surrogates in `text` with backslash escapes, for safe printing."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_message(message: object, stderr: bool = False) -> None:
    create_console(stderr).print(escape_control_characters(message), soft_wrap=True)


def create_progress(enabled: bool, show_count: bool = True) -> Progress:
    """Create progress bars on stderr that show "M/N" if `show_count`, and a percentage otherwise."""
    return _build_progress(enabled, MofNCompleteColumn() if show_count else TaskProgressColumn())


def create_download_progress(enabled: bool) -> Progress:
    return _build_progress(enabled, DownloadColumn())


def _build_progress(enabled: bool, amount_column: ProgressColumn) -> Progress:
    description_column = TextColumn("{task.description}", markup=False)
    return Progress(
        description_column,
        BarColumn(),
        amount_column,
        TimeElapsedColumn(),
        console=create_console(stderr=True),
        disable=not enabled,
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], show_lines: bool = False) -> None:
    """Print a table with right-aligned, formatted numbers. `show_lines` draws a line between rows."""
    rows = list(rows)
    table = Table(
        show_header=any(header), box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_lines=show_lines
    )
    for column_index, title in enumerate(header):
        is_numeric = any(isinstance(row[column_index], int | float) for row in rows)
        table.add_column(
            escape_control_characters(title), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_format_cell, row))
    create_console().print(table)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    return f"{value:,}" if isinstance(value, int) else escape_control_characters(value)


def format_counts(counts: dict[str, int]) -> str:
    """Format `counts` in descending order, as in `duplicate 1,200, url 3`."""
    return ", ".join(f"{name} {count:,}" for name, count in Counter(counts).most_common())
