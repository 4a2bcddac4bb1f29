"""A sampled softmax for training. Logits for a whole BERT vocabulary cost as much as the compact transformer."""

import math

import torch
from torch import Tensor

_FREQUENT_TOKEN_COUNT, _SAMPLED_TOKEN_COUNT = 1024, 512


def sample_vocabulary(token_ids: Tensor, log_frequencies: Tensor, target_ids: Tensor) -> tuple[Tensor, Tensor]:
    """Return an ascending subset of `token_ids`, and the log of the number of tokens that each stands for.

    The subset has the `target_ids`, the most frequent tokens, and a uniform sample of the rest. With the second
    result added to the logits, the sum of their exponentials is an unbiased estimate of that of all `token_ids`.
    """
    is_kept = torch.isin(token_ids, target_ids)
    is_kept[log_frequencies[token_ids].topk(min(_FREQUENT_TOKEN_COUNT, len(token_ids))).indices] = True
    rest, log_weights = (~is_kept).nonzero()[:, 0], log_frequencies.new_zeros(len(token_ids))
    if len(rest):
        sampled = rest[torch.randperm(len(rest), device=rest.device)[:_SAMPLED_TOKEN_COUNT]]
        is_kept[sampled], log_weights[sampled] = True, math.log(len(rest) / len(sampled))
    return token_ids[is_kept], log_weights[is_kept]
