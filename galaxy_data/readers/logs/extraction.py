"""A block of records and its layout to the message table."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.html_text import ATTACHMENT
from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    concat_strings,
    find_run_starts,
    get_segment_positions,
    lengths_to_offsets,
    make_list_array,
    match_value,
    to_numpy,
)
from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.layouts import Layout, MessageSource, load_field_names, parse_condition
from galaxy_data.config.logs import DISABLED, ChatLogConfig
from galaxy_data.corpus_format.schemas import STRING_LIST_TYPE
from galaxy_data.readers.logs.containers import RecordBlock
from galaxy_data.readers.logs.content import extract_texts
from galaxy_data.readers.logs.detection import PREVIEW_HINT
from galaxy_data.readers.logs.message_lists import (
    ID_KEY,
    IS_ALTERNATIVE_KEY,
    PARENT_KEY,
    SPEAKER_KEY,
    TEXT_KEY,
    find_messages,
)
from galaxy_data.readers.logs.message_table import FIRST_NON_TURN, MESSAGE_SCHEMA, SORT_COLUMNS, MessageKind, Role
from galaxy_data.readers.logs.records import Column, Records, decode_cell, to_identifiers
from galaxy_data.readers.logs.sort_keys import parse_sort_keys
from galaxy_data.readers.logs.speakers import assign_roles, is_personal_name
from galaxy_data.readers.logs.splits import parse_split

Columns = dict[str, pa.Array]
_LABEL = re.compile(r"(?:[^;,|(]|\([^)]*\)?)+")
_NULL_STRING = pa.scalar(None, pa.string())
_NO_PARENT = pa.array(["none", "null", "nan", "-1"])
# A later kind overrides an earlier one.
_CONDITIONAL_KINDS = (
    MessageKind.REJECTED_REPLY,
    MessageKind.EVENT,
    MessageKind.PROMPT,
    MessageKind.TOOL,
    MessageKind.REASONING,
    MessageKind.PRIVATE,
)


@dataclass(frozen=True)
class MessageExtractor:
    layout: Layout
    config: ChatLogConfig
    file: str
    default_split: str | None
    report_malformed: Callable[[str, str], None]
    """Takes the location and the cause of a record that cannot be read. It raises, or the record is skipped."""

    def extract_messages(self, block: RecordBlock) -> pa.RecordBatch:
        """Return the block's messages, with a column `record`: the index of each one's record in the block."""
        record_errors: dict[int, str] = {}
        columns = self._merge_sources(block, record_errors)
        record_indices = to_numpy(columns["record"])
        self._add_record_fields(columns, block, record_indices, record_errors)
        for name, value in (("file", self.file), ("location", block.location)):
            columns[name] = pa.DictionaryArray.from_arrays(np.zeros(len(record_indices), np.int32), [value])
        messages = pa.record_batch(columns | {"line": pa.array(block.lines[record_indices])})
        for index, cause in sorted(record_errors.items()):
            self.report_malformed(block.location.format(block.lines[index]), cause)
        return messages.filter(~np.isin(record_indices, list(record_errors))) if record_errors else messages

    def _merge_sources(self, block: RecordBlock, record_errors: dict[int, str]) -> Columns:
        parts, ranks, rank = [], [], 0
        sources = self.layout.messages
        for index, source in enumerate(sources):
            rank += bool(index) and source.path != sources[index - 1].path
            if source.optional and not block.records.find_paths(source.path):
                continue
            parts.append(self._extract_source(block, source, record_errors))
            ranks.append(np.full(len(parts[-1]["record"]), rank))
        if len(parts) == 1:
            return {name: column for name, column in parts[0].items() if name != "item"}
        for name in SORT_COLUMNS:
            if name in parts[-1] and name not in parts[0]:
                # An opening message that the layout stores apart, such as Intercom's, stays first.
                parts[0][name] = pa.repeat(-1e18, len(parts[0]["record"]))
        table = pa.concat_tables([pa.table(part) for part in parts], promote_options="default")
        order = np.lexsort((table["item"].to_numpy(), np.concatenate(ranks), table["record"].to_numpy()))
        return {name: table[name].combine_chunks().take(order) for name in table.column_names if name != "item"}

    def _extract_source(self, block: RecordBlock, source: MessageSource, record_errors: dict[int, str]) -> Columns:
        messages, counts = find_messages(block.records, source)
        if not source.optional:
            for index in np.flatnonzero(counts < 0).tolist():
                record_errors.setdefault(index, f"no messages in {source.path[0]!r}")
        counts = np.maximum(counts, 0)
        record_indices = np.repeat(np.arange(len(counts)), counts)
        missing = [None] * messages.count
        speakers = self._extract_speakers(messages, source)
        texts, kinds = extract_texts(messages.coalesce_columns((TEXT_KEY, *source.text)) or missing)
        layout_roles = self._get_layout_roles(block.records, messages, source, speakers, record_indices)
        if layout_roles is not None:
            speakers = pc.coalesce(speakers, pa.array(["user", "assistant", None, None]).take(layout_roles))
        roles, speaker_kinds = assign_roles(speakers, layout_roles, self.layout.peers, self.config)
        texts = _mark_attachments(texts, messages, source)
        is_empty = to_numpy(pc.binary_length(texts)) == 0
        kinds = _classify_messages(messages, source, np.maximum(kinds, speaker_kinds), is_empty)

        is_present = np.ones(messages.count, bool)
        if source.role and not source.speaker:
            is_present = ~is_empty | (kinds >= FIRST_NON_TURN)
        if speakers.null_count:
            is_anonymous = to_numpy(speakers.is_null())
            if source.pattern or source.skip_empty:
                is_present &= ~(is_anonymous & is_empty)
                kinds[is_anonymous] = np.maximum(kinds[is_anonymous], MessageKind.EVENT)
            for index in record_indices[is_anonymous & (kinds < FIRST_NON_TURN)].tolist():
                record_errors.setdefault(index, "a message has no speaker")
        if (kinds >= FIRST_NON_TURN).any():
            texts = pc.if_else(kinds >= FIRST_NON_TURN, "", texts)

        columns = {
            "record": pa.array(record_indices),
            "item": pa.array(get_segment_positions(lengths_to_offsets(counts))),
            "speaker": speakers.fill_null(""),
            "role": pa.array(roles, pa.int8()),
            "kind": pa.array(kinds, pa.int8()),
            "text": texts,
        }
        if source.html:
            columns["is_html"] = pa.repeat(True, messages.count)
        if (acts := messages.get_first_column(source.acts)) is not None:
            columns["native_acts"] = pa.array([_parse_labels(value) for value in acts], STRING_LIST_TYPE)
        if names := self._collect_names(block.records, messages, source, speakers, record_indices):
            columns["names"] = _stack_strings(names)
        columns |= _extract_links(messages, source)
        columns |= self._extract_sort_keys(messages, source, block, record_indices)
        return (
            columns if is_present.all() else {name: column.filter(is_present) for name, column in columns.items()}
        )

    def _extract_speakers(self, messages: Records, source: MessageSource) -> pa.StringArray:
        paths = messages.find_paths((SPEAKER_KEY, *source.speaker))
        # A prompt's or a completion's own `name` is not its speaker.
        paths = [path for path in paths if not source.role or path in (SPEAKER_KEY, "role", "from", "speaker")]
        speakers = pa.nulls(messages.count, pa.string())
        for index, path in enumerate(paths):
            column = to_identifiers(messages.get_column(path) or ())
            speakers = pc.coalesce(speakers, column) if index else column
            if not speakers.null_count:
                break
        return speakers.fill_null(source.role) if source.role else speakers

    def _get_layout_roles(
        self,
        records: Records,
        messages: Records,
        source: MessageSource,
        speakers: pa.Array,
        record_indices: IntArray,
    ) -> IntArray | None:
        roles = None
        if (users := records.coalesce_columns(self.layout.user)) is not None:
            is_user = pc.equal(to_identifiers(users).take(record_indices), speakers)
            roles = to_numpy(pc.if_else(is_user, Role.USER.value, Role.SYSTEM.value).fill_null(Role.UNKNOWN.value))
        for role, conditions in ((Role.USER, source.user), (Role.SYSTEM, source.system)):
            if (matches := messages.match_conditions(conditions)) is not None:
                # A layout that describes one side gives every other message the other.
                default = Role.UNKNOWN if source.user and source.system else 1 - role
                roles = np.where(matches, role, default if roles is None else roles)
        return roles

    def _collect_names(
        self,
        records: Records,
        messages: Records,
        source: MessageSource,
        speakers: pa.Array,
        record_indices: IntArray,
    ) -> list[pa.StringArray]:
        names = [to_identifiers(messages.get_column(path) or ()) for path in messages.find_paths(source.name)]
        for path in records.find_paths(self.layout.name):
            names.append(to_identifiers(records.get_column(path) or ()).take(record_indices))
        # Beside a role, `speaker` or `author` often holds the name.
        others = [
            to_identifiers(messages.get_column(path) or ()) for path in messages.find_paths(source.speaker)[1:]
        ]
        for column in (speakers, *others):
            if personal := list(filter(is_personal_name, column.unique().drop_null().to_pylist())):
                names.append(pc.if_else(pc.is_in(column, pa.array(personal)), column, _NULL_STRING))
        return names

    def _extract_sort_keys(
        self, messages: Records, source: MessageSource, block: RecordBlock, record_indices: IntArray
    ) -> Columns:
        keys: dict[str, Any] = {}
        for field in ("order", "timestamp"):
            if not (paths := messages.find_paths(getattr(source, field))):
                continue
            values = to_identifiers(messages.get_column(paths[0]) or ())
            month_first, day_first = parse_sort_keys(values)
            if len(invalid := np.flatnonzero(np.isinf(month_first))):
                if keys:  # The timestamp only breaks ties.
                    continue
                raise GalaxyError(
                    f"{self._format_location(block, record_indices[invalid[0]])}: {paths[0]!r} must be "
                    f"a number or a date, got {values[invalid[0]].as_py()[:40]!r}; "
                    "name another field with --order-column, "
                    f"or keep the file's order with --order-column {DISABLED}"
                )
            if field == "order" and not (month_first > 1e8).any():
                keys["order"] = month_first
            else:
                keys = {"timestamp": month_first, "day_first_timestamp": day_first} | keys
        return {name: pa.array(column, pa.float64()) for name, column in keys.items()}

    def _add_record_fields(
        self, columns: Columns, block: RecordBlock, record_indices: IntArray, record_errors: dict[int, str]
    ) -> None:
        layout, records = self.layout, block.records
        fields: Columns = {}
        if paths := records.find_paths(layout.id):
            fields["conversation_id"] = pc.coalesce(
                *(_parse_ids(records.get_column(path) or ()) for path in paths)
            )
        if layout.record == "message" and layout.id and not layout.group_by_file:
            ids = fields.get("conversation_id", pa.nulls(records.count))
            for index in np.flatnonzero(to_numpy(ids.is_null())).tolist():
                record_errors[index] = f"its {layout.id[0]!r} is empty; every row needs its conversation's id"
        if (splits := records.get_first_column(layout.split)) is not None:
            fields["split"] = self._parse_splits(splits, block)
        elif self.default_split:
            fields["split"] = pa.repeat(self.default_split, records.count)
        if (domains := records.get_first_column(layout.domains)) is not None:
            fields["domains"] = pa.array([_parse_labels(value) for value in domains], STRING_LIST_TYPE)
        if (meta := self._encode_meta(records)) is not None:
            fields["meta"] = meta
        columns |= {name: column.take(record_indices) for name, column in fields.items()}

        if (leaves := records.get_first_column(layout.leaf)) is not None and "message_id" in columns:
            columns["is_leaf"] = pc.equal(to_identifiers(leaves).take(record_indices), columns["message_id"])
        if (is_rejected := records.match_conditions(layout.rejected_reply)) is not None:
            is_last = find_run_starts(record_indices[::-1])[::-1]
            kinds = to_numpy(columns["kind"])
            columns["kind"] = pa.array(np.maximum(kinds, is_last & is_rejected[record_indices]), pa.int8())

    def _parse_splits(self, column: Column, block: RecordBlock) -> pa.StringArray:
        encoded = pc.dictionary_encode(to_identifiers(column))
        splits = [parse_split(name) for name in encoded.dictionary.to_pylist()]
        if None in splits:
            index = splits.index(None)
            location = self._format_location(block, int(match_value(encoded.indices, index).argmax()))
            raise GalaxyError(
                f"{location}: the split must be train, "
                f"validation or test, got {encoded.dictionary[index].as_py()[:40]!r}; name another field with "
                f"--split-column, or give --split-column {DISABLED}. {PREVIEW_HINT}"
            )
        return (
            pa.array(splits, pa.string())
            .take(encoded.indices)
            .fill_null(pa.scalar(self.default_split, pa.string()))
        )

    def _encode_meta(self, records: Records) -> pa.StringArray | None:
        meta_column = records.get_first_column(self.layout.meta)
        named = {path: column for path in self.config.meta_columns if (column := records.get_column(path))}
        if meta_column is None and not named:
            return None
        encode = msgspec.json.Encoder(enc_hook=str).encode
        objects = []
        for index in range(records.count):
            value = decode_cell(meta_column[index]) if meta_column else None
            fields = value if isinstance(value, dict) else {} if value in (None, "") else {"meta": value}
            fields = fields | {path: column[index] for path, column in named.items()}
            objects.append(encode({key: value for key, value in fields.items() if value not in (None, "")}))
        return pa.array(objects, pa.string())

    def _format_location(self, block: RecordBlock, index: int) -> str:
        return f"{self.file}: {block.location.format(block.lines[index])}"


def _mark_attachments(texts: pa.StringArray, messages: Records, source: MessageSource) -> pa.StringArray:
    """Append the placeholder. A condition on the text itself matches the export's own, which is replaced."""
    for condition in source.attachment:
        if (matches := messages.match_conditions([condition])) is None or not matches.any():
            continue
        path, operator, pattern = parse_condition(condition)
        values = texts.filter(matches).to_pylist()
        if path == "text" and operator == "~":
            values = [re.sub(pattern, ATTACHMENT, text) for text in values]
        else:
            values = [text if text.endswith(ATTACHMENT) else f"{text}\n{ATTACHMENT}".lstrip() for text in values]
        texts = pc.replace_with_mask(texts, pa.array(matches), pa.array(values, pa.string()))
    return texts


