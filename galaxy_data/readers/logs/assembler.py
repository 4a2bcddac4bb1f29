"""The assembler: the message table to dialogs, with a side for each speaker."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    IntArray,
    concat_strings,
    find_run_starts,
    flatten_list_array,
    get_segment_ids,
    get_segment_positions,
    make_list_array,
    sum_segments,
    to_numpy,
)
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.hashing import hashes_to_hex
from galaxy_data.config.logs import DISABLED
from galaxy_data.corpus_format.schemas import STRING_LIST_TYPE
from galaxy_data.readers.base import (
    RAW_DIALOG_SCHEMA,
    RAW_TURN_TYPE,
    SYSTEM,
    USER,
    DialogAssembler,
    make_record_batch,
    make_struct_array,
)
from galaxy_data.readers.logs.detection import PREVIEW_HINT
from galaxy_data.readers.logs.message_table import FIRST_NON_TURN, MessageKind, Role
from galaxy_data.readers.logs.ordering import OrderAmbiguity, get_link_keys, link_messages

_SIDES = pa.array([USER, SYSTEM])
_REASONS = pa.array([kind.name.lower() if kind else None for kind in MessageKind], pa.string())
_MAX_LISTED_SPEAKERS = 30
_AMBIGUITY_MESSAGES = {
    OrderAmbiguity.MISSING_ORDER: "the turn number or timestamp is empty, and the other rows of the "
    f"conversation are not in file order; fill it in, "
    f"or keep the file's order with --order-column {DISABLED}",
    OrderAmbiguity.REPEATED_ORDER: "the turn number repeats an earlier one of the same conversation and speaker; "
    f"name the field that tells conversations apart with --id-column, or give --order-column {DISABLED}",
    OrderAmbiguity.AMBIGUOUS_DATE: "the conversation's order depends on whether its dates are "
    "day first or month first; "
    f"write them as YYYY-MM-DD, or keep the file's order with --order-column {DISABLED}",
}


class UnknownSpeakersError(GalaxyError):
    def __init__(self, location: str, speakers: list[str]) -> None:
        self.location, self.speakers = location, list(dict.fromkeys(speakers))
        listed = ", ".join(repr(speaker[:40]) for speaker in self.speakers[:_MAX_LISTED_SPEAKERS])
        if len(self.speakers) > _MAX_LISTED_SPEAKERS:
            listed += f" and {len(self.speakers) - _MAX_LISTED_SPEAKERS:,} more"
        super().__init__(
            f"{location}: unknown speakers {listed}; "
            "give their sides with --user-speaker, --system-speaker or --ignore-speaker. "
            f"Naming one side gives everyone else the other. {PREVIEW_HINT}"
        )


def assemble_dialogs(messages: pa.RecordBatch, conversation_keys: IntArray) -> pa.RecordBatch:
    """Assemble messages that are all in memory. `conversation_keys` are equal within a conversation."""
    return build_dialogs(*arrange_messages(messages, conversation_keys))


def arrange_messages(messages: pa.RecordBatch, conversation_keys: IntArray) -> tuple[pa.RecordBatch, IntArray]:
    """Return the arguments of `build_dialogs`: the messages in dialog order, and the dialogs' offsets."""
    chains = link_messages(get_link_keys(messages) | {"key": conversation_keys})
    if not np.array_equal(chains.rows, np.arange(len(messages))):
        messages = messages.take(chains.rows)
    for name, column in chains.columns.items():
        messages = messages.append_column(name, pa.array(column[chains.rows]))
    return messages, chains.offsets


def build_dialogs(messages: pa.RecordBatch, offsets: IntArray) -> pa.RecordBatch:
    """Convert linked messages to `RAW_DIALOG_SCHEMA`. Non-turns stay in it, with their reason."""
    columns = dict(zip(messages.schema.names, messages.columns, strict=True))
    if len(ambiguous := np.flatnonzero(ambiguities := to_numpy(columns["ambiguity"]))):
        raise GalaxyError(
            f"{_format_location(messages, int(ambiguous[0]))}: {_AMBIGUITY_MESSAGES[ambiguities[ambiguous[0]]]}"
        )
    kinds = to_numpy(columns["final_kind"])
    turn_indices = get_segment_positions(offsets)
    turns = make_struct_array(
        RAW_TURN_TYPE,
        speaker=_SIDES.take(_assign_sides(messages, kinds, offsets)),
        text=columns["text"],
        source_turn=pa.array(np.arange(turn_indices.max(initial=0) + 1)).cast(pa.string()).take(turn_indices),
        native_acts=columns.get("native_acts"),
        reason=_REASONS.take(kinds) if kinds.any() else None,
        is_html=columns.get("is_html"),
    )
    fields = [name for name in ("conversation_id", "split", "domains", "meta", "file") if name in columns]
    first = dict(zip(fields, messages.select(fields).take(offsets[:-1]).columns, strict=True))
    ids, groups = _get_dialog_ids(columns, first.get("conversation_id"), offsets)
    return make_record_batch(
        RAW_DIALOG_SCHEMA,
        turns=make_list_array(turns, offsets),
        id=ids,
        group=groups,
        split=first.get("split"),
        domains=first["domains"].fill_null(pa.scalar([], STRING_LIST_TYPE)) if "domains" in first else (),
        meta=first["meta"].fill_null("{}") if "meta" in first else "{}",
        file=first["file"].cast(pa.string()),
        participants=_collect_participants(columns["names"], offsets) if "names" in columns else None,
    )


