"""The first half of the assembler: which messages form a dialog, and in what order. It sees only numeric keys."""

from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    concat_ranges,
    find_run_starts,
    find_sorted,
    get_segment_ids,
    lengths_to_offsets,
    starts_to_offsets,
    sum_segments,
    to_numpy,
)
from galaxy_data.common.hashing import combine_hashes, hash_strings
from galaxy_data.readers import reply_trees
from galaxy_data.readers.base import Chains
from galaxy_data.readers.logs.message_table import FIRST_NON_TURN, SORT_COLUMNS, MessageKind, Role

LinkKeys = dict[str, npt.NDArray[Any]]


class OrderAmbiguity(IntEnum):
    """Why a message's position is ambiguous."""

    NONE = 0
    MISSING_ORDER = 1
    REPEATED_ORDER = 2
    AMBIGUOUS_DATE = 3


def get_link_keys(messages: pa.RecordBatch) -> LinkKeys:
    """Return the numeric columns that `link_messages` needs. A null string hashes to 0."""
    names = set(messages.schema.names)
    keys = {name: to_numpy(messages[name]) for name in ("role", "kind", "line", *SORT_COLUMNS) if name in names}
    if names & {"order", "group"}:
        keys["speaker"] = hash_strings(messages["speaker"])
    for name in names & {"message_id", "parent_id"}:
        keys[name] = hash_strings(messages[name].fill_null(""))
    if "is_leaf" in names:
        keys["is_leaf"] = to_numpy(messages["is_leaf"].fill_null(False))
    if "group" in names:
        ids = messages["conversation_id"]
        keys["file"] = hash_strings(messages["file"].dictionary)[to_numpy(messages["file"].indices)]
        keys["text"] = hash_strings(messages["text"])
        keys["is_counter"] = to_numpy(pc.ascii_is_decimal(ids).fill_null(False))
        keys["is_ungrouped"] = to_numpy(pc.and_(ids.is_null(), pc.ends_with(messages["group"], "/")))
    return keys


def link_messages(keys: LinkKeys) -> Chains:
    """Arrange messages into dialogs. Rows with the same `key` must be in file order.

    The result's columns hold each message's `final_kind`, its `ambiguity`, and `tree`: the hash of its root if the
    tree has branches, and otherwise 0.
    """
    count = len(keys["key"])
    kinds, ambiguities, trees = keys["kind"].copy(), np.zeros(count, np.int8), np.zeros(count, np.uint64)
    conversations = keys["key"]
    if "file" in keys:
        conversations = _separate_restarted_ids(keys)
        kinds[_find_repeated_records(keys, conversations)] = MessageKind.REPEATED_RECORD
    rows: IntArray = np.argsort(conversations, kind="stable")
    is_tree = np.zeros(count, bool)
    if "parent_id" in keys and "message_id" in keys and keys["parent_id"].any():
        keys = dict(keys)
        is_tree = _follow_parents(keys, conversations, kinds, trees)
        rows = rows[~is_tree[rows]]
    offsets = starts_to_offsets(find_run_starts(conversations[rows]))
    rows = _sort_conversations(keys, rows, offsets, ambiguities)
    if is_tree.any():
        tree_rows, tree_offsets = _cut_trees(keys, conversations, np.flatnonzero(is_tree), kinds)
        rows, offsets = np.concatenate([rows, tree_rows]), np.concatenate([offsets, len(rows) + tree_offsets[1:]])
    if "file" in keys:
        in_file_order = np.argsort(keys["line"][rows[offsets[:-1]]], kind="stable")
        lengths = np.diff(offsets)[in_file_order]
        rows, offsets = rows[concat_ranges(offsets[in_file_order], lengths)], lengths_to_offsets(lengths)
    kinds[rows[_find_prompts(keys["role"][rows], kinds[rows], offsets)]] = MessageKind.PROMPT
    return Chains(rows, offsets, {"final_kind": kinds, "ambiguity": ambiguities, "tree": trees})


def _find_later_occurrences(values: HashArray, files: HashArray | None, row_mask: BoolArray) -> IntArray:
    """Return the rows in `row_mask` that repeat an earlier row's value; with `files`, one from another file."""
    rows = np.flatnonzero(row_mask)
    rows = rows[np.argsort(values[rows], kind="stable")]
    is_first = find_run_starts(values[rows])
    if files is None:
        return rows[~is_first]
    return rows[files[rows] != files[rows[is_first]][np.cumsum(is_first) - 1]]