def _classify_messages(messages: Records, source: MessageSource, kinds: IntArray, is_empty: BoolArray) -> IntArray:
    """Return each message's `MessageKind`, given those that its speaker and its content imply."""
    if is_empty.any():
        is_blank = is_empty & (kinds == MessageKind.SPEECH)
        if source.skip_empty:
            kinds[is_blank] = MessageKind.EVENT
        for kind, paths in (
            (MessageKind.REASONING, ["reasoning_content"]),
            (MessageKind.TOOL, load_field_names()["has_tool_call"]),
        ):
            if (matches := messages.match_conditions(paths)) is not None:
                kinds[is_blank & matches] = kind
    if (matches := messages.match_conditions([IS_ALTERNATIVE_KEY])) is not None:
        kinds[matches] = MessageKind.REJECTED_REPLY
    for kind in _CONDITIONAL_KINDS:
        if (matches := messages.match_conditions(getattr(source, kind.name.lower()))) is not None:
            kinds[matches & (kinds < FIRST_NON_TURN) if kind == MessageKind.REJECTED_REPLY else matches] = kind
    if source.kind:
        kinds[kinds == MessageKind.SPEECH] = MessageKind[source.kind.upper()]
    return kinds


def _extract_links(messages: Records, source: MessageSource) -> Columns:
    columns = {}
    for name, paths in (("message_id", (ID_KEY, *source.id)), ("parent_id", (PARENT_KEY, *source.parent))):
        if (column := messages.get_first_column(paths)) is not None:
            ids = _parse_ids(column)
            columns[name] = pc.if_else(pc.is_in(pc.ascii_lower(ids), _NO_PARENT), _NULL_STRING, ids)
    return columns


