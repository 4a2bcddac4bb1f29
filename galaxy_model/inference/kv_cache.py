"""The key-value cache of incremental decoding."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from galaxy_data.common.arrays import IntArray, concat_ranges, lengths_to_offsets, slice_by_size
from galaxy_model.modeling.attention import compute_attention, compute_attention_bias
from galaxy_model.modeling.features import CONTEXT_SEGMENT, FEATURE_COUNT, ORDER, POSITION, SEGMENT, TURN
from galaxy_model.modeling.pointer import TokenLogits
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.devices import DeviceContext

_PREFILL_TOKENS = 4000
_AttentionGroup = tuple[slice, int | Tensor, Tensor]
"""The packed queries, their cache rows, and their bias [rows, 1 or heads, queries, keys]."""


class KVCache:
    """One row per dialog, with its context and every token that any of its beams has produced.

    A mask restricts each beam to its own prefix, so reordering beams copies no keys or values. A row's next
    context reuses what it has in common with the last: under the turn mask, all the earlier turns.
    """

    def __init__(
        self, transformer: GalaxyTransformer, row_count: int, capacity: int, device_context: DeviceContext
    ) -> None:
        device, config = device_context.device, transformer.config
        self._transformer, self._device_context, self._device = transformer, device_context, device
        # A CPU attends to each row separately, so it neither reads nor commits the memory past the row's length.
        allocate = partial(
            torch.empty if device.type == "cpu" else torch.zeros, dtype=device_context.dtype, device=device
        )
        # Keys and values. Decoding is bound by reading them, which is fastest with each head's contiguous.
        self._blocks = allocate(config.layers, 2, row_count, config.heads, capacity, config.width // config.heads)
        self._features = torch.zeros(row_count, capacity, FEATURE_COUNT, dtype=torch.int64, device=device)
        key_width = transformer.pointer.key.out_features if transformer.pointer is not None else 0
        self._copy_keys = self._blocks.new_zeros(row_count, capacity, key_width)
        self._acts = self._blocks.new_zeros(row_count, 1, transformer.act_head.out_features)
        self._lengths, self._reusable_lengths = np.zeros((2, row_count), np.int64)
        self._is_visible = torch.empty(0)  # [rows, beams, capacity]

    def prefill(self, rows: IntArray, contexts: Sequence[IntArray], beam_count: int) -> None:
        """Set the context of each of `rows`, and start `beam_count` empty beams after it."""
        starts = np.array([self._count_reusable_tokens(*pair) for pair in zip(rows, contexts, strict=True)])
        self._lengths[rows] = self._reusable_lengths[rows] = list(map(len, contexts))
        counts = self._lengths[rows] - starts
        for batch in slice_by_size(counts, _PREFILL_TOKENS):
            features = np.concatenate(
                [context[start:] for context, start in zip(contexts[batch], starts[batch], strict=True)]
            )
            hidden = self._encode(rows[batch], starts[batch], counts[batch], self._to_tensor(features), None)
            is_readout = (features[:, POSITION] == 0) & (features[:, SEGMENT] == CONTEXT_SEGMENT)
            # The latest start token of each row, unless that was reused.
            readouts = dict(
                zip(
                    np.repeat(rows[batch], counts[batch])[is_readout].tolist(),
                    np.flatnonzero(is_readout).tolist(),
                    strict=True,
                )
            )
            self._acts[list(readouts), 0] = self._transformer.act_head(hidden[list(readouts.values())]).sigmoid()
        is_context = np.arange(self._features.shape[1]) < self._lengths[:, None]
        self._is_visible = self._to_tensor(is_context)[:, None].repeat(1, beam_count, 1)

    def decode_step(self, rows: IntArray, features: Tensor) -> TokenLogits:
        """Append the tokens `features` [rows, beams, FEATURE_COUNT], and return the next-token logits."""
        transformer, beam_count, starts = self._transformer, features.shape[1], self._lengths[rows]
        row_indices, beams = self._to_tensor(rows), torch.arange(beam_count, device=self._device)
        self._is_visible[row_indices[:, None], beams, self._to_tensor(starts)[:, None] + beams] = True
        self._lengths[rows] += beam_count
        if beam_count == 1:
            self._reusable_lengths[rows] = self._lengths[rows]
        length = int(self._lengths[rows].max())
        is_visible = self._is_visible[row_indices, :, :length]
        hidden = self._encode(rows, starts, np.full(len(rows), beam_count), features.flatten(0, 1), is_visible)
        copy_sources = None
        if transformer.pointer is not None:
            sources = self._features[row_indices, :length]
            is_copyable = is_visible & (sources[:, None, :, SEGMENT] == CONTEXT_SEGMENT)
            keys = self._copy_keys[row_indices, :length]
            copy_sources = transformer.build_copy_sources(keys, sources, features, is_copyable)
        return transformer.compute_token_logits(
            hidden.unflatten(0, (-1, beam_count)), self._acts[row_indices], copy_sources
        )

    def reorder_beams(self, rows: IntArray, parent_beams: Tensor) -> None:
        """Make each beam continue the beam of its row that `parent_beams` [rows, beams] names."""
        if parent_beams.shape[1] > 1:
            row_indices = self._to_tensor(rows)
            self._is_visible[row_indices] = self._is_visible[row_indices[:, None], parent_beams]

    def _to_tensor(self, array: npt.NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self._device)

    def _count_reusable_tokens(self, row: int, context: IntArray) -> int:
        """Return the length of the longest prefix of `context` whose cached keys and values are valid."""
        cached = self._features[row, : self._reusable_lengths[row]].cpu().numpy()
        length = min(len(cached), len(context) - 1)
        common_length = np.append((cached[:length] != context[:length]).any(1), True).argmax()
        # Tokens of equal order attend to each other, so they are recomputed together.
        next_orders = [
            features[common_length, ORDER] for features in (cached, context) if common_length < len(features)
        ]
        return int(np.searchsorted(context[:, ORDER], min(next_orders)))

    def _encode(
        self, rows: IntArray, starts: IntArray, counts: IntArray, features: Tensor, is_visible: Tensor | None
    ) -> Tensor:
        """Store the packed tokens `features`, `counts` of them from `starts` in each row; return their states.

        `is_visible` is [rows, queries, keys] in decoding. Without it, the mask follows from ORDER.
        """
        transformer = self._transformer
        cells = self._to_tensor(np.repeat(rows, counts)), self._to_tensor(concat_ranges(starts, counts))
        self._features[cells] = features
        groups = self._group_queries(rows, counts, features, is_visible)
        hidden = transformer.embed(features)
        for block, cache in zip(transformer.blocks, self._blocks, strict=True):
            if transformer.pointer is not None and is_visible is None and block is transformer.blocks[-1]:
                self._copy_keys[cells] = transformer.pointer.key(hidden)
            hidden = block(hidden, partial(self._attend, cache, cells, groups))
        return hidden

    def _group_queries(
        self, rows: IntArray, counts: IntArray, features: Tensor, is_visible: Tensor | None
    ) -> list[_AttentionGroup]:
        """Return one group per row, except for decoding on an accelerator, where one padded group is faster."""
        lengths = self._lengths[rows].tolist()
        spans = [slice(start, stop) for start, stop in pairwise(lengths_to_offsets(counts).tolist())]
        if is_visible is None:
            biases = []
            for span, row, length in zip(spans, rows.tolist(), lengths, strict=True):
                differences = (features[span, None] - self._features[row, :length])[None]
                biases.append(self._compute_bias(differences[..., ORDER] >= 0, differences[..., TURN]))
            return list(zip(spans, rows.tolist(), biases, strict=True))
        row_indices = self._to_tensor(rows)
        key_turns = self._features[row_indices, None, : max(lengths), TURN]
        bias = self._compute_bias(is_visible, (features[:, TURN].view(len(rows), -1, 1) - key_turns))
        if self._device.type != "cpu":
            return [(slice(None), row_indices, bias)]
        return [
            (span, row, row_bias[..., :length])
            for span, row, row_bias, length in zip(spans, rows.tolist(), bias.split(1), lengths, strict=True)
        ]

    def _compute_bias(self, is_visible: Tensor, turn_distances: Tensor) -> Tensor:
        bias = compute_attention_bias(is_visible, turn_distances.float(), torch.float32)
        return (bias * self._transformer.turn_slopes).to(self._device_context.dtype)

    def _attend(
        self,
        cache: Tensor,
        cells: tuple[Tensor, Tensor],
        groups: list[_AttentionGroup],
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
    ) -> Tensor:
        head_count, outputs = self._transformer.config.heads, []
        head_queries, keys, values = (item.unflatten(-1, (head_count, -1)) for item in (queries, keys, values))
        all_keys, all_values = cache  # Both are [rows, heads, capacity, head width].
        all_keys.transpose(1, 2)[cells], all_values.transpose(1, 2)[cells] = keys, values
        for span, rows, bias in groups:
            row_count, _, query_count, length = bias.shape
            index = (slice(rows, rows + 1) if isinstance(rows, int) else rows, slice(None), slice(length))
            group_queries = head_queries[span].view(row_count, query_count, head_count, -1).transpose(1, 2)
            output = compute_attention(group_queries, all_keys[index], all_values[index], bias)
            outputs.append(output.transpose(1, 2).flatten(0, 1))
        return torch.cat(outputs).flatten(1)
