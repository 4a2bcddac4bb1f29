"""Decompose reply trees into chains, so that every parent-reply pair is in exactly one."""

from typing import Any

import numpy as np

from galaxy_data.common.arrays import BoolArray, IntArray, find_run_starts, find_sorted, lengths_to_offsets
from galaxy_data.readers.base import Chains

MAX_CHAIN_LENGTH = 64
"""A longer path of replies continues in a new chain."""


def link_reply_chains(posts: dict[str, Any], max_length: int = MAX_CHAIN_LENGTH) -> Chains:
    """Link unordered `posts` by the hashes `key` (thread), `id`, `parent`, and `created`, `deleted`, `size`."""
    order = np.lexsort((posts["id"], posts["created"], posts["key"])).astype(np.int32)
    is_deleted = posts["deleted"][order]
    parent, is_duplicate = _find_parents(
        posts["id"][order], posts["parent"][order], np.where(is_deleted, 0, posts["size"][order])
    )
    continues = _select_continuing_replies(parent, is_deleted)
    head, depth = find_chain_heads(parent, continues)
    # Damaged data may hold a cycle, which has no head; each of its pairs becomes a chain.
    starts_new_chain = continues & (continues[head] | (depth % (max_length - 1) == 0))
    if starts_new_chain.any():
        continues &= ~starts_new_chain
        head, depth = find_chain_heads(parent, continues)

    heads = np.flatnonzero(~continues)
    has_parent = parent[heads] >= 0
    chain = (np.cumsum(~continues) - 1)[head]
    offsets = lengths_to_offsets(np.bincount(chain, minlength=len(heads)) + has_parent)
    rows = np.empty(offsets[-1], np.int32)
    rows[offsets[:-1][has_parent]] = parent[heads[has_parent]]
    rows[offsets[chain] + has_parent[chain] + depth] = np.arange(len(parent))
    duplicate_mask = np.empty_like(is_duplicate)
    duplicate_mask[order] = is_duplicate
    return Chains(order[rows], offsets, {"is_duplicate": duplicate_mask})


def _find_parents(ids: IntArray, parent_ids: IntArray, text_sizes: IntArray) -> tuple[IntArray, BoolArray]:
    """Return each post's parent index or -1, and whether it is a duplicate. Of equal ids, the longest is kept."""
    id_order = np.lexsort((-text_sizes, ids)).astype(np.int32)
    is_first = find_run_starts(ids[id_order])
    is_duplicate = np.empty(len(ids), bool)
    is_duplicate[id_order] = ~is_first
    sorted_indices = find_sorted(ids[id_order], parent_ids)
    return np.where(
        (sorted_indices < 0) | is_duplicate | (ids == parent_ids), -1, id_order[sorted_indices]
    ), is_duplicate


def _select_continuing_replies(parent: IntArray, is_deleted: BoolArray) -> BoolArray:
    """Mark one reply per parent to continue its chain: prefer not deleted, then with replies, then earliest."""
    replies = np.flatnonzero(parent >= 0).astype(np.int32)
    has_replies = np.zeros(len(parent), bool)
    has_replies[parent[replies]] = True
    replies = replies[np.lexsort((~has_replies[replies], is_deleted[replies], parent[replies]))]
    continues = np.zeros(len(parent), bool)
    continues[replies[find_run_starts(parent[replies])]] = True
    return continues


def find_chain_heads(parent: IntArray, continues: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the first post of each post's chain and the distance to it, computed by pointer jumping."""
    head = np.where(continues, parent, np.arange(len(parent))).astype(np.int32)
    depth = continues.astype(np.int32)
    for _ in range(len(parent).bit_length()):
        if not continues[head].any():
            break
        depth += depth[head]
        head = head[head]
    return head, depth
