"""Weight initialization: from a parent run or a pre-trained BERT, with output biases from the data."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

import numpy as np
import torch

from galaxy_data.common.errors import GalaxyError
from galaxy_model.artifacts.hub import download_from_hub
from galaxy_model.artifacts.records import TOKENIZER_FILE, WEIGHTS_FILE
from galaxy_model.artifacts.runs import Run
from galaxy_model.artifacts.tensors import load_tensors
from galaxy_model.config import PRESETS
from galaxy_model.data.collation import collate_act_labels
from galaxy_model.data.examples import Example
from galaxy_model.data.tokenizer import DialogTokenizer
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.choices import Preset

_FREQUENCY_SAMPLE_SIZE = 2000
_BERT_NAMES = {
    r"^bert\.": "",
    r"gamma$": "weight",
    r"beta$": "bias",
    r"embeddings\.word_embeddings": "token_embedding",
    r"embeddings\.position_embeddings": "position_embedding",
    r"embeddings\.LayerNorm": "embedding_norm",
    r"encoder\.layer": "blocks",
    r"attention\.self\.": "",
    r"attention\.output\.dense": "attention_output",
    r"attention\.output\.LayerNorm": "attention_norm",
    r"intermediate\.dense": "mlp_up",
    r"output\.dense": "mlp_down",
    r"output\.LayerNorm": "mlp_norm",
    r"cls\.predictions\.transform\.dense": "lm_head.0",
    r"cls\.predictions\.transform\.LayerNorm": "lm_head.2",
}
_BERT_SEGMENT_EMBEDDING = "embeddings.token_type_embeddings.weight"

# Glob patterns of tensor names, after the `_BERT_NAMES` substitutions.
_BERT_IGNORED_TENSORS = (
    "embeddings.position_ids",
    "pooler.dense.*",
    "cls.seq_relationship.*",
    "cls.predictions.bias",
    "cls.predictions.decoder.*",
)
_METHOD_DEPENDENT_PARAMETERS = ("posterior_head.*", "act_condition.*", "pointer.*")
"""Only the VAE and a transformer with `copying` have these, so a run and its parent may differ in them."""
_BERT_OPTIONAL_PARAMETERS = (
    "role_embedding.weight",
    "turn_embedding.weight",
    "act_head.*",
    "selection_head.*",
    "lm_bias",
    "lm_head.*",  # Present only in a BERT that was saved with its masked-language-model head.
    *_METHOD_DEPENDENT_PARAMETERS,
)
_PARENT_IGNORED_TENSORS = ("act_threshold", *_METHOD_DEPENDENT_PARAMETERS)
_VOCABULARY_PARAMETERS = ("token_embedding.weight", "lm_bias")
"""These have one row per token, and the transformer may have more tokens than the source."""


class WeightInitializer:
    """Provides a run's architecture, tokenizer and initial weights: from `init`, else from the preset.

    `texts` are read only if a tokenizer must be trained.
    """

    def __init__(self, preset: Preset, init: Run | None, texts: Iterable[str]) -> None:
        self._init, self._bert_directory = init, None
        self.transformer_config = init.record.transformer if init else PRESETS[preset].transformer
        if init:
            self.tokenizer = init.tokenizer
        elif repository_id := PRESETS[preset].pretrained_model:
            self._bert_directory = download_from_hub(
                repository_id, [WEIGHTS_FILE, TOKENIZER_FILE], "Without a network, use --preset tiny"
            )
            self.tokenizer = DialogTokenizer.read(self._bert_directory / TOKENIZER_FILE)
        else:
            self.tokenizer = DialogTokenizer.train_on_texts(texts)

    @torch.no_grad()
    def initialize(
        self,
        transformer: GalaxyTransformer,
        tokenizer: DialogTokenizer,
        sample_examples: Callable[[int], list[Example]],
        reset_token_bias: bool = False,
    ) -> None:
        """Copy the initial weights, and set the output biases to the frequencies in `sample_examples`.

        `tokenizer` is `self.tokenizer` with any further special tokens. A parent run's biases are kept, except for
        the token bias if `reset_token_bias` is set.
        """
        if self._init:
            _copy_parameters(
                transformer,
                self._init.load_weights(),
                self._init.directory / WEIGHTS_FILE,
                ignored_patterns=_PARENT_IGNORED_TENSORS,
                optional_patterns=_METHOD_DEPENDENT_PARAMETERS,
            )
        elif self._bert_directory:
            load_bert_weights(transformer, self._bert_directory)
        _initialize_special_tokens(transformer, tokenizer, len(self.tokenizer))
        if self._init and not reset_token_bias:
            return
        # Gradient descent would need thousands of steps to learn these frequencies.
        examples = sample_examples(_FREQUENCY_SAMPLE_SIZE)
        target_ids = np.concatenate([example.target_ids for example in examples])
        counts = np.bincount(target_ids, minlength=len(transformer.lm_bias))
        transformer.lm_bias.copy_(torch.as_tensor((counts + 0.1) / counts.sum()).log())
        labels, label_mask = (torch.as_tensor(array).float() for array in collate_act_labels(examples))
        if label_mask.any() and not self._init:
            transformer.act_head.bias.copy_(
                (((labels * label_mask).sum(0) + 0.1) / (label_mask.sum(0) + 5)).logit()
            )


@torch.no_grad()
def load_bert_weights(transformer: GalaxyTransformer, directory: Path) -> None:
    """Initialize `transformer` from the BERT in `directory`. An unknown or missing tensor raises `GalaxyError`."""
    path, weights = directory / WEIGHTS_FILE, {}
    for name, tensor in load_tensors(path).items():
        for pattern, replacement in _BERT_NAMES.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = tensor
    if (segment_embedding := weights.pop(_BERT_SEGMENT_EMBEDDING, None)) is None:
        raise GalaxyError(f"{path} does not match the model: missing tensors: {_BERT_SEGMENT_EMBEDDING}")
    _copy_parameters(
        transformer,
        weights,
        path,
        ignored_patterns=_BERT_IGNORED_TENSORS,
        optional_patterns=_BERT_OPTIONAL_PARAMETERS,
    )
    # BERT adds the embedding of segment 0 to every token of a single-segment input.
    transformer.role_embedding.weight += segment_embedding[0]


def _copy_parameters(
    transformer: GalaxyTransformer,
    weights: Mapping[str, torch.Tensor],
    path: Path,
    *,
    ignored_patterns: Collection[str],
    optional_patterns: Collection[str],
) -> None:
    """Copy `weights`, which were read from `path`, into the parameters of the same names.

    A tensor without a parameter must match one of `ignored_patterns`. A parameter without a tensor must match one
    of `optional_patterns`, and `weights` must then have no other parameter that matches that pattern.
    """
    parameters = dict(transformer.named_parameters())
    shared_names = sorted(parameters.keys() & weights.keys())
    absent_patterns = [pattern for pattern in optional_patterns if not fnmatch.filter(shared_names, pattern)]
    mismatches = {
        "unknown tensors": _exclude_names(weights.keys() - parameters.keys(), ignored_patterns),
        "missing tensors": _exclude_names(parameters.keys() - weights.keys(), absent_patterns),
        "tensors of the wrong shape": [
            f"{name} (expected {list(parameters[name].shape)}, got {list(weights[name].shape)})"
            for name in shared_names
            if _get_destination(name, parameters[name], weights[name]).shape != weights[name].shape
        ],
    }
    if descriptions := [f"{category}: {', '.join(names)}" for category, names in mismatches.items() if names]:
        raise GalaxyError(f"{path} does not match the model: {'; '.join(descriptions)}")
    for name in shared_names:
        _get_destination(name, parameters[name], weights[name]).copy_(weights[name])


def _exclude_names(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    """Return the sorted `names` that match none of the glob `patterns`."""
    return sorted(name for name in names if not any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns))


def _get_destination(name: str, parameter: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """Return the view of `parameter` that `tensor` initializes."""
    return parameter[: len(tensor)] if name in _VOCABULARY_PARAMETERS else parameter


def _initialize_special_tokens(
    transformer: GalaxyTransformer, tokenizer: DialogTokenizer, first_new_id: int
) -> None:
    """Start each new special token from the words in its name, so that it resembles the known ones of its kind.

    To the mean embedding of those words is added what the parent run learned on top of it for the tokens with the
    same first word, such as `slot`.
    """
    embeddings, new_tokens = transformer.token_embedding.weight, []
    learned_offsets: defaultdict[str, list[torch.Tensor]] = defaultdict(list)
    for token, token_id in tokenizer.special_tokens.items():
        words = token[1:-1].split("_")
        word_mean = embeddings[tokenizer.encode([" ".join(words)])[0]].mean(0)
        if token_id < first_new_id:
            learned_offsets[words[0]].append(embeddings[token_id] - word_mean)
        else:
            new_tokens.append((token_id, words[0], word_mean))
    for token_id, kind, word_mean in new_tokens:
        embeddings[token_id] += word_mean
        if offsets := learned_offsets[kind]:
            embeddings[token_id] += torch.stack(offsets).mean(0)
