"""A GPU gives the results of a CPU. These tests are skipped without one."""

import pytest
import torch
from model_helpers import create_cpu_context, fine_tune, read_metrics
from reference_model import separate_examples

import galaxy_data
from galaxy_model.config import RuntimeConfig, TrainConfig
from galaxy_model.inference.generation import BeamSearchConfig, Decoder
from galaxy_model.runtime.devices import DeviceContext
from galaxy_model.training.optimization import TrainingStep

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA device")


def create_cuda_context():
    return DeviceContext.create(RuntimeConfig(device="cuda", precision="fp32"))


def test_losses_and_gradients_equal_those_of_a_cpu(transformer, batch):
    results = []
    for device_context in (create_cpu_context(), create_cuda_context()):
        transformer.zero_grad()
        losses = TrainingStep(transformer, TrainConfig(), device_context).accumulate_gradients(batch, 0.5)
        results.append((torch.tensor(losses), transformer.token_embedding.weight.grad.cpu()))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("beam_count", [1, 3])
def test_responses_equal_those_of_a_cpu(transformer, example_builder, batch, beam_count):
    contexts, config = [example.context for example in separate_examples(batch)], BeamSearchConfig(8, beam_count)
    cpu_responses, cuda_responses = (
        Decoder(transformer.eval().to(context.device), example_builder, config, context).generate(contexts)
        for context in (create_cpu_context(), create_cuda_context())
    )
    assert cuda_responses == cpu_responses


def test_fine_tuning_and_scoring_run_in_the_default_precision(tmp_path):
    run_directory = fine_tune(tmp_path, "multiwoz", steps=30, device="cuda")
    first, *_, last = read_metrics(run_directory)
    assert last["loss_rg"] < first["loss_rg"] / 2
    assert galaxy_data.evaluate(run_directory, device="cuda", quiet=True)["dialogs"] == 1
