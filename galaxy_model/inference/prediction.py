"""Runs the transformer on examples without gradients, for act probabilities, embeddings and losses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from galaxy_data.common.arrays import BoolArray
from galaxy_data.corpus_format.acts import ACTS
from galaxy_model.data.collation import (
    batch_by_length,
    collate_act_labels,
    collate_inputs,
    collate_targets,
    count_batch,
)
from galaxy_model.data.examples import Example
from galaxy_model.inference.metrics import ActScores, FloatArray
from galaxy_model.modeling.features import TOKEN
from galaxy_model.modeling.losses import (
    compute_binary_losses,
    compute_gate,
    compute_selection_loss,
    compute_token_losses,
)
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.allocator import trim_heap
from galaxy_model.runtime.devices import DeviceContext

_MAX_EXPONENT = 700  # math.exp overflows above about 709.


@dataclass
class BatchPredictions:
    embeddings: FloatArray
    """[examples, width]: the final state of each context's latest start token."""
    acts: ActScores
    gates: FloatArray
    is_selection_correct: BoolArray
    """[examples]: the true response scored above every other candidate."""
    loss_rs: float = 0.0
    loss_rg: float = 0.0
    loss_da: float = 0.0
    mean_token_probability: float = 0.0
    """The mean probability of the target tokens."""

    @property
    def perplexity(self) -> float:
        return math.exp(min(self.loss_rg, _MAX_EXPONENT))


@torch.inference_mode()
def predict_batch(
    transformer: GalaxyTransformer,
    examples: Sequence[Example],
    device_context: DeviceContext,
    on_progress: Callable[[int], object] | None = None,
) -> BatchPredictions:
    """All `examples` have the same number of candidates. They may have no response and no candidates.

    `on_progress` is called with the number of examples in each finished micro-batch.
    """
    was_training, counts = transformer.training, count_batch(examples)
    transformer.eval()
    result = BatchPredictions(
        np.zeros((counts.examples, transformer.config.width), np.float32),
        ActScores(np.zeros((counts.examples, len(ACTS)), np.float32), *collate_act_labels(examples)),
        np.zeros(counts.examples, np.float32),
        np.zeros(counts.examples, bool),
    )
    for indices in batch_by_length(examples, device_context.micro_batch_tokens):
        micro_batch = [examples[index] for index in indices]
        with device_context.autocast():
            output = transformer(collate_inputs(micro_batch, device_context))
            act_logits = transformer.act_head(output.contexts).float()
            selection_logits = transformer.selection_head(output.candidates).float().cpu()
            if counts.target_tokens:
                targets = collate_targets(micro_batch, device_context.device)
                token_losses = compute_token_losses(transformer, output, targets, act_logits.sigmoid())
                result.loss_rg += token_losses.sum().item() / counts.target_tokens
                result.mean_token_probability += token_losses.neg().exp().sum().item() / counts.target_tokens
        act_logits = act_logits.cpu()
        result.embeddings[indices] = output.contexts.float().cpu().numpy()
        result.acts.probabilities[indices] = act_logits.sigmoid().numpy()
        result.gates[indices] = compute_gate(act_logits).numpy()
        act_losses = compute_binary_losses(
            act_logits, torch.as_tensor(result.acts.labels[indices]).float()
        ).numpy()
        result.loss_da += float(act_losses[result.acts.label_mask[indices]].sum()) / max(
            counts.labeled_examples, 1
        )
        if len(selection_logits) > len(micro_batch):
            selection_logits = selection_logits.view(len(micro_batch), -1)
            is_highest = (selection_logits[:, 0] > selection_logits[:, 1:].amax(1)).numpy()
            # A duplicate of the true response is a tie, which rounding error in the logits must not break.
            is_tied = np.array([_has_duplicate_candidate(example) for example in micro_batch])
            result.is_selection_correct[indices] = is_highest & ~is_tied
            result.loss_rs += compute_selection_loss(selection_logits[:, :2]).item() / counts.examples
        if on_progress:
            on_progress(len(indices))
        trim_heap()
    transformer.train(was_training)
    return result


def _has_duplicate_candidate(example: Example) -> bool:
    response, *negatives = (candidate[:, TOKEN] for candidate in example.candidates)
    return any(np.array_equal(response, negative) for negative in negatives)
