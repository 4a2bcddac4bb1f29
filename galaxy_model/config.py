"""Training configuration: presets, the paper's methods, and the schema of `train --config`."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from galaxy_data.common.base_config import BaseConfig, Proportion
from galaxy_model.runtime.choices import Benchmark, Device, Mask, Method, Precision, Preset

MAX_TURNS = 64
MAX_POSITIONS = 512
MAX_TARGET_TOKENS = 100
DEFAULT_MINUTES = 60.0


class TransformerConfig(BaseConfig):
    layers: int = Field(gt=0)
    width: int = Field(gt=0)
    heads: int = Field(gt=0)


@dataclass(frozen=True)
class PresetSpec:
    transformer: TransformerConfig
    learning_rate: float
    pretrained_model: str | None = None
    """The Hub id of the BERT that provides the initial weights and the tokenizer."""


PRESETS = {
    Preset.TINY: PresetSpec(TransformerConfig(layers=3, width=192, heads=4), 1e-3),
    Preset.COMPACT: PresetSpec(
        TransformerConfig(layers=6, width=384, heads=12), 4e-4, "sentence-transformers/all-MiniLM-L6-v2"
    ),
    Preset.BASE: PresetSpec(
        TransformerConfig(layers=12, width=768, heads=12), 5e-5, "google-bert/bert-base-uncased"
    ),
}


@dataclass(frozen=True)
class MethodSpec:
    """The loss terms that a semi-supervised method adds to L_RS and L_RG."""

    has_act_loss: bool = True
    """L_DA."""
    has_consistency_loss: bool = False
    """L_KL."""
    is_gated: bool = False
    """L_KL on an unlabeled example is weighted by the gate."""
    has_latent_acts: bool = False
    """The acts of unlabeled turns are a latent variable (the VAE)."""


METHODS = {
    Method.FULL: MethodSpec(has_consistency_loss=True, is_gated=True),
    Method.NO_GATE: MethodSpec(has_consistency_loss=True),
    Method.NO_DA: MethodSpec(has_act_loss=False, has_consistency_loss=True, is_gated=True),
    Method.MULTI: MethodSpec(),
    Method.NEITHER: MethodSpec(has_act_loss=False),
    Method.PSEUDO_LABEL: MethodSpec(),
    Method.VAE: MethodSpec(has_latent_acts=True),
}


class ContextConfig(BaseConfig):
    """The attention mask, and the length limits of one example."""

    mask: Mask = Mask.TURN
    context_tokens: int = Field(default=768, ge=8, le=2048)
    context_turns: int = Field(default=47, gt=0, lt=MAX_TURNS)
    utterance_tokens: int = Field(default=50, ge=4, lt=MAX_POSITIONS - 1)


class RuntimeConfig(BaseConfig):
    """Settings that are not part of a run's identity, and may change when it is resumed."""

    device: Device = Device.AUTO
    precision: Precision = Precision.AUTO
    micro_batch_tokens: int | None = Field(default=None, gt=0)
    """Gradients are accumulated over micro-batches of about this many tokens."""


