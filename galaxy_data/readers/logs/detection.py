"""Choosing a file's layout from its first records, and binding the layout's paths and the options to them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.layouts import Layout, MessageSource, load_bundled_layouts, load_field_names, load_layout
from galaxy_data.config.logs import DISABLED, ChatLogConfig
from galaxy_data.readers.logs.message_lists import SPEAKER_KEY, TEXT_KEY, find_messages
from galaxy_data.readers.logs.records import Records, normalize_key, to_identifiers
from galaxy_data.readers.logs.sort_keys import parse_sort_keys
from galaxy_data.readers.logs.speakers import is_role_name
from galaxy_data.readers.logs.transcripts import is_transcript

PREVIEW_HINT = "`galaxy-data preview PATH` shows how a file is read"
_SAMPLE_SIZE = 200
_MESSAGE_OPTIONS = ("speaker", "text", "acts", "order")
_PATH_FIELDS = ("path", "speaker", "name", "text", "acts", "order", "timestamp", "id", "parent")


class NoLayoutError(GalaxyError):
    """No layout fits a file's records."""


class LayoutMatch(NamedTuple):
    name: str
    layout: Layout
    """With the options applied, and its alternatives narrowed to those that suit the file."""


def get_candidate_layouts(config: ChatLogConfig) -> dict[str, Layout]:
    return {config.layout: load_layout(config.layout)} if config.layout else load_bundled_layouts()


def collect_field_names(config: ChatLogConfig) -> set[str]:
    """Return the normalized names that the candidate layouts and the options refer to."""
    paths = [getattr(config, f"{field}_column") or "" for field in (*_MESSAGE_OPTIONS, "id", "messages", "split")]
    for layout in get_candidate_layouts(config).values():
        paths += [*layout.id, *layout.split]
        paths += [path for source in layout.messages for field in _PATH_FIELDS for path in getattr(source, field)]
    return {normalize_key(name) for path in paths for name in (path, path.partition(".")[0])} - {""}


def find_matches(records: Records, config: ChatLogConfig) -> list[LayoutMatch]:
    """Return the layouts of the highest priority that fit `records`."""
    sample = records.take_first(_SAMPLE_SIZE)
    matches: list[LayoutMatch] = []
    for name, layout in sorted(get_candidate_layouts(config).items(), key=lambda item: -item[1].priority):
        if matches and layout.priority < matches[0].layout.priority:
            break
        if bound := _bind_layout(layout, sample, config):
            matches.append(LayoutMatch(name, bound))
    return matches


def select_layout(records: Records, config: ChatLogConfig) -> LayoutMatch:
    """Return the one layout that fits. Raises GalaxyError, with the option that settles it, if there is none."""
    matches = find_matches(records, config)
    if not matches:
        raise NoLayoutError(_explain_mismatch(records, config))
    if len(matches) > 1:
        raise GalaxyError(
            f"the fields {_format_keys(records)} fit the layouts {', '.join(match.name for match in matches)}; "
            f"choose one with --layout. {PREVIEW_HINT}"
        )
    name, layout = matches[0].name, matches[0].layout
    _validate_options(layout, records, config)
    return LayoutMatch(name, _bind_conversation_id(layout, records, config))


def _bind_layout(layout: Layout, sample: Records, config: ChatLogConfig) -> Layout | None:
    for conditions in () if config.layout else layout.requires:
        if config.id_column and conditions == layout.id:
            conditions = (config.id_column,)
        has_key = any(" " not in path and _has_values(sample, path) for path in conditions)
        if not (has_key or np.any(sample.match_conditions(conditions))):
            return None
    sources = []
    applied: set[str] = set()
    for source in layout.messages:
        changes = _get_option_changes(source, config)
        applied |= changes.keys()
        bound = _bind_source(source.model_copy(update=changes), sample, is_speaker_named="speaker" in changes)
        if bound is None and not source.optional:
            return None
        if bound is not None:
            sources.append(bound)
    required = {"speaker": config.speaker_column, "text": config.text_column, "path": config.messages_column}
    if not sources or any(value and field not in applied for field, value in required.items()):
        return None
    changes = {"messages": tuple(sources)}
    for field in ("id", "split"):
        if path := getattr(config, f"{field}_column"):
            changes[field] = () if path == DISABLED else (path,)
    return layout.model_copy(update=changes)


def _get_option_changes(source: MessageSource, config: ChatLogConfig) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if source.kind or source.optional:
        return changes
    if config.messages_column and source.path and not (source.role and source.speaker):
        changes["path"] = (config.messages_column,)
    for field in () if source.pattern else _MESSAGE_OPTIONS:
        if (path := getattr(config, f"{field}_column")) and not (source.role and field != "order"):
            changes[field] = () if path == DISABLED else (path,)
    if "order" in changes:
        changes["timestamp"] = ()
    return changes


