"""Initial weights from a BERT or a parent run. Every BERT here is synthetic, with random weights."""

import json
import shutil
import string
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import REPOSITORY
from model_helpers import SHORT_RUN_OPTIONS, create_cpu_context
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import BertConfig, BertForPreTraining, BertModel

import galaxy_data
import galaxy_model
from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog
from galaxy_model.artifacts.records import RunRecord
from galaxy_model.artifacts.runs import Run
from galaxy_model.artifacts.tensors import to_stored_names
from galaxy_model.config import PRESETS, TransformerConfig
from galaxy_model.data.collation import collate_inputs
from galaxy_model.data.examples import Example, make_segment_features
from galaxy_model.modeling.features import CONTEXT_SEGMENT, INTERLOCUTOR_ROLE
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.training.initialization import WeightInitializer, load_bert_weights

CHARACTERS = string.ascii_lowercase + string.digits + string.punctuation
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *CHARACTERS, *(f"##{character}" for character in CHARACTERS)]
SMALL_CONFIG = TransformerConfig(layers=2, width=16, heads=4)
COMPACT_CONFIG = TransformerConfig(layers=6, width=384, heads=12)
PARENT_RUN = REPOSITORY / "tests/version_1/pre_trained"


def create_bert(model_class, config, noise_std):
    """The noise makes every tensor distinct; BERT initializes all biases and all layer norms identically."""
    torch.manual_seed(0)
    bert_config = BertConfig(
        vocab_size=len(TOKENS),
        hidden_size=config.width,
        num_hidden_layers=config.layers,
        num_attention_heads=config.heads,
        intermediate_size=4 * config.width,
    )
    bert = model_class(bert_config).eval().requires_grad_(False)
    for parameter in bert.parameters():
        parameter += noise_std * torch.randn_like(parameter)
    return bert


def save_with_minilm_names(directory, config=SMALL_CONFIG, noise_std=0.2):
    """No prefix and no heads but the pooler, with a `position_ids` buffer."""
    bert = create_bert(BertModel, config, noise_std)
    tensors = bert.state_dict() | {"embeddings.position_ids": torch.arange(512)[None]}
    save_file(tensors, directory / "model.safetensors")
    return bert


def save_with_bert_base_names(directory):
    """The `bert.` prefix, `gamma` and `beta` in layer norms, and the pre-training heads without tied tensors."""
    bert = create_bert(BertForPreTraining, SMALL_CONFIG, 0.2)
    tensors = {
        name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"): tensor
        for name, tensor in bert.state_dict().items()
        if not name.startswith("cls.predictions.decoder.")
    }
    save_file(tensors, directory / "model.safetensors")
    return bert


def edit_weights(directory, changes):
    """Replace the tensors named in `changes`, and delete those whose value is None."""
    tensors = load_file(directory / "model.safetensors") | changes
    content = {name: tensor.clone() for name, tensor in tensors.items() if tensor is not None}
    save_file(content, directory / "model.safetensors")


@pytest.mark.parametrize("save_bert", [save_with_minilm_names, save_with_bert_base_names])
@torch.no_grad()
def test_the_encoder_output_matches_the_reference_bert(tmp_path, save_bert):
    reference = save_bert(tmp_path).base_model
    transformer = GalaxyTransformer(SMALL_CONFIG, len(TOKENS) + 3).eval()
    # BERT has no role or turn embeddings, so their random initial values are removed.
    transformer.role_embedding.weight.zero_()
    transformer.turn_embedding.weight.zero_()
    load_bert_weights(transformer, tmp_path)
    rng = np.random.default_rng(0)
    sequences = [rng.integers(len(TOKENS), size=length) for length in (1, 7, 40, 512)]
    examples = [
        Example(make_segment_features(token_ids, INTERLOCUTOR_ROLE, 0, CONTEXT_SEGMENT, 0))
        for token_ids in sequences
    ]
    hidden_states = transformer(collate_inputs(examples, create_cpu_context())).contexts
    expected = [reference(torch.as_tensor(token_ids)[None]).last_hidden_state[0, 0] for token_ids in sequences]
    torch.testing.assert_close(hidden_states, torch.stack(expected), atol=1e-5, rtol=1e-5)


