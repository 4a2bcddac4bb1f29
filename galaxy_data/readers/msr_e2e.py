"""MSR-E2E: a TSV for each domain, with one utterance per row and one act per cell from the sixth column."""

import csv
import json
import re
from collections.abc import Iterator
from typing import Literal

from pydantic import Field, ValidationError

from galaxy_data.common.errors import GalaxyError, format_validation_error
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import Slot, infer_missing_spans
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    Turn,
    format_native_act,
    join_surrogates,
)

_ESCAPE = re.compile(r"\\+([rnt/]|u[0-9a-fA-F]{4})")
_ACT_SEPARATOR = re.compile(r"(?<=\))\s+(?=\w+\([^()]*\)$)")
_LIST_ITEM = re.compile(r"[^{}#|]+")


class Row(SourceRecord):
    session: str = Field(min_length=1)
    message: int
    timestamp: str
    speaker: Literal["user", "agent"]
    text: str


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    domain = job.file.stem.lower().removesuffix("_all")
    sessions: dict[str, list[tuple[int, Turn]]] = {}
    with input_reader.open_text(job.file) as lines:
        rows = csv.reader(lines, delimiter="\t")
        try:
            for cells in rows:
                if any(cells) and cells[0] != "session.ID":
                    row = Row.model_validate(dict(zip(Row.model_fields, cells, strict=False)))
                    sessions.setdefault(row.session, []).append(
                        (row.message, _convert_turn(row, cells[5:], domain))
                    )
        except ValidationError as error:
            raise GalaxyError(f"line {rows.line_num}: {format_validation_error(error)}") from None
        except csv.Error as error:
            raise GalaxyError(f"line {rows.line_num}: {error}") from None
    for session, messages in sessions.items():
        messages.sort(key=lambda message: message[0])
        yield Dialog(f"{domain}/{session}", None, [turn for _, turn in messages], [domain])


def _convert_turn(row: Row, act_cells: list[str], domain: str) -> Turn:
    acts = [_parse_act(act) for cell in act_cells if cell for act in _ACT_SEPARATOR.split(cell.strip()) if act]
    turn = Turn(USER if row.speaker == "user" else SYSTEM, _repair_text(row.text), str(row.message))
    if not acts:
        return turn
    slots = [
        Slot(act_index, domain, slot, value or None)
        for act_index, (_, arguments) in enumerate(acts)
        for argument in arguments
        for slot, value in _expand_value_list(*argument)
        if slot
    ]
    native_acts = [format_native_act(*act) for act in acts]
    return turn._replace(native_acts=native_acts, slots=infer_missing_spans(turn.text, slots))


def _parse_act(act: str) -> tuple[str, list[tuple[str, str]]]:
    label, _, arguments = act.partition("(")
    pairs = (argument.partition("=") for argument in arguments.removesuffix(")").split(";"))
    return label.strip(), [(slot.strip(), value.strip()) for slot, _, value in pairs]


def _expand_value_list(slot: str, value: str) -> list[tuple[str, str]]:
    """Return the (slot, value) pairs of `value`, `{a#b}` or `{slot=a||slot=b}#{...}`."""
    value = _repair_text(value)
    if not value.startswith("{"):
        return [(slot, value)]
    items = (item.rpartition("=") for item in _LIST_ITEM.findall(value) if item.strip())
    return [(name.strip() or slot, item_value.strip()) for name, _, item_value in items] or [(slot, "")]


def _repair_text(text: str) -> str:
    """Undo literal escapes, and UTF-8 that was once read as Windows-1252."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda match: json.loads(f'"\\{match[1]}"'), text)
        text = join_surrogates(text)
    if not text.isascii():
        import ftfy

        text = ftfy.fix_encoding(text)
    return text


READER = Reader(
    files=r"(movie|restaurant|taxi)_all\.tsv",
    expected_files="movie_all.tsv, restaurant_all.tsv and taxi_all.tsv",
    read=read_dialogs,
)