def _format_location(messages: pa.RecordBatch, index: int) -> str:
    (message,) = messages.select(["file", "location", "line"]).slice(index, 1).to_pylist()
    return f"{message['file']}: {message['location'].format(message['line'])}"


def _assign_sides(messages: pa.RecordBatch, kinds: IntArray, offsets: IntArray) -> IntArray:
    """Return 0 for the user side and 1 for the system side.

    In a dialog of peers, whoever opens it is the user and all others are the system. Beside one known side, a
    single unknown speaker takes the other, and so do several if most dialogs are between peers. Any other mix of
    known and unknown speakers is ambiguous.
    """
    roles = to_numpy(messages["role"])
    sides = (roles != Role.USER).astype(np.int8)
    is_turn = kinds < FIRST_NON_TURN
    if not len(unknown := np.flatnonzero((roles == Role.UNKNOWN) & is_turn)):
        return sides
    dialog = get_segment_ids(offsets)[unknown]
    speakers = messages["speaker"].take(unknown)
    codes = to_numpy(pc.dictionary_encode(pc.utf8_lower(speakers)).indices)
    is_first = find_run_starts(dialog)
    is_other_speaker = codes != codes[is_first][np.cumsum(is_first) - 1]
    has_several = (np.bincount(dialog, is_other_speaker) > 0)[dialog]
    has_user = (sum_segments(is_turn & (roles == Role.USER), offsets) > 0)[dialog]
    has_system = (sum_segments(is_turn & (sides == 1) & (roles != Role.UNKNOWN), offsets) > 0)[dialog]
    has_known = has_user | has_system
    is_mostly_peers = 2 * (~has_known).sum() > is_turn.sum()
    if (is_ambiguous := (has_user & has_system) | (has_known & has_several & ~is_mostly_peers)).any():
        raise UnknownSpeakersError(
            _format_location(messages, unknown[is_ambiguous][0]), speakers.unique().to_pylist()
        )
    sides[unknown] = has_user | (is_other_speaker & ~has_system)
    return sides


def _get_dialog_ids(
    columns: dict[str, pa.Array], conversation_ids: pa.StringArray | None, offsets: IntArray
) -> tuple[pa.StringArray | None, pa.StringArray | None]:
    """Return each dialog's id, and the group that keeps the branches of one tree in one split."""
    if "parent_id" not in columns or "message_id" not in columns:
        return conversation_ids, None
    first_rows, second_rows = offsets[:-1], np.minimum(offsets[:-1] + 1, offsets[1:] - 1)
    null = pa.scalar(None, pa.string())
    is_linked = columns["parent_id"].take(second_rows).is_valid()
    own_ids = pa.nulls(len(first_rows), pa.string()) if conversation_ids is None else conversation_ids
    ids = pc.coalesce(own_ids, pc.if_else(is_linked, columns["message_id"].take(first_rows), null))
    trees = to_numpy(columns["tree"])[first_rows]
    if not trees.any():
        return ids, None
    # No two chains have the same first reply.
    branch_ids = concat_strings(ids, "/", columns["message_id"].take(second_rows))
    return pc.if_else(trees != 0, branch_ids, ids), pc.if_else(
        trees != 0, pc.coalesce(own_ids, hashes_to_hex(trees)), null
    )


def _collect_participants(names: pa.ListArray, offsets: IntArray) -> pa.ListArray:
    values, name_offsets = flatten_list_array(names)
    encoded = pc.dictionary_encode(values)
    name_count = max(len(encoded.dictionary), 1)
    pairs = np.unique(get_segment_ids(name_offsets[offsets]) * name_count + to_numpy(encoded.indices))
    participant_offsets = np.searchsorted(pairs // name_count, np.arange(len(offsets)))
    return make_list_array(encoded.dictionary.take(pairs % name_count), participant_offsets)


ASSEMBLER = DialogAssembler(get_link_keys, link_messages, build_dialogs)