@torch.no_grad()
def test_the_lm_head_matches_the_masked_language_model_head(tmp_path):
    reference, transformer = save_with_bert_base_names(tmp_path), GalaxyTransformer(SMALL_CONFIG, len(TOKENS))
    load_bert_weights(transformer, tmp_path)
    hidden_states = torch.randn(5, SMALL_CONFIG.width)
    torch.testing.assert_close(
        transformer.lm_head(hidden_states), reference.cls.predictions.transform(hidden_states)
    )


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("bert.encoder.layer.2.output.dense.bias", torch.zeros(16), "unknown tensors: blocks.2.mlp_down.bias$"),
        ("bert.encoder.layer.1.output.dense.bias", None, "missing tensors: blocks.1.mlp_down.bias$"),
        ("bert.embeddings.token_type_embeddings.weight", None, "missing tensors: embeddings.token_type_"),
        ("cls.predictions.transform.dense.bias", None, "missing tensors: lm_head.0.bias$"),
        ("bert.embeddings.LayerNorm.beta", torch.zeros(8), r"embedding_norm.bias \(expected \[16\], got \[8\]\)$"),
        (
            "bert.embeddings.word_embeddings.weight",
            torch.zeros(999, 16),
            r"token_embedding.weight .* got \[999, 16\]",
        ),
    ],
)
def test_a_mismatched_bert_tensor_is_an_error(tmp_path, name, tensor, message):
    save_with_bert_base_names(tmp_path)
    edit_weights(tmp_path, {name: tensor})
    with pytest.raises(GalaxyError, match=message):
        load_bert_weights(GalaxyTransformer(SMALL_CONFIG, len(TOKENS)), tmp_path)


def initialize_from_run(directory, **transformer_options):
    run = Run.open(directory)
    transformer = GalaxyTransformer(run.record.transformer, len(run.tokenizer) + 3, **transformer_options)
    WeightInitializer("tiny", run, []).initialize(transformer, run.tokenizer, sample_examples=None)
    return transformer


@pytest.mark.parametrize(
    ("parent_name", "transformer_options", "skipped_prefixes"),
    [
        ("pre_trained", {}, ()),
        ("pre_trained", {"has_latent_acts": True, "has_pointer": True}, ()),
        ("with_pointer", {"has_pointer": True}, ("pointer.written",)),
        ("with_pointer", {}, ("pointer.",)),
    ],
)
def test_every_shared_parameter_is_copied_from_the_parent_run(parent_name, transformer_options, skipped_prefixes):
    directory = PARENT_RUN.with_name(parent_name)
    state = to_stored_names(initialize_from_run(directory, **transformer_options).state_dict())
    for name, tensor in load_file(directory / "model.safetensors").items():
        if not name.startswith(("act_threshold", *skipped_prefixes)):
            assert torch.equal(state[name][: len(tensor)], tensor), name


def test_a_renamed_tensor_in_the_parent_run_is_an_error(tmp_path):
    directory = shutil.copytree(PARENT_RUN, tmp_path / "parent")
    edit_weights(directory, {"act_head.bias": None, "classifier.bias": torch.zeros(20)})
    with pytest.raises(GalaxyError, match=r"unknown tensors: classifier\.bias; missing tensors: act_head\.bias$"):
        initialize_from_run(directory)


@pytest.fixture
def cached_minilm(tmp_path, monkeypatch):
    """A synthetic BERT with the shape and the repository name of MiniLM, in an offline Hub cache."""
    repository, revision = tmp_path / "hub/models--sentence-transformers--all-MiniLM-L6-v2", "0" * 40
    snapshot = repository / "snapshots" / revision
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(TOKENS)}))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.save(str(snapshot / "tokenizer.json"))
    # `huggingface_hub` reads its environment variables once, on import.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return save_with_minilm_names(snapshot, COMPACT_CONFIG, noise_std=0.02)


def test_the_default_preset_trains_from_minilm(cached_minilm, tmp_path):
    learning_rate, directory = 1e-5, tmp_path / "run"
    corpus = PARENT_RUN.with_name("corpus")
    galaxy_data.train(directory, unida=corpus, steps=1, batch_size=2, learning_rate=learning_rate, quiet=True)
    config = json.loads((directory / "config.json").read_bytes())
    assert (config["settings"]["preset"], config["shape"]) == ("compact", COMPACT_CONFIG.model_dump())
    assert list(json.loads((directory / "tokenizer.json").read_bytes())["model"]["vocab"]) == TOKENS
    weights = load_file(directory / "model.safetensors")
    for name, bert_name in {
        "tokens.weight": "embeddings.word_embeddings.weight",
        "layers.0.query.weight": "encoder.layer.0.attention.self.query.weight",
        "layers.5.down_norm.bias": "encoder.layer.5.output.LayerNorm.bias",
    }.items():
        # One Adam step changes a parameter by at most the learning rate.
        assert 0 < (weights[name] - cached_minilm.get_parameter(bert_name)).abs().max() < learning_rate
    assert galaxy_model.load(directory, "cpu").encode([["Hello."]]).shape == (1, 384)


@pytest.mark.parametrize("task", [None, "camrest"])
def test_a_run_inherits_the_architecture_of_its_parent(samples, tiny_run, tmp_path, monkeypatch, task):
    monkeypatch.setitem(PRESETS, "tiny", replace(PRESETS["tiny"], transformer=SMALL_CONFIG))
    inputs = {"task": task, "raw": load_catalog()[task].sample_directory} if task else samples
    galaxy_data.train(tmp_path, init=tiny_run, **inputs, **SHORT_RUN_OPTIONS | {"steps": 1})
    assert RunRecord.read(tmp_path).transformer == TransformerConfig(layers=3, width=192, heads=4)