def _has_values(records: Records, path: str) -> bool:
    return any(value is not None for value in records.get_column(path) or ())


def _bind_source(source: MessageSource, sample: Records, is_speaker_named: bool) -> MessageSource | None:
    """Drop the alternatives of `path` that hold something else than messages, such as a count of turns."""
    if source.path:
        named = [path for path in source.path if path != "*"]
        present = [path for path in named if _has_values(sample, path.removesuffix(".*"))]
        valid = [path for path in present if _holds_messages(source, path, sample)]
        if not valid and "*" in source.path:
            valid = [key for key in sample.keys if _holds_messages(source, key, sample, allow_texts=False)]
            if len(valid) > 1:
                return None
        if not valid:
            return source if source.optional and not present else None
        absent = [] if source.pattern else [path for path in named if path not in present]
        source = source.model_copy(update={"path": (*(valid[:1] if source.pattern else valid), *absent)})
    messages = find_messages(sample, source).messages
    if not source.path and not _has_message_fields(source, messages):
        return None
    changes: dict[str, Any] = {}
    if not is_speaker_named and (path := _find_role_field(source, messages)):
        changes["speaker"] = (path, *(other for other in source.speaker if other != path))
    ambiguous = load_field_names()["ambiguous_order"]
    changes["order"] = tuple(
        path
        for path in source.order
        if len(source.order) == 1 or path not in ambiguous or _is_turn_number(messages, path)
    )
    return source.model_copy(update=changes)


def _holds_messages(source: MessageSource, path: str, sample: Records, allow_texts: bool = True) -> bool:
    if source.pattern:
        texts = [text for text in sample.get_column(path) or () if isinstance(text, str) and text]
        return 2 * sum(is_transcript(text, source.pattern) for text in texts) > len(texts)
    messages = find_messages(sample, source.model_copy(update={"path": (path,), "unless": ()})).messages
    if allow_texts and messages.get_column(TEXT_KEY) is not None and (source.speaker or not source.text):
        return source.role is not None or messages.get_column(SPEAKER_KEY) is not None
    return _has_message_fields(source, messages)


def _has_message_fields(source: MessageSource, messages: Records) -> bool:
    has_speaker = (
        source.role
        or messages.find_paths(source.speaker)
        or messages.match_conditions(source.user) is not None
        or _find_role_field(source, messages)
    )
    return bool(has_speaker and messages.find_paths(source.text))


def _find_role_field(source: MessageSource, messages: Records) -> str | None:
    """Return the first of the usual speaker fields that mostly holds role names."""
    if source.speaker != tuple(load_field_names()["speaker"]):
        return None
    for path in messages.find_paths((*source.speaker, *load_field_names()["role_only"])):
        speakers = to_identifiers(messages.get_column(path) or ()).drop_null().to_pylist()
        if 2 * sum(map(is_role_name, speakers)) > len(speakers):
            return path
    return None


def _is_turn_number(messages: Records, path: str) -> bool:
    if (column := messages.get_column(path)) is None:
        return False
    numbers = parse_sort_keys(to_identifiers(column))[0]
    return bool(np.isfinite(numbers).all() and len(set(numbers)) > 1 and numbers.min() <= 10)


def _validate_options(layout: Layout, records: Records, config: ChatLogConfig) -> None:
    """Raise GalaxyError for an option that names a field which the file does not have."""
    record_options = [("id", config.id_column), ("split", config.split_column)]
    for field, path in record_options + [("meta", path) for path in config.meta_columns]:
        if path and path != DISABLED and records.get_column(path) is None:
            raise GalaxyError(_format_missing_field(field, path, records))
    for field in ("acts", "order"):
        if (path := getattr(config, f"{field}_column")) and path != DISABLED:
            sources = [source for source in layout.messages if getattr(source, field) == (path,)]
            lists = [find_messages(records, source).messages for source in sources]
            if not any(messages.get_column(path) is not None for messages in lists):
                raise GalaxyError(_format_missing_field(field, path, lists[0] if lists else records))


