"""Finding the records inside a JSON value that wraps them, as in `{"data": [...]}` or `{"id1": {...}, ...}`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.layouts import load_field_names
from galaxy_data.config.logs import ChatLogConfig
from galaxy_data.readers.logs.containers import RecordBlock, split_objects
from galaxy_data.readers.logs.detection import find_matches, select_layout
from galaxy_data.readers.logs.records import Records, to_identifiers
from galaxy_data.readers.logs.splits import parse_split
from galaxy_data.readers.logs.tables import ROWS_PER_BLOCK

_MAX_DEPTH = 2
_MAX_WRAPPER_KEYS = 30
KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class Wrapper:
    paths: tuple[KeyPath, ...]
    """Each leads to a list of records, to an object of records by id, or to one record."""
    is_keyed: bool = False

    def unwrap_block(self, block: RecordBlock) -> Iterator[RecordBlock]:
        records: list[Any] = []
        lines: list[int] = []
        for value, line in zip(block.objects or (), block.lines, strict=True):
            found = [record for path in self.paths for record in self.get_records(value, path)]
            # A value without the wrapper is kept, so that it is reported as malformed.
            records += found if found or any(_get_value(value, path) is not None for path in self.paths) else [{}]
            lines += [line] * (len(records) - len(lines))
        for part in split_objects(records):
            if block.location.startswith("line"):
                part.lines, part.location = np.array(lines)[part.lines - 1], block.location
            yield part

    def get_records(self, value: Any, path: KeyPath) -> Iterator[Any]:
        value = _get_value(value, path)
        split = {"split_name": split} if (split := path and parse_split(path[-1])) else {}
        if isinstance(value, dict) and self.is_keyed:
            yield from ({"id": key} | split | _to_record(item) for key, item in value.items())
        elif isinstance(value, list) and path:
            yield from (split | _to_record(item) for item in value)
        elif value is not None:
            yield _to_record(value)


def _get_value(value: Any, path: KeyPath) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _to_record(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"messages": value}


def find_wrapper(block: RecordBlock, config: ChatLogConfig) -> Wrapper | None:
    """Return where the records are, or None if the block's own values are the records."""
    if not block.objects:
        return None
    first = block.objects[0]
    if isinstance(first, list):
        return Wrapper(((),))
    own_matches = find_matches(block.records, config)
    if own_matches and (len(block.objects) > 1 or own_matches[0].name != "messages"):
        return None
    if not isinstance(first, dict):
        return None
    candidates: dict[tuple[bool, int, bool], list[KeyPath]] = {}
    for path, is_keyed in _list_candidates(first, ()):
        if (
            is_keyed
            and not path
            and (own_matches or (block.records.count > 1 and block.records.keys == list(first)))
        ):
            continue  # These keys are field names, not ids.
        sample = Records.from_objects(list(islice(Wrapper((), is_keyed).get_records(first, path), ROWS_PER_BLOCK)))
        if not (matches := find_matches(sample, config)):
            continue
        layout = matches[0].layout
        if layout.record == "message":
            has_several = _has_several_conversations(
                sample, config, is_wrapped=_is_wrapper_key(path, block.records)
            )
        else:
            has_several = bool(sample.find_paths(load_field_names()["messages"]))
        # `{"messages": [...]}` is one conversation, unless its items form several.
        if has_several or not own_matches:
            candidates.setdefault(
                (has_several and layout.record == "message", layout.priority, is_keyed), []
            ).append(path)
    if not candidates:
        # The error should list the keys of the likely records.
        paths = [(key,) for key, value in first.items() if _is_object_list(value)]
        is_wrapped = len(paths) == len(block.objects) == 1 and _is_wrapper_key(paths[0], block.records)
        return Wrapper(tuple(paths)) if is_wrapped and not own_matches else None
    best = max(candidates)
    if len(block.objects) > 1 and len(candidates[best]) > 1:
        return None  # Several lists of messages in each record may be alternatives: --messages-column chooses.
    return Wrapper(tuple(candidates[best]), is_keyed=best[-1])


def _is_wrapper_key(path: KeyPath, document: Records) -> bool:
    """Whether nothing suggests that `document` is itself a conversation with its messages at `path`."""
    names = load_field_names()
    return not (set(path) & set(names["messages"]) or document.find_paths((*names["conversation_id"], "id")))


def _has_several_conversations(messages: Records, config: ChatLogConfig, is_wrapped: bool) -> bool:
    try:
        name, layout = select_layout(messages, config)
    except GalaxyError:
        return is_wrapped  # The grouping is ambiguous: read as rows, the error names the option.
    if name != "message-rows" or not layout.id:
        return name != "message-rows" or not layout.group_by_file
    return len(to_identifiers(messages.get_column(layout.id[0]) or ()).drop_null().unique()) > 1


def _list_candidates(value: dict[str, Any], path: KeyPath) -> Iterator[tuple[KeyPath, bool]]:
    items = list(islice(value.items(), _MAX_WRAPPER_KEYS + 1))
    is_by_split = all(key.isalpha() and parse_split(key) for key, _ in items)
    # A list of texts under an arbitrary key is too weak a sign of a dialog.
    if not is_by_split and all(isinstance(item, dict) or item == [] or _is_object_list(item) for _, item in items):
        yield path, True
    if len(items) > _MAX_WRAPPER_KEYS or len(path) == _MAX_DEPTH:
        return
    for key, item in items:
        if item and (
            isinstance(item, dict)
            or _is_object_list(item)
            or (isinstance(item, list) and _is_object_list(item[0]))
        ):
            yield (*path, key), False
        if item and isinstance(item, dict):
            yield from _list_candidates(item, (*path, key))
