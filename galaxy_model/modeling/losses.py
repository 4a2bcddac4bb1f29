"""The four losses and the gate. Each term is a sum, so that micro-batches add up to the whole batch."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from galaxy_data.corpus_format.acts import ACTS
from galaxy_model.config import MethodSpec
from galaxy_model.modeling.batches import BatchCounts, PackedInput, Targets
from galaxy_model.modeling.transformer import GalaxyTransformer, TransformerOutput

LOSS_TERMS = ("loss_rs", "loss_rg", "loss_da", "loss_kl", "gate")
_MAX_ENTROPY = math.log(len(ACTS))


def compute_gate(act_logits: Tensor) -> Tensor:
    """[examples, acts] -> [examples]: 1 for a low-entropy act distribution, falling to 0 at an entropy of 2.2."""
    entropy = torch.special.entr(act_logits.detach().softmax(-1)).sum(-1)
    return ((_MAX_ENTROPY - (entropy + entropy.log())) / _MAX_ENTROPY).clamp(0, 1)


def compute_symmetric_kl(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """The mean of both KL divergences between the two softmax distributions of each row."""
    first, second = first_logits.log_softmax(-1), second_logits.log_softmax(-1)
    return ((first.exp() - second.exp()) * (first - second)).sum(-1) / 2


def compute_binary_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """Element-wise binary cross-entropy, in fp32."""
    return binary_cross_entropy_with_logits(logits.float(), labels, reduction="none")


def compute_selection_loss(logits: Tensor) -> Tensor:
    """The sum of L_RS over `logits` [examples, 2]: those of the true response and of a negative sample."""
    return compute_binary_losses(logits, logits.new_tensor([1, 0], dtype=torch.float32).expand_as(logits)).sum()


def compute_token_losses(
    transformer: GalaxyTransformer, output: TransformerOutput, targets: Targets, acts: Tensor
) -> Tensor:
    """The negative log-likelihood of each target token: [response tokens]."""
    next_tokens = transformer.compute_token_logits(
        output.responses[None],
        acts[targets.example_ids][None],
        output.copy_sources,
        targets.target_ids,
    )
    return cross_entropy(next_tokens.logits[0], next_tokens.find_columns(targets.target_ids), reduction="none")


class GalaxyLoss(nn.Module):
    def __init__(self, transformer: GalaxyTransformer, method: MethodSpec, state_weight: float) -> None:
        super().__init__()
        self.transformer, self._method, self._state_weight = transformer, method, state_weight
        # Without dropout the two passes differ only by rounding error, which Adam would amplify into updates.
        self.needs_context_pass = method.has_consistency_loss and transformer.dropout.rate > 0

    def forward(
        self, inputs: PackedInput, context_inputs: PackedInput | None, targets: Targets, counts: BatchCounts
    ) -> Tensor:
        """Return this micro-batch's contribution to each of `LOSS_TERMS`.

        `context_inputs` holds the contexts alone, for L_KL's second pass. It is given if `needs_context_pass`.
        """
        transformer = self.transformer
        output = transformer(inputs)
        act_logits = transformer.act_head(output.contexts).float()
        acts, act_mask = targets.act_labels, targets.act_mask
        is_unlabeled = act_mask.sum(-1) == 0
        gates = compute_gate(act_logits)
        act_loss = kl_loss = act_logits.new_zeros(())

        if self._method.has_act_loss:
            act_loss = (compute_binary_losses(act_logits, acts) * act_mask).sum()
        if context_inputs is not None:
            weights = torch.where(is_unlabeled, gates, 1.0) if self._method.is_gated else 1.0
            with torch.no_grad():
                second_logits = transformer.act_head(transformer(context_inputs).contexts).float()
            kl_loss = (weights * compute_symmetric_kl(act_logits, second_logits)).sum() / counts.examples
            # The passes are identically distributed, so twice the first one's gradient estimates that of both.
            kl_loss = 2 * kl_loss - kl_loss.detach()
        if transformer.posterior_head is not None:
            posterior_logits = transformer.posterior_head(output.candidates[::2]).float()
            posterior = posterior_logits.sigmoid()
            act_loss = act_loss + (compute_binary_losses(posterior_logits, acts) * act_mask).sum()
            divergences = compute_binary_losses(act_logits, posterior) - compute_binary_losses(
                posterior_logits, posterior
            )
            # This term and L_RG form the evidence lower bound, so both are normalized by the token count.
            kl_loss = (divergences * (1 - act_mask)).sum() / counts.target_tokens
            sampled_acts = posterior + (posterior.bernoulli() - posterior).detach()  # Straight-through estimator.
            acts = torch.where(act_mask > 0, acts, sampled_acts)

        selection_logits = transformer.selection_head(output.candidates).view(-1, 2)
        token_losses = compute_token_losses(transformer, output, targets, acts)
        token_weights = torch.where(targets.is_state_token, self._state_weight, 1.0)
        return torch.stack(
            [
                compute_selection_loss(selection_logits) / max(counts.selection_examples, 1),
                (token_losses * token_weights).sum() / counts.target_tokens,
                act_loss / max(counts.labeled_examples, 1),
                kl_loss,
                (gates * is_unlabeled).sum() / max(counts.examples - counts.labeled_examples, 1),
            ]
        )
