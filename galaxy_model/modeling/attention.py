"""Attention over packed sequences. Tokens are padded into blocks for this operation only."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from galaxy_model.runtime.choices import Mask

_UNILM_SLOPE, _MIN_SLOPE, _MAX_SLOPE = 2, 1, 12


@dataclass(frozen=True)
class AttentionLayout:
    """How packed tokens map to padded blocks. A block is a group of sequences of similar length."""

    query_indices: Tensor  # [padded queries], into the packed queries
    key_indices: Tensor  # [padded keys], into the packed keys
    unpadded_indices: Tensor  # [queries], into the padded queries
    biases: list[Tensor]  # for each block: [sequences, 1 or heads, query length, key length]

    def apply_slopes(self, slopes: Tensor) -> Self:
        return replace(self, biases=[bias * slopes.to(bias.dtype) for bias in self.biases])


def get_turn_slopes(mask: Mask, head_count: int) -> list[float]:
    """Return the exponent of the bias toward near turns: one for all heads, or one for each.

    Under the turn mask there is no turn embedding, so some heads must see little but the latest exchange.
    """
    if mask == Mask.UNILM:
        return [_UNILM_SLOPE]
    return np.geomspace(_MAX_SLOPE, _MIN_SLOPE, head_count).tolist()


def compute_attention_bias(is_visible: Tensor, turn_distances: Tensor, dtype: torch.dtype) -> Tensor:
    """Combine the mask with a bias toward near turns: [batch, queries, keys] -> [batch, 1, queries, keys].

    It is yet to be multiplied by the slopes. BERT has no notion of turns, and without this bias needs hours to
    learn which turn is the latest.
    """
    return torch.where(is_visible, turn_distances.abs().log1p().neg_().to(dtype), -torch.inf)[:, None]


def compute_attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Scaled dot-product attention on tensors of shape [batch, heads, length, head width]."""
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        # Here torch's fused kernel takes two to six times as long as these products.
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.transpose(2, 3) + bias
        return scores.softmax(-1) @ values
    return functional.scaled_dot_product_attention(queries, keys, values, bias)


def compute_packed_attention(
    layout: AttentionLayout, head_count: int, queries: Tensor, keys: Tensor, values: Tensor
) -> Tensor:
    """Attend within each sequence: `queries` [queries, width], `keys` and `values` [keys, width]."""

    def split_into_blocks(packed: Tensor, indices: Tensor, length_dim: int) -> list[Tensor]:
        shapes = [(len(bias), bias.shape[length_dim]) for bias in layout.biases]
        blocks = packed.index_select(0, indices).split([count * length for count, length in shapes])
        return [
            block.view(*shape, head_count, -1).transpose(1, 2) for block, shape in zip(blocks, shapes, strict=True)
        ]

    blocks = zip(
        split_into_blocks(queries, layout.query_indices, 2),
        split_into_blocks(keys, layout.key_indices, 3),
        split_into_blocks(values, layout.key_indices, 3),
        layout.biases,
        strict=True,
    )
    outputs = [compute_attention(*block).transpose(1, 2).reshape(-1, queries.shape[1]) for block in blocks]
    return torch.cat(outputs).index_select(0, layout.unpadded_indices)