def _bind_conversation_id(layout: Layout, records: Records, config: ChatLogConfig) -> Layout:
    """Decide how records are grouped, so that distinct conversations are never fused."""
    paths = [path for path in records.find_paths(layout.id) if _holds_identifiers(records, path, layout)]
    if layout.record == "conversation" or layout.group_by_file:
        absent = [path for path in layout.id if records.get_column(path) is None]
        return layout.model_copy(update={"id": (*paths, *absent)})
    source = layout.messages[0]
    if records.find_paths(source.parent) and not records.find_paths(source.id):
        source = source.model_copy(update={"id": _find_referenced_keys(source, records)})
        layout = layout.model_copy(update={"messages": (source, *layout.messages[1:])})
    has_parents = bool(records.find_paths(source.parent) and records.find_paths(source.id))
    if paths == ["id"] and not config.id_column and len(layout.id) > 1:
        identifiers = to_identifiers(records.get_column("id") or ())
        if len(identifiers.unique()) == len(identifiers) > 1:
            paths = []  # It is each row's own id.
    if paths:
        message_ids = tuple(path for path in source.id if path != paths[0])
        sources = (source.model_copy(update={"id": message_ids}), *layout.messages[1:])
        return layout.model_copy(update={"id": (paths[0],), "messages": sources})
    if not has_parents and config.id_column != DISABLED and (keys := list(_find_grouping_keys(layout, records))):
        raise GalaxyError(
            f"no conversation id among {_format_keys(records)}; name it, as in --id-column {keys[0]!r}, "
            f"or give --id-column {DISABLED} if each file is one conversation. {PREVIEW_HINT}"
        )
    return layout.model_copy(update={"id": (), "group_by_file": not has_parents})


def _find_referenced_keys(source: MessageSource, records: Records) -> tuple[str, ...]:
    """Return the fields whose values the parent ids refer to."""
    path = records.find_paths(source.parent)[0]
    parents = to_identifiers(records.get_column(path) or ()).drop_null()
    return tuple(
        key
        for key in records.keys
        if normalize_key(key) != normalize_key(path)
        and pc.any(pc.is_in(parents, to_identifiers(records.get_column(key) or ()))).as_py()
    )


def _holds_identifiers(records: Records, path: str, layout: Layout) -> bool:
    """A field such as `dialogue` may hold the messages instead."""
    identifiers = to_identifiers(records.get_column(path) or ())
    is_source = any(path in source.path and source.pattern for source in layout.messages)
    return not is_source and any(
        len(text) < 200 and text[0] != "[" for text in identifiers[:50].drop_null().to_pylist()
    )


def _find_grouping_keys(layout: Layout, records: Records) -> Iterator[str]:
    """Yield the unused fields that have a few repeated values, as a conversation id would."""
    used = {
        normalize_key(part)
        for source in layout.messages
        for field in _PATH_FIELDS
        for path in getattr(source, field)
        for part in path.split(" + ")
    } | set(map(normalize_key, layout.split))
    for key in sorted(records.keys, key=lambda key: not normalize_key(key).endswith("id")):
        if key.strip() and normalize_key(key) not in used:
            values = to_identifiers(records.get_column(key) or ())
            if 2 * values.null_count < len(values) and 1 < len(values.drop_null().unique()) < len(values):
                yield key


def _format_keys(records: Records) -> str:
    return ", ".join(repr(str(key)[:40]) for key in records.keys[:20]) or "(none)"


def _format_missing_field(field: str, path: str | None, records: Records) -> str:
    expected = f"column {path!r}" if path else f"{field} column"
    return f"no {expected} among {_format_keys(records)}; name it with --{field}-column. {PREVIEW_HINT}"


def _explain_mismatch(records: Records, config: ChatLogConfig) -> str:
    sample = records.take_first(_SAMPLE_SIZE)
    if config.layout:
        return f"the fields {_format_keys(sample)} do not fit --layout {config.layout}. {PREVIEW_HINT}"
    names = load_field_names()
    if config.messages_column and sample.get_column(config.messages_column) is None:
        return _format_missing_field("messages", config.messages_column, sample)
    paths = (config.messages_column,) if config.messages_column else tuple(names["messages"])
    lists = (
        find_messages(sample, MessageSource(path=(path,), speaker=("speaker",), text=("text",))).messages
        for path in (*paths, *(() if config.messages_column else sample.keys))
    )
    nested = next((found for found in lists if found.count > sample.count and TEXT_KEY not in found.keys), None)
    messages = nested or sample
    missing = [
        field
        for field in ("speaker", "text")
        if not messages.find_paths([path] if (path := getattr(config, f"{field}_column")) else names[field])
    ]
    if len(missing) == 1 and (nested or len(sample.keys) > 2):
        return _format_missing_field(missing[0], getattr(config, f"{missing[0]}_column"), messages)
    return (
        f"no layout fits the fields {_format_keys(messages)}; name them with --messages-column, --id-column, "
        f"--speaker-column and --text-column, or describe them with --layout FILE. {PREVIEW_HINT}"
    )