def _parse_ids(column: Column) -> pa.StringArray:
    """pandas and spreadsheets write an integer column as floats, such as `12.0`."""
    ids = to_identifiers(column)
    return (
        pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1") if pc.any(pc.ends_with(ids, ".0")).as_py() else ids
    )


def _stack_strings(columns: list[pa.StringArray]) -> pa.ListArray:
    """Return, for each row, the list of its non-null values in `columns`."""
    is_valid = np.column_stack([to_numpy(column.is_valid()) for column in columns])
    rows, column_indices = np.nonzero(is_valid)
    return make_list_array(
        pa.concat_arrays(columns).take(column_indices * len(is_valid) + rows), lengths_to_offsets(is_valid.sum(1))
    )


def _parse_labels(value: object) -> list[str] | None:
    """Parse a list of labels, or labels in one text between `;`, `,` or `|`. An empty text is no annotation."""
    if isinstance(value, list):
        return [str(label).strip() for label in value]
    text = "" if value is None or isinstance(value, dict) else str(value).strip()
    if not text:
        return None
    return [label for part in _LABEL.findall(text.strip("[]")) if (label := part.strip(" \t\r\n'\""))]


def complete_messages(messages: pa.RecordBatch, layout: Layout, file: str) -> pa.RecordBatch:
    """Add the partition key and the missing columns, for messages that are grouped across blocks and files."""
    columns = {
        field.name: messages[field.name]
        if field.name in messages.schema.names
        else pa.nulls(len(messages), field.type)
        for field in MESSAGE_SCHEMA
    }
    group = pc.coalesce(columns["conversation_id"], f"\0{file}" if layout.group_by_file else "")
    columns["group"] = concat_strings(columns["split"].fill_null(""), "/", group)
    return pa.record_batch(columns, schema=MESSAGE_SCHEMA)
