"""A pointer that copies tokens from the context. A small model needs many epochs to learn copying without one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_KEY_WIDTH = 64
_MIN_PROBABILITY = 1e-12


class CopySources(NamedTuple):
    """The tokens that the pointer can copy. A packed batch is a single row."""

    keys: Tensor  # [rows, sources, key width]
    token_ids: Tensor  # [rows, sources]
    bias: Tensor  # [rows, queries, sources]: -inf where the query cannot see the source
    is_continuation: Tensor  # [rows, queries, sources]: the source follows an occurrence of the query's token


class TokenLogits(NamedTuple):
    """Next-token logits over a subset of the vocabulary."""

    logits: Tensor  # [..., columns]
    token_ids: Tensor  # [columns], ascending

    def find_columns(self, token_ids: Tensor) -> Tensor:
        """Return the column of each token id. Ids outside the subset map to the last column."""
        columns = torch.searchsorted(self.token_ids, token_ids)
        return torch.where(self.token_ids[columns] == token_ids, columns, len(self.token_ids) - 1)


class Pointer(nn.Module):
    generatable_mask: Tensor
    """[vocab size]: the tokens of the training targets. All others can only be copied, which saves most logits."""

    def __init__(self, width: int, vocab_size: int) -> None:
        super().__init__()
        self.key, self.query = nn.Linear(width, _KEY_WIDTH), nn.Linear(width, _KEY_WIDTH)
        # A bonus for the context token that follows an occurrence of the input token.
        self.continuation_bonus = nn.Linear(width, 1)
        self.register_buffer("generatable_mask", torch.ones(vocab_size, dtype=torch.bool))

    def forward(self, generated: TokenLogits, hidden: Tensor, sources: CopySources) -> TokenLogits:
        """Take one softmax over the `generated` logits and the source positions, and sum it by token id.

        `hidden` is [rows, queries, width].
        """
        scores = (self.query(hidden) @ sources.keys.transpose(1, 2)).float() * _KEY_WIDTH**-0.5
        scores = scores + self.continuation_bonus(hidden).float() * sources.is_continuation + sources.bias
        probabilities = torch.cat([generated.logits, scores], 2).softmax(-1)
        sentinel_id = generated.token_ids.new_tensor([len(self.generatable_mask)])
        token_ids = torch.cat([generated.token_ids, sources.token_ids.flatten(), sentinel_id]).unique()
        generated_columns = torch.searchsorted(token_ids, generated.token_ids).expand(len(hidden), -1)
        columns = torch.cat([generated_columns, torch.searchsorted(token_ids, sources.token_ids.contiguous())], 1)
        columns = columns[:, None].expand_as(probabilities)
        token_probabilities = probabilities.new_zeros(*hidden.shape[:2], len(token_ids)).scatter_add(
            2, columns, probabilities
        )
        return TokenLogits((token_probabilities + _MIN_PROBABILITY).log(), token_ids)
