"""A block of records from any container, read one column at a time by path."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import BoolArray, to_numpy
from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.layouts import parse_condition

Column = Sequence[Any]
_BOOLEAN_SPELLINGS = {"true": ("1", "1.0", "yes", "y", "t"), "false": ("0", "0.0", "no", "n", "f")}
_EMPTY_SPELLINGS = pa.array(["", "[]", "{}", "0", "false", "no", "none", "null", "nan", "n/a", "-"])


@lru_cache(4096)
def normalize_key(key: object) -> str:
    return re.sub(r"[\W_]+", "", str(key).lower())


class Records:
    """`read_column(index)` returns the values of `keys[index]`, with None where a record lacks the key."""

    def __init__(self, count: int, keys: Sequence[str], read_column: Callable[[int], Column]) -> None:
        self.count, self.keys, self._read_column = count, keys, cache(read_column)
        self._columns: dict[str, Column | None] = {}
        self._children: dict[str, Records] = {}

    @classmethod
    def from_columns(cls, keys: Sequence[str], columns: Sequence[Column]) -> Self:
        return cls(len(columns[0]), keys, columns.__getitem__)

    @classmethod
    def from_objects(cls, objects: Sequence[Any]) -> Self:
        """Wrap dictionaries, or `msgspec.Struct`s of one type. Any other value is a record without keys."""
        if objects and isinstance(first := objects[0], msgspec.Struct):
            getters = [attrgetter(field) for field in first.__struct_fields__]
            keys: Sequence[str] = first.__struct_encode_fields__
            return cls(len(objects), keys, lambda index: list(map(getters[index], objects)))
        if set(map(type, objects)) != {dict}:
            objects = [value if type(value) is dict else {} for value in objects]
        keys = list(dict.fromkeys(chain.from_iterable(objects)))

        def read_column(index: int) -> Column:
            key = keys[index]
            return [record.get(key) for record in objects]

        return cls(len(objects), keys, read_column)

    def take_first(self, count: int) -> "Records":
        return Records(min(count, self.count), self.keys, lambda index: self._read_column(index)[:count])

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, key in enumerate(self.keys):
            indices.setdefault(normalize_key(key) or key, []).append(index)
        return indices

    def get_column(self, path: str) -> Column | None:
        """Return the values at `path`, or None if no record has it."""
        if path not in self._columns:
            self._columns[path] = self._resolve_path(path)
        return self._columns[path]

    def find_paths(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if self.get_column(path) is not None]

    def get_first_column(self, paths: Iterable[str]) -> Column | None:
        return next((column for path in paths if (column := self.get_column(path)) is not None), None)

    def coalesce_columns(self, paths: Iterable[str]) -> Column | None:
        """Return each record's first value at `paths` that is not None."""
        return _coalesce(column for path in paths if (column := self.get_column(path)) is not None)

    def match_conditions(self, conditions: Iterable[str]) -> BoolArray | None:
        """Return which records meet any of `conditions`, or None if no record has any of their paths."""
        matches = None
        for path, operator, operand in map(parse_condition, conditions):
            if (column := self.get_column(path)) is not None:
                current = _evaluate_condition(column, operator, operand)
                matches = current if matches is None else matches | current
        return matches

    def _resolve_path(self, path: str) -> Column | None:
        if path == ".":
            columns = map(self._read_column, range(len(self.keys)))
            return [dict(zip(self.keys, row, strict=True)) for row in zip(*columns, strict=True)]
        if " + " in path:
            operands = [self.get_column(part) for part in path.split(" + ")]
            if None in operands:
                return None
            parts = [to_strings(column or ()).to_pylist() for column in operands]
            return ["\n".join(filter(None, values)) or None for values in zip(*parts, strict=True)]
        if indices := self._indices_by_name.get(normalize_key(path) or path):
            if len({self.keys[index] for index in indices}) < len(indices):
                raise GalaxyError(f"two columns are named {self.keys[indices[0]]!r}; rename one")
            return _coalesce(map(self._read_column, sorted(indices, key=lambda index: self.keys[index] != path)))
        head, _, tail = path.partition(".")
        if not tail or (parents := self.get_column(head)) is None:
            return None
        if head not in self._children:
            self._children[head] = Records.from_objects([_to_object(decode_cell(value)) for value in parents])
        return self._children[head].get_column(tail)


def _to_object(value: Any) -> Any:
    """Key a list's first items by index, so that a path can address them."""
    return dict(zip("0123456789", value, strict=False)) if type(value) is list else value


def _coalesce(columns: Iterable[Column]) -> Column | None:
    result = None
    for column in columns:
        if result is None:
            result = column
        elif None in result:
            result = [second if first is None else first for first, second in zip(result, column, strict=True)]
        else:
            break
    return result


def _evaluate_condition(column: Column, operator: str | None, operand: str) -> BoolArray:
    strings = to_strings(column)
    if operator == "~":
        search = re.compile(operand).search
        return np.array([text is not None and search(text) is not None for text in strings.to_pylist()], bool)
    strings = pc.utf8_lower(pc.utf8_trim_whitespace(strings)).fill_null("")
    if operator is None:
        is_collection = np.array([isinstance(value, list | dict) and len(value) > 0 for value in column], bool)
        return is_collection | ~to_numpy(pc.is_in(strings, _EMPTY_SPELLINGS))
    values = operand.lower().split("|")
    values += [spelling for value in values for spelling in _BOOLEAN_SPELLINGS.get(value, ())]
    if operator == "=":
        return to_numpy(pc.is_in(strings, pa.array(values)))
    return ~to_numpy(pc.is_in(strings, pa.array([*values, ""])))


def to_strings(column: Column) -> pa.StringArray:
    """Convert scalars to text. Lists, objects and NaN become null."""
    try:
        return pa.array(column, pa.string())
    except pa.ArrowException:
        return pa.array([format_scalar(value) for value in column], pa.string())


def format_scalar(value: Any) -> str | None:
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return None if value is None or isinstance(value, list | dict | bytes | msgspec.Struct) else str(value)


def to_identifiers(column: Column) -> pa.StringArray:
    """Convert to trimmed text, with null for an empty value."""
    strings = pc.utf8_trim_whitespace(to_strings(column))
    return pc.if_else(pc.equal(strings, ""), pa.scalar(None, pa.string()), strings)


def decode_json(data: bytes | str) -> Any:
    """Decode JSON, including the NaN that Python writes. Half of a surrogate pair is removed."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        value = json.loads(data if isinstance(data, str) else data.decode())
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="ignore"))


def decode_cell(value: Any) -> Any:
    """Decode a list or object that a table stores as JSON or as a Python literal. Return other values as is."""
    if type(value) is not str or not re.match(r"""\s*(\[\s*[\[\]{"']|\{\s*["'}])""", value):
        return value
    try:
        return decode_json(value)
    except (ValueError, RecursionError):
        try:
            # NumPy prints an array of objects without commas.
            return ast.literal_eval(re.sub(r"\}\r?\n \{", "}, {", value.strip()))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return value