def _separate_restarted_ids(keys: LinkKeys) -> HashArray:
    """Return a key for each conversation: it continues across files, unless its numbering restarts there."""
    key, files = keys["key"], keys["file"]
    if (files == files[:1]).all():
        return key
    has_order, has_id = ~np.isnan(keys["order"]), keys["message_id"] != 0
    # With nothing to order by, a counter's value that opens with the same speaker in two files has restarted.
    is_first_message = np.ones(len(key), bool)
    is_first_message[_find_later_occurrences(combine_hashes(key, files), None, is_first_message)] = False
    is_first_message &= keys["is_counter"] & ~has_order & ~has_id & np.isnan(keys["timestamp"])
    markers = (
        (keys["order"].view(np.uint64), has_order),
        (keys["message_id"], has_id),
        (keys["speaker"], is_first_message),
    )
    repeats = [
        _find_later_occurrences(combine_hashes(key, values), files, row_mask) for values, row_mask in markers
    ]
    return np.where(np.isin(key, key[np.concatenate(repeats)]), combine_hashes(key, files), key)


def _find_repeated_records(keys: LinkKeys, conversations: HashArray) -> IntArray:
    """Return the rows that repeat a message, as where two exports overlap."""
    content = combine_hashes(combine_hashes(conversations, keys["speaker"]), keys["text"])
    timestamps, ids = keys["timestamp"], keys["message_id"]
    content = combine_hashes(combine_hashes(content, np.nan_to_num(timestamps).view(np.uint64)), ids)
    content = combine_hashes(content, np.nan_to_num(keys["order"]).view(np.uint64))
    by_id = _find_later_occurrences(content, None, ids != 0)
    return np.concatenate([by_id, _find_later_occurrences(content, keys["file"], ~np.isnan(timestamps))])


def _follow_parents(keys: LinkKeys, conversations: HashArray, kinds: IntArray, trees: HashArray) -> BoolArray:
    """Return the rows to cut into chains, and fill `trees`. A tree with a leaf gets `keys["order"]`."""
    conversations = conversations.astype(np.uint64)
    ids = combine_hashes(conversations, keys["message_id"])
    by_id = np.argsort(ids, kind="stable")
    found = find_sorted(ids[by_id], combine_hashes(conversations, keys["parent_id"]))
    parents = np.where((found < 0) | (keys["parent_id"] == 0), -1, by_id[found])
    roots, depths = reply_trees.find_chain_heads(parents, parents >= 0)
    conversation = np.unique(conversations, return_inverse=True)[1]

    def count_in_conversation(rows: BoolArray) -> IntArray:
        return np.bincount(conversation[rows], minlength=len(rows))[conversation]

    # In a chat where only some messages are replies, the links are quotations and not its structure.
    is_original = kinds != MessageKind.REPEATED_RECORD
    is_tree = count_in_conversation((keys["parent_id"] == 0) & is_original) <= 1
    is_tree &= count_in_conversation(parents >= 0) > 0
    is_tree |= keys.get("is_ungrouped", False)
    if "is_leaf" in keys and keys["is_leaf"].any():
        has_leaf = count_in_conversation(keys["is_leaf"]) > 0
        is_on_branch, ancestors = keys["is_leaf"].copy(), np.where(parents < 0, np.arange(len(parents)), parents)
        for _ in range(int(depths.max()).bit_length()):
            is_on_branch[ancestors[is_on_branch]] = True
            ancestors = ancestors[ancestors]
        kinds[has_leaf & ~is_on_branch & (kinds == MessageKind.SPEECH)] = MessageKind.REJECTED_REPLY
        order = np.where(is_on_branch, depths, len(depths) + np.arange(len(depths)))
        keys["order"] = np.where(has_leaf, order, keys.get("order", np.nan))
        keys.setdefault("speaker", ids)
        is_tree &= ~has_leaf
    is_fork = np.bincount(parents[parents >= 0], minlength=len(parents)) > 1
    is_branched = is_tree & (np.bincount(roots, is_fork, len(parents))[roots] > 0)
    trees[is_branched] = keys["message_id"][roots[is_branched]]
    return is_tree


