import math

import pytest
import reference_model
import torch
from model_helpers import create_cpu_context

from galaxy_model.config import METHODS, TrainConfig
from galaxy_model.data.collation import collate_inputs, collate_targets, count_batch
from galaxy_model.data.examples import drop_responses
from galaxy_model.modeling.losses import LOSS_TERMS, GalaxyLoss, compute_gate, compute_symmetric_kl
from galaxy_model.modeling.transformer import Dropout
from galaxy_model.training.optimization import TrainingStep


def compute_loss_terms(transformer, method, examples):
    loss_module, device_context = GalaxyLoss(transformer, METHODS[method], 3), create_cpu_context()
    context_inputs = None
    if loss_module.needs_context_pass:
        context_inputs = collate_inputs(drop_responses(examples), device_context)
    targets = collate_targets(examples, device_context.device)
    losses = loss_module(collate_inputs(examples, device_context), context_inputs, targets, count_batch(examples))
    return dict(zip(LOSS_TERMS, losses, strict=True))


def capture_act_logits(transformer):
    """Return a list that receives the act head's output of each forward pass."""
    outputs = []
    transformer.act_head.register_forward_hook(lambda module, inputs, output: outputs.append(output))
    return outputs


@pytest.mark.parametrize(("micro_batch_tokens", "selection_stride"), [(150, 1), (10_000, 1), (150, 4)])
def test_losses_and_gradients_match_the_reference(transformer, batch, micro_batch_tokens, selection_stride):
    separated = reference_model.separate_examples(batch)
    expected = reference_model.compute_losses(transformer, separated, separated[::selection_stride])
    expected_total = expected[0] / selection_stride + sum(expected[1:])
    expected_gradients = torch.autograd.grad(expected_total, list(transformer.parameters()), allow_unused=True)
    settings = TrainConfig(selection_share=1 / selection_stride, state_weight=3)
    training_step = TrainingStep(transformer, settings, create_cpu_context(micro_batch_tokens=micro_batch_tokens))
    losses = training_step.accumulate_gradients(batch, progress=0.5)
    assert losses[:4] == pytest.approx([*(loss.item() for loss in expected), 0], rel=1e-4, abs=1e-6)
    for parameter, expected_gradient in zip(transformer.parameters(), expected_gradients, strict=True):
        torch.testing.assert_close(parameter.grad, expected_gradient, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [([1], 1), ([1 / 2] * 2, 0.890967), ([1 / 4] * 4, 0.428210), ([1 / 20] * 20, 0)],
)
def test_the_gate_decreases_with_entropy_and_has_no_gradient(probabilities, expected):
    logits = torch.tensor(probabilities + [1e-30] * (20 - len(probabilities))).log().requires_grad_()
    assert compute_gate(logits).item() == pytest.approx(expected, abs=1e-5)
    assert not compute_gate(logits).requires_grad


def test_symmetric_kl_is_the_mean_of_both_divergences():
    expected = (0.5 * math.log(0.5 / 0.9) + 0.5 * math.log(5) + 0.9 * math.log(1.8) + 0.1 * math.log(0.2)) / 2
    divergence = compute_symmetric_kl(torch.tensor([0.5, 0.5]).log(), torch.tensor([0.9, 0.1]).log())
    assert divergence.item() == pytest.approx(expected)


@pytest.mark.parametrize("method", ["full", "no-gate"])
def test_the_gate_weights_only_unlabeled_examples(transformer, batch, method):
    transformer.dropout = Dropout(0.3)
    act_logits = capture_act_logits(transformer)
    terms = compute_loss_terms(transformer, method, batch)
    gates, divergences = compute_gate(act_logits[0]), compute_symmetric_kl(*act_logits)
    # Precondition: otherwise any weighting would give the same loss.
    assert 0 < gates[::2].mean() < 1 and divergences.min() > 0
    weights = torch.ones(len(batch))
    if method == "full":
        weights[::2] = gates[::2]
    assert terms["loss_kl"].item() == pytest.approx((weights * divergences).mean().item())
    assert terms["gate"].item() == pytest.approx(gates[::2].mean().item())


def test_the_single_pass_kl_gradient_averages_to_the_two_pass_gradient(transformer, batch):
    seeds = iter([1, 2, 2, 1, 1, 2])

    class SeededDropout(Dropout):
        def forward(self, hidden):
            torch.manual_seed(next(seeds))
            return super().forward(hidden)

    def compute_gradient(loss):
        return torch.autograd.grad(loss, transformer.blocks[0].mlp_up.weight)[0]

    transformer.dropout = SeededDropout(0.3)
    # Its context comes first in both passes, so a seed gives it the same mask in either.
    examples = reference_model.separate_examples(batch)[5:6]
    gradients = [
        compute_gradient(compute_loss_terms(transformer, "no-gate", examples)["loss_kl"]) for _ in range(2)
    ]
    inputs = collate_inputs(examples, create_cpu_context())
    act_logits = [transformer.act_head(transformer(inputs).contexts) for _ in range(2)]
    expected = compute_gradient(compute_symmetric_kl(*act_logits).sum())
    assert expected.abs().max() > 0.01  # Precondition: the gradient is far above the tolerance.
    torch.testing.assert_close(sum(gradients) / 2, expected, atol=1e-4, rtol=1e-3)


def test_unlabeled_examples_and_uncovered_acts_get_no_act_gradient(transformer, batch):
    act_logits = capture_act_logits(transformer)
    (gradient,) = torch.autograd.grad(sum(compute_loss_terms(transformer, "multi", batch).values()), act_logits)
    expected = [[bool(example.coverage_bitmask >> act & 1) for act in range(20)] for example in batch]
    assert (gradient != 0).tolist() == expected
