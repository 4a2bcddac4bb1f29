"""The messages that a layout's source finds in a block of records, however they are nested or encoded."""

from itertools import chain, cycle
from typing import Any, NamedTuple

import msgspec
import numpy as np

from galaxy_data.common.arrays import IntArray
from galaxy_data.config.layouts import MessageSource
from galaxy_data.readers.logs.records import Column, Records, decode_cell, normalize_key
from galaxy_data.readers.logs.transcripts import parse_transcript

# The keys of the fields that this module derives. No path of a layout can collide with them.
SPEAKER_KEY, TEXT_KEY, IS_ALTERNATIVE_KEY, ID_KEY, PARENT_KEY = map(chr, range(5))
_NAMED_LINE = r"\A(?P<speaker>[^\W\d][\w .'-]{0,30}): "


class MessageList(NamedTuple):
    messages: Records
    counts: IntArray
    """The number of messages in each record, or -1 where the record has no valid value at the source's path."""


def find_messages(records: Records, source: MessageSource) -> MessageList:
    if not source.path:
        return MessageList(records, np.ones(records.count, np.int64))
    values = records.coalesce_columns(path.removesuffix(".*") for path in source.path) or [None] * records.count
    if (is_skipped := records.match_conditions(source.unless)) is not None:
        values = [[] if skip else value for value, skip in zip(values, is_skipped, strict=True)]
    if set(map(type, values)) == {list}:
        objects = list(chain.from_iterable(values))
        if not objects or isinstance(objects[0], msgspec.Struct) or set(map(type, objects)) == {dict}:
            return MessageList(Records.from_objects(objects), np.fromiter(map(len, values), np.int64, len(values)))
    return _convert_values(values, source)


def _convert_values(values: Column, source: MessageSource) -> MessageList:
    lists = [_convert_value(value, source) for value in values]
    messages = Records.from_objects(list(chain.from_iterable(filter(None, lists))))
    return MessageList(messages, np.array([-1 if items is None else len(items) for items in lists], np.int64))


def _convert_value(value: Any, source: MessageSource) -> list[dict[str, Any]] | None:
    if source.pattern:
        if not isinstance(value, str):
            return None
        pairs = parse_transcript(value.replace("\r\n", "\n"), source.pattern)
        return [{SPEAKER_KEY: speaker, TEXT_KEY: text, "text": text} for speaker, text in pairs]
    decoded = decode_cell(value)
    if source.role and decoded is not value and not _is_message_list(decoded, source):
        decoded = value  # A reply may itself be JSON.
    if isinstance(decoded, dict):
        if source.children:
            return _flatten_tree(decoded, source.children)
        if source.path[0].endswith(".*"):
            return [{"id": key} | item for key, item in decoded.items() if isinstance(item, dict)]
        if isinstance(decoded.get("messages"), list):
            return _convert_value(decoded["messages"], source)
        columns = [column for column in decoded.values() if isinstance(column, list)]
        if len(columns) == len(decoded) > 1 and len(set(map(len, columns))) == 1:
            # `datasets` stores a list of objects as an object of lists.
            return [dict(zip(decoded, row, strict=True)) for row in zip(*columns, strict=True)]
        return [decoded]
    if isinstance(decoded, list):
        return _convert_list(decoded, source)
    if source.role and value is not None:
        return [{TEXT_KEY: value}] if value != "" else []
    return None


def _flatten_tree(root: dict[str, Any], children_key: str) -> list[dict[str, Any]]:
    messages = [root | {ID_KEY: 0}]
    for parent in messages:  # The loop also visits the messages that it appends.
        children = decode_cell(parent.get(children_key))
        for child in children if isinstance(children, list) else ():
            if isinstance(child, dict):
                messages.append(child | {ID_KEY: len(messages), PARENT_KEY: parent[ID_KEY]})
    return messages


def _is_message_list(value: Any, source: MessageSource) -> bool:
    if not isinstance(value, list) or not source.text:
        return False
    keys = {normalize_key(key) for item in value[:1] if isinstance(item, dict) for key in item}
    return not value or "history" in source.path or bool(keys & {"role", "from", "speaker"}) or not source.speaker


def _convert_list(items: list[Any], source: MessageSource) -> list[dict[str, Any]] | None:
    """Objects stay as they are. Texts and pairs of texts alternate, starting with the user."""
    if all(isinstance(item, dict) for item in items):
        return items
    if all(isinstance(item, list) and len(item) == 2 for item in items):
        if not source.role and len({str(first) for first, _ in items}) <= max(2, len(items) // 2):
            return [{SPEAKER_KEY: speaker, TEXT_KEY: text} for speaker, text in items]
        items = list(chain.from_iterable(items))
    if not all(isinstance(item, str) for item in items):
        return None
    named = [parse_transcript(item, _NAMED_LINE) for item in items]
    if len(items) > 1 and all(pairs and pairs[0][0] for pairs in named):
        return [{SPEAKER_KEY: speaker, TEXT_KEY: text} for ((speaker, text),) in named]
    if source.role == "assistant":
        # Several answers to one prompt are alternatives.
        return [{TEXT_KEY: text, IS_ALTERNATIVE_KEY: index > 0} for index, text in enumerate(items)]
    speakers = cycle(("user", "assistant"))
    if source.role and "history" not in source.path and len(items) % 2 == 0:
        next(speakers)  # A context ends with the user's turn.
    return [{SPEAKER_KEY: speaker, TEXT_KEY: text} for speaker, text in zip(speakers, items, strict=False)]
