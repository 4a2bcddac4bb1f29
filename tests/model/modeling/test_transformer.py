import pytest
import torch
from model_helpers import create_cpu_context

from galaxy_model.data.collation import collate_inputs
from galaxy_model.data.examples import drop_responses
from galaxy_model.modeling.features import TOKEN
from galaxy_model.modeling.sampled_softmax import sample_vocabulary
from galaxy_model.modeling.transformer import Dropout


def run_forward(transformer, examples, precision="fp32"):
    device_context = create_cpu_context(precision)
    with device_context.autocast():
        return transformer(collate_inputs(examples, device_context))


def test_bf16_outputs_are_close_to_fp32_outputs(transformer, batch):
    fp32_output, bf16_output = run_forward(transformer, batch), run_forward(transformer, batch, "bf16")
    for name in ("contexts", "responses", "candidates"):
        assert (getattr(bf16_output, name) - getattr(fp32_output, name)).abs().mean() < 0.05, name


def test_no_position_attends_to_later_response_tokens(transformer, batch):
    example = batch[0]
    before = run_forward(transformer, [example])
    example.response[2:, TOKEN] = 5
    for candidate in example.candidates:
        candidate[1:, TOKEN] = 5
    after = run_forward(transformer, [example])
    assert torch.equal(before.contexts, after.contexts)
    assert torch.equal(before.responses[:2], after.responses[:2])
    assert not torch.allclose(before.responses[2], after.responses[2])


def test_dropping_the_responses_leaves_the_act_inputs_unchanged(transformer, batch):
    contexts = run_forward(transformer, drop_responses(batch)).contexts
    torch.testing.assert_close(contexts, run_forward(transformer, batch).contexts, atol=1e-4, rtol=1e-4)


def test_the_sampled_softmax_estimates_the_full_normalizer():
    torch.manual_seed(0)
    logits, token_ids, target_ids = torch.randn(9000), torch.arange(0, 9000, 2), torch.tensor([8, 8998])
    samples = [sample_vocabulary(token_ids, torch.zeros(9000), target_ids) for _ in range(50)]
    assert all(
        len(ids) < 1600 and torch.isin(target_ids, ids).all() and (ids.diff() > 0).all() for ids, _ in samples
    )
    estimate = torch.stack([(logits[ids] + log_weights).exp().sum() for ids, log_weights in samples]).mean()
    assert estimate.item() == pytest.approx(logits[token_ids].exp().sum().item(), rel=0.02)


def test_dropout_zeroes_elements_at_its_rate_and_preserves_the_mean():
    torch.manual_seed(0)
    output = Dropout(0.25)(torch.ones(999, 101))
    assert (output == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert output.mean() == pytest.approx(1, abs=0.01)
