import json
import shutil

import numpy as np
import pytest
import torch
from helpers import write_files
from model_helpers import TOKENIZER, create_example_builder, fine_tune

from galaxy_data.config.catalog import load_catalog
from galaxy_model.config import TransformerConfig
from galaxy_model.modeling.transformer import GalaxyTransformer


@pytest.fixture(params=["turn", "unilm"])
def example_builder(request):
    return create_example_builder(request.param)


@pytest.fixture(params=[False, True], ids=["without_pointer", "with_pointer"])
def transformer(request, example_builder):
    """A small transformer with random weights, large enough that each of them affects the output."""
    torch.manual_seed(0)
    config = TransformerConfig(layers=2, width=32, heads=4)
    transformer = GalaxyTransformer(
        config, len(TOKENIZER), has_pointer=request.param, mask=example_builder.context_config.mask
    )
    if transformer.pointer:
        transformer.pointer.generatable_mask[10:30] = False
    for parameter in transformer.parameters():
        parameter.data += torch.randn_like(parameter) * 0.25
    return transformer


@pytest.fixture
def batch(example_builder):
    """Twenty examples of four dialogs. Those at odd indices are labeled, by a source that has seven acts."""
    rng = np.random.default_rng(0)

    def sample_utterance():
        return rng.integers(3, len(TOKENIZER), rng.integers(2, 26))

    examples = []
    for first_index, response_count in ((1, 11), (2, 4), (8, 1), (0, 4)):
        utterances = [sample_utterance() for _ in range(first_index + 2 * response_count - 1)]
        candidates = [[response, sample_utterance()] for response in utterances[first_index::2]]
        examples += example_builder.build_examples(utterances, first_index, candidates)
    for index, example in enumerate(examples):
        if index % 2:
            example.act_bitmask, example.coverage_bitmask = int(rng.integers(256)), 0b1111_0111
        example.state_token_count = index % 3
    return examples


@pytest.fixture(scope="session")
def overfitted_run(tmp_path_factory):
    """A MultiWOZ run whose validation and test dialogs are duplicates of its training dialogs."""
    release = shutil.copytree(load_catalog()["multiwoz"].sample_directory, tmp_path_factory.mktemp("task") / "raw")
    records = json.loads((release / "data.json").read_bytes())
    records |= {"MADE0002.json": records["MADE0001.json"], "MADE0003.json": records["MADE0000.json"]}
    write_files(release, {"data.json": records})
    return fine_tune(release.parent / "run", "multiwoz", raw=release, steps=150, settings={"dropout": 0})


@pytest.fixture
def disable_bf16(monkeypatch):
    """Use fp32 on a CPU with native bf16 too, for comparisons with the reference implementation."""
    monkeypatch.setattr("galaxy_model.runtime.devices._has_native_bf16", lambda device_type: False)
