"""Find and read a release's auxiliary files, such as its database tables; and the types of a user's tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.paths import PathLike
from galaxy_data.corpus_format.task_dialogs import DatabaseTable, normalize_slot_name
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import find_file_by_name
from galaxy_data.readers.camrest import read_without_license_header

DatabaseFiles = PathLike | Sequence[PathLike] | Mapping[str, PathLike]
"""One or more `FILE` or `DOMAIN=FILE`, or the file of each domain."""
_UNUSED_COLUMNS = ("location", "openhours", "introduction", "signature", "takesbookings")


class UserTable(NamedTuple):
    path: Path
    rows: DatabaseTable
    """Keyed by header. A row lacks its empty cells."""
    headers: list[str]


def require_file(files: list[InputFile], name: str) -> InputFile:
    if file := find_file_by_name(files, name):
        return file
    raise GalaxyError(f"{name} is missing; pass the whole release")


def read_table(input_reader: InputReader, file: InputFile) -> DatabaseTable:
    return [
        {
            normalize_slot_name(column): value
            for column, value in record.items()
            if isinstance(value, str) and column not in _UNUSED_COLUMNS
        }
        for record in input_reader.read_json(
            file, list[dict[str, Any]], read_without_license_header(input_reader, file)
        )
    ]
