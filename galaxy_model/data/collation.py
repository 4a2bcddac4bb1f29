"""Collation: from lists of examples to the tensors that the transformer and the losses take."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    concat_ranges,
    get_segment_positions,
    lengths_to_offsets,
    slice_by_size,
)
from galaxy_data.corpus_format.acts import expand_act_bitmasks
from galaxy_model.data.examples import Example
from galaxy_model.modeling.attention import AttentionLayout, compute_attention_bias
from galaxy_model.modeling.batches import BatchCounts, PackedInput, Targets
from galaxy_model.modeling.features import (
    CONTEXT_SEGMENT,
    FIRST_CANDIDATE_SEGMENT,
    ORDER,
    POSITION,
    SEGMENT,
    TURN,
)
from galaxy_model.runtime.devices import DeviceContext

# On a CPU: the most attention scores in one block, and the most of them that padding may take.
_MAX_BLOCK_SCORES, _MAX_PADDING_SCORES = 300_000, 25_000
_MIN_CHUNK_TOKENS = 100
# CPU kernels are compiled for each new shape, so padded lengths are rounded up to a multiple of this.
_LENGTH_MULTIPLE = 16


def group_into_sequences(examples: Sequence[Example]) -> list[range]:
    """Return the indices of the examples of each sequence."""
    starts = [index for index, example in enumerate(examples) if not example.is_continuation]
    return [range(start, stop) for start, stop in pairwise([*starts, len(examples)])]


def count_sequence_tokens(examples: Sequence[Example], sequence: range) -> int:
    return sum(examples[index].token_count for index in sequence)


def batch_by_length(examples: Sequence[Example], max_tokens: int) -> Iterator[list[int]]:
    """Yield indices into `examples`: whole sequences, sorted by length, of at most about `max_tokens` tokens."""
    sequences = group_into_sequences(examples)
    lengths = np.array([count_sequence_tokens(examples, sequence) for sequence in sequences], np.int64)
    order, total = np.argsort(-lengths, kind="stable"), int(lengths.sum())
    for batch in slice_by_size(lengths[order], total // (total // max_tokens + 1) + 1):
        yield [index for sequence_index in order[batch] for index in sequences[sequence_index]]


def count_batch(examples: Sequence[Example]) -> BatchCounts:
    return BatchCounts(
        examples=len(examples),
        target_tokens=sum(len(example.target_ids) for example in examples),
        labeled_examples=sum(example.coverage_bitmask != 0 for example in examples),
        selection_examples=sum(bool(example.candidates) for example in examples),
    )


def collate_act_labels(examples: Sequence[Example]) -> tuple[BoolArray, BoolArray]:
    """Return the act labels and the mask of the acts that each source can express, both [examples, acts]."""
    bitmasks = np.array([(example.act_bitmask, example.coverage_bitmask) for example in examples], np.int64)
    labels, label_mask = expand_act_bitmasks(bitmasks.reshape(-1, 2).T)
    return labels, label_mask


def collate_targets(examples: Sequence[Example], device: torch.device) -> Targets:
    lengths = [len(example.target_ids) for example in examples]
    example_ids = np.repeat(np.arange(len(examples)), lengths)
    state_token_counts = np.array([example.state_token_count for example in examples])
    to_tensor = partial(torch.as_tensor, device=device)
    act_labels, act_mask = collate_act_labels(examples)
    return Targets(
        target_ids=to_tensor(np.concatenate([example.target_ids for example in examples])),
        example_ids=to_tensor(example_ids),
        is_state_token=to_tensor(
            get_segment_positions(lengths_to_offsets(lengths)) < state_token_counts[example_ids]
        ),
        act_labels=to_tensor(act_labels, dtype=torch.float32),
        act_mask=to_tensor(act_mask, dtype=torch.float32),
    )


def collate_inputs(examples: Sequence[Example], device_context: DeviceContext) -> PackedInput:
    features = np.concatenate(
        [segment for example in examples for segment in (example.context, example.response, *example.candidates)]
    )
    lengths = [count_sequence_tokens(examples, sequence) for sequence in group_into_sequences(examples)]
    segments, is_first = features[:, SEGMENT], features[:, POSITION] == 0
    example_offsets = lengths_to_offsets([example.token_count for example in examples])
    device = device_context.device
    blocks = _group_into_blocks(_split_into_chunks(examples, example_offsets, device), device)
    response_starts = example_offsets[:-1] + [len(example.context) for example in examples]
    response_tokens = concat_ranges(response_starts, np.array([len(example.response) for example in examples]))
    first_tokens = np.flatnonzero(is_first)
    readout_tokens = first_tokens[np.searchsorted(first_tokens, response_starts) - 1]
    candidate_tokens = np.flatnonzero(is_first & (segments >= FIRST_CANDIDATE_SEGMENT))
    output_tokens = np.sort(np.concatenate([readout_tokens, response_tokens, candidate_tokens]))
    context_tokens = np.flatnonzero(segments == CONTEXT_SEGMENT)
    to_tensor = partial(torch.as_tensor, device=device_context.device)
    return PackedInput(
        features=to_tensor(features),
        layout=_build_layout(features, blocks, np.arange(len(features)), device_context),
        output_layout=_build_layout(features, blocks, output_tokens, device_context),
        output_indices=to_tensor(output_tokens),
        context_outputs=to_tensor(np.searchsorted(output_tokens, readout_tokens)),
        response_outputs=to_tensor(np.searchsorted(output_tokens, response_tokens)),
        candidate_outputs=to_tensor(np.searchsorted(output_tokens, candidate_tokens)),
        context_indices=to_tensor(context_tokens),
        response_indices=to_tensor(response_tokens),
        sequence_ids=to_tensor(np.repeat(np.arange(len(lengths)), lengths)),
    )


def _split_into_chunks(examples: Sequence[Example], offsets: IntArray, device: torch.device) -> IntArray:
    """Return [chunks, 3]: the token offsets of the sequence's start, the chunk's start and the chunk's end.

    No token attends to a later example, so on a CPU a long sequence is split, which skips a third of its scores.
    """
    chunks: list[list[int]] = []
    for example, (start, stop) in zip(examples, pairwise(offsets.tolist()), strict=True):
        if not example.is_continuation:
            chunks.append([start, start, stop])
        elif device.type == "cpu" and start - chunks[-1][1] >= _MIN_CHUNK_TOKENS:
            chunks.append([chunks[-1][0], start, stop])
        else:
            chunks[-1][2] = stop
    return np.array(chunks)


def _group_into_blocks(chunks: IntArray, device: torch.device) -> list[IntArray]:
    """Split `chunks` into runs that are padded to a common size.

    On a CPU an extra block costs less than much padding; other devices get a single block.
    """
    sizes, block_starts = chunks[:, 2:] - chunks[:, :2], [0]
    if device.type == "cpu":
        for index in range(1, len(chunks)):
            block_sizes = sizes[block_starts[-1] : index + 1]
            max_scores = min(_MAX_BLOCK_SCORES, int(block_sizes.prod(1).sum()) + _MAX_PADDING_SCORES)
            if block_sizes.max(0).prod() * len(block_sizes) > max_scores:
                block_starts.append(index)
    return np.split(chunks, block_starts[1:])


def _pad_indices(starts: IntArray, stops: IntArray) -> tuple[IntArray, BoolArray]:
    """Return each range's indices as a row of a matrix, and the mask of the cells that are not padding."""
    lengths = (stops - starts)[:, None]
    columns = np.arange(-(-lengths.max() // _LENGTH_MULTIPLE) * _LENGTH_MULTIPLE if lengths.max() > 1 else 1)
    return starts[:, None] + np.minimum(columns, lengths - 1), columns < lengths


def _build_layout(
    features: IntArray, blocks: list[IntArray], query_tokens: IntArray, device_context: DeviceContext
) -> AttentionLayout:
    """Apply the mask that ORDER and SEGMENT define.

    `query_tokens` are the ascending indices of the tokens whose attention output is needed.
    """
    to_tensor = partial(torch.as_tensor, device=device_context.device)
    orders, turns = features[:, ORDER].astype(np.int32), features[:, TURN].astype(np.float32)
    # Each candidate is a branch with its own positive id. All other tokens have the id 0.
    branches = (np.cumsum(features[:, POSITION] == 0) * (features[:, SEGMENT] >= FIRST_CANDIDATE_SEGMENT)).astype(
        np.int32
    )
    query_indices, key_indices, query_masks, biases = [], [], [], []
    for chunks in blocks:
        keys, key_mask = _pad_indices(chunks[:, 0], chunks[:, 2])
        query_rows, query_mask = _pad_indices(*np.searchsorted(query_tokens, chunks[:, 1:].T))
        queries = query_tokens[query_rows]
        key_branches = to_tensor(np.where(key_mask, branches[keys], -1))[:, None, :]
        is_visible = (to_tensor(orders[keys])[:, None, :] <= to_tensor(orders[queries])[:, :, None]) & (
            (key_branches == 0) | (key_branches == to_tensor(branches[queries])[:, :, None])
        )
        turn_distances = to_tensor(turns[queries])[:, :, None] - to_tensor(turns[keys])[:, None, :]
        biases.append(compute_attention_bias(is_visible, turn_distances, device_context.dtype))
        query_indices.append(query_rows.ravel())
        key_indices.append(keys.ravel())
        query_masks.append(query_mask.ravel())
    return AttentionLayout(
        to_tensor(np.concatenate(query_indices)),
        to_tensor(np.concatenate(key_indices)),
        to_tensor(np.flatnonzero(np.concatenate(query_masks))),
        biases,
    )
