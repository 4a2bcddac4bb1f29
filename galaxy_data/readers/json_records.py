"""Decode JSON into `msgspec.Struct` records, for releases whose annotations are millions of small objects.

msgspec validates while it parses, several times faster than building pydantic models. A document's elements are
decoded one at a time, so that only one is held as Python objects.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any, cast

import msgspec

from galaxy_data.common.errors import GalaxyError
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader


def read_json_record[T](input_reader: InputReader, file: InputFile, record_type: type[T]) -> T:
    """Return the whole JSON document in `file` as `record_type`."""
    data = input_reader.read_document(file)
    try:
        return _decode(file, data, record_type, "")
    except GalaxyError:
        input_reader.read_json(file, object, data)  # Raises for a syntax error, and unlike msgspec gives its line.
        raise


def iterate_json_array[T](input_reader: InputReader, file: InputFile, record_type: type[T]) -> Iterator[T]:
    """Yield the elements of the JSON array in `file` as `record_type`."""
    for index, element in enumerate(read_json_record(input_reader, file, list[msgspec.Raw])):
        yield _decode(file, element, record_type, f"[{index}]")


def iterate_json_object[T](
    input_reader: InputReader,
    file: InputFile,
    record_type: type[T],
    is_selected: Callable[[str], bool] = lambda _: True,
) -> Iterator[tuple[str, T]]:
    """Yield the keys of the JSON object in `file` that `is_selected` accepts, with their decoded values."""
    for key, element in read_json_record(input_reader, file, dict[str, msgspec.Raw]).items():
        if is_selected(key):
            yield key, _decode(file, element, record_type, key)


def _decode[T](file: InputFile, data: bytes | msgspec.Raw, record_type: type[T], path: str) -> T:
    """Decode `data`, which is at `path` in the document."""
    try:
        return _get_decoder(cast(Hashable, record_type)).decode(data)
    except (ValueError, RecursionError) as error:
        message, _, subpath = str(error).partition(" - at `$")
        path = (path + subpath.removesuffix("`")).removeprefix(".")
        location = f"at {path}: " if path else ""
        raise GalaxyError(f"{file.display_path}: {location}{message}") from None


@cache
def _get_decoder(record_type: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(record_type)