class TrainConfig(ContextConfig):
    preset: Preset = Preset.COMPACT
    task: Benchmark | Literal["corpus"] | None = None
    dialogs: int | None = Field(default=None, gt=0)
    """Fine-tune on this many training dialogs."""
    method: Method = Method.FULL
    steps: int | None = Field(default=None, gt=0)
    minutes: float | None = Field(default=None, gt=0)
    batch_size: int = Field(default=32, gt=0, le=65_536)
    seed: int = Field(default=0, ge=0, lt=2**63)
    labeled_share: Proportion = 0.75
    task_target_share: Proportion = 0.75
    """In pre-training, the proportion of responses with fine-tuning's target. It needs slots or states."""
    value_hints: bool = True
    """For task targets: append to each user turn the database values that it mentions."""
    value_swap_share: Proportion = 0.0
    """In fine-tuning, the proportion of dialogs in which those values are replaced by others of the database."""
    short_context_share: Proportion = 0.9
    """Under UniLM's mask, the proportion of pre-training examples truncated to `short_context_tokens`."""
    short_context_tokens: int = Field(default=48, ge=8)
    learning_rate: float | None = Field(default=None, gt=0)
    warmup_share: Proportion = 0.05
    weight_decay: float = Field(default=0.01, ge=0)
    dropout: float = Field(default=0.1, ge=0, le=0.9)
    copying: bool = True
    """Add a pointer that copies tokens from the context."""
    sampled_softmax: bool = True
    """In training, compute logits only for the targets, the frequent tokens and a sample of the rest."""
    selection_share: Proportion = 0.125
    """The proportion of examples that L_RS is computed on, and also its weight."""
    state_weight: float = Field(default=6.0, ge=0)
    """Of a target's state tokens in L_RG. A wrong one affects the rest of the dialog, and not only one turn."""
    act_weight: float = Field(default=1.0, ge=0)
    kl_weight: float = Field(default=1.0, ge=0)
    kl_ramp_share: Proportion = 0.0
    validation_examples: int = Field(default=512, gt=0)
    validate_every: int | None = Field(default=None, gt=0)
    without_benchmarks: tuple[Benchmark, ...] = ()
    hardware: RuntimeConfig = RuntimeConfig()

    def resolve_defaults(self) -> Self:
        """Fill in the defaults that depend on other settings, so that the stored config is self-contained."""
        example_count = self.validation_examples
        if self.steps and not self.validate_every:
            example_count = min(example_count, max(32, self.steps * self.batch_size // 8))
        return self.apply_overrides(
            {
                "minutes": self.minutes or (None if self.steps else DEFAULT_MINUTES),
                "learning_rate": self.learning_rate or PRESETS[self.preset].learning_rate,
                "validation_examples": example_count,
                # Validating on an example costs about half as much as training on one.
                "validate_every": self.validate_every or max(1, 12 * example_count // self.batch_size),
            }
        )


FORMAT_1_SETTINGS: dict[str, Any] = {
    "mask": Mask.UNILM,
    "task_target_share": 0,
    "value_hints": False,
    "sampled_softmax": False,
    "state_weight": 3,
    "copying": False,
    "selection_share": 1,
}
"""The values of the settings that a run of format 1 may lack."""
_UNILM_DEFAULTS = FORMAT_1_SETTINGS | {"context_tokens": 256, "context_turns": 15}
_FINETUNING_DEFAULTS = {
    "method": "multi",
    "batch_size": 16,
    "utterance_tokens": MAX_TARGET_TOKENS,
    "act_weight": 0.1,
}
_UNILM_FINETUNING_DEFAULTS = {"context_turns": 3, "copying": True, "selection_share": 0.125}


def get_default_settings(mask: Mask, is_finetuning: bool) -> dict[str, Any]:
    """Return the defaults that differ from those of `TrainConfig`, which suit pre-training under `Mask.TURN`."""
    defaults = _FINETUNING_DEFAULTS if is_finetuning else {}
    if mask == Mask.UNILM:
        return _UNILM_DEFAULTS | defaults | (_UNILM_FINETUNING_DEFAULTS if is_finetuning else {})
    return defaults


class TaggerConfig(BaseConfig):
    """The settings of `train --task acts`."""

    task: Literal["acts"] = "acts"
    steps: int | None = Field(default=None, gt=0, le=1_000_000)
    batch_size: int = Field(default=256, gt=0, le=4096)
    seed: int = Field(default=0, ge=0, lt=2**63)
    learning_rate: float = Field(default=0.1, gt=0)
    """Of the n-gram embeddings."""
    embedding_width: int = Field(default=64, gt=0, le=1024)
    hidden_width: int = Field(default=128, gt=0, le=4096)
    feature_dropout: float = Field(default=0.15, ge=0, le=0.9)
    context_dropout: Proportion = 0.3
    """The probability that a training example lacks the previous turn."""
    single_source_negative_weight: Proportion = 0.1
    without_sources: tuple[str, ...] = ()
