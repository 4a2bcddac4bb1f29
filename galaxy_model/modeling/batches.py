"""The tensors that the transformer and the losses take. `galaxy_model.data.collation` builds them."""

from dataclasses import dataclass

from torch import Tensor

from galaxy_model.modeling.attention import AttentionLayout


@dataclass(frozen=True)
class PackedInput:
    """Examples packed end to end, without padding. The last block computes only the output tokens."""

    features: Tensor  # [tokens, FEATURE_COUNT]
    layout: AttentionLayout
    output_layout: AttentionLayout  # with the output tokens as the only queries
    output_indices: Tensor  # [output tokens], into the tokens: those whose final state a head reads
    context_outputs: Tensor  # [examples], into the output tokens: the latest start token of each context
    response_outputs: Tensor  # [response tokens], into the output tokens
    candidate_outputs: Tensor  # [candidates], into the output tokens: each candidate's first token
    context_indices: Tensor  # [context tokens], into the tokens: those that the pointer can copy
    response_indices: Tensor  # [response tokens], into the tokens
    sequence_ids: Tensor  # [tokens]


@dataclass(frozen=True)
class Targets:
    target_ids: Tensor  # [response tokens]: the token that follows each input token
    example_ids: Tensor  # [response tokens]
    is_state_token: Tensor  # [response tokens]: the target is part of a dialog state
    act_labels: Tensor  # [examples, acts]
    act_mask: Tensor  # [examples, acts]: 1 where the example's source can express the act


@dataclass(frozen=True)
class BatchCounts:
    """The size of the whole batch, by which each micro-batch's loss sums are divided."""

    examples: int
    target_tokens: int
    labeled_examples: int
    selection_examples: int