def _cut_trees(
    keys: LinkKeys, conversations: HashArray, rows: IntArray, kinds: IntArray
) -> tuple[IntArray, IntArray]:
    conversations = conversations[rows].astype(np.uint64)
    ids = np.where(keys["message_id"][rows] == 0, rows.astype(np.uint64) + np.uint64(1), keys["message_id"][rows])
    chains = reply_trees.link_reply_chains(
        {
            "key": conversations,
            "id": combine_hashes(conversations, ids),
            "parent": combine_hashes(conversations, keys["parent_id"][rows]),
            "created": np.nan_to_num(keys["timestamp"][rows]) if "timestamp" in keys else rows,
            "deleted": kinds[rows] != MessageKind.SPEECH,
            "size": (kinds[rows] != MessageKind.REPEATED_RECORD).astype(np.int8),
        },
        max_length=2**30,
    )
    kinds[rows[chains.columns["is_duplicate"]]] = MessageKind.REPEATED_RECORD
    return rows[chains.rows], chains.offsets


def _sort_conversations(keys: LinkKeys, rows: IntArray, offsets: IntArray, ambiguities: IntArray) -> IntArray:
    """Sort each segment of `rows` by order, then timestamp, then file order, and fill `ambiguities`."""
    columns = {name: keys[name][rows] for name in SORT_COLUMNS if name in keys and not np.isnan(keys[name]).all()}
    if not columns or not len(rows):
        return rows
    conversation = get_segment_ids(offsets)
    is_decided = np.zeros(len(offsets) - 1, bool)
    is_reversed = np.zeros(len(offsets) - 1, bool)
    for name, values in columns.items():
        is_missing = np.isnan(values)
        valid_indices = np.flatnonzero(~is_missing)
        steps = np.diff(values[valid_indices]) * (np.diff(conversation[valid_indices]) == 0)
        has_decrease, has_increase = (
            np.bincount(conversation[valid_indices[1:]], step, len(is_decided)) > 0
            for step in (steps < 0, steps > 0)
        )
        is_incomplete = sum_segments(is_missing, offsets) > 0
        # A gap does no harm where the file's order agrees with the values that are there.
        ambiguities[rows[is_missing & (has_decrease & ~is_decided)[conversation]]] = OrderAmbiguity.MISSING_ORDER
        columns[name] = np.where(is_incomplete[conversation], 0, values)
        if name == "timestamp":
            # In a newest-first export, messages with equal timestamps are newest first too.
            is_reversed = (
                ~is_decided
                & ~is_incomplete
                & ~has_increase
                & (has_decrease | (has_decrease.any() and not has_increase.any()))
            )
        is_decided |= ~is_incomplete
    file_order = np.arange(len(rows)) * np.where(is_reversed, -1, 1)[conversation]
    order = columns.get("order", np.zeros(len(rows)))
    timestamps = columns.get("timestamp", order)
    permutation = np.lexsort((file_order, timestamps, order, conversation))
    if not np.array_equal(day_first := columns.get("day_first_timestamp", timestamps), timestamps):
        differs = permutation != np.lexsort((file_order, day_first, order, conversation))
        ambiguities[rows[permutation[differs]]] = OrderAmbiguity.AMBIGUOUS_DATE
    if "order" in columns:
        # One speaker may have adjacent rows with one turn number. Elsewhere, a repeat is another conversation.
        runs = np.cumsum(find_run_starts(order)).astype(np.uint64)
        turns = combine_hashes(
            combine_hashes(conversation.astype(np.uint64), (order + 0.0).view(np.uint64)), keys["speaker"][rows]
        )
        is_checked = keys["kind"][rows] < FIRST_NON_TURN
        ambiguities[rows[_find_later_occurrences(turns, runs, is_checked)]] = OrderAmbiguity.REPEATED_ORDER
    return rows[permutation]


def _find_prompts(roles: IntArray, kinds: IntArray, offsets: IntArray) -> BoolArray:
    """Return the `system` messages that open a dialog which also has an assistant."""
    is_candidate = (roles == Role.SYSTEM_OR_PROMPT) & (kinds < FIRST_NON_TURN)
    if not is_candidate.any():
        return is_candidate
    dialog = get_segment_ids(offsets)
    cumulative_turn_counts = lengths_to_offsets(~is_candidate & (kinds < FIRST_NON_TURN))
    is_opening = cumulative_turn_counts[1:] == cumulative_turn_counts[offsets[:-1]][dialog]
    return is_candidate & is_opening & (sum_segments(roles == Role.SYSTEM, offsets) > 0)[dialog]
