"""The enumerated training options. This module has no heavy imports, so that `--help` can use it."""

from enum import StrEnum
from typing import Final


class Preset(StrEnum):
    TINY = "tiny"
    COMPACT = "compact"
    BASE = "base"


class Method(StrEnum):
    FULL = "full"
    NO_GATE = "no-gate"
    NO_DA = "no-da"
    MULTI = "multi"
    NEITHER = "neither"
    PSEUDO_LABEL = "pseudo-label"
    VAE = "vae"


class Benchmark(StrEnum):
    MULTIWOZ = "multiwoz"
    KVRET = "kvret"
    CAMREST = "camrest"


class Task(StrEnum):
    """The values of `train --task`: a benchmark to fine-tune on, or the act tagger."""

    MULTIWOZ = Benchmark.MULTIWOZ
    KVRET = Benchmark.KVRET
    CAMREST = Benchmark.CAMREST
    ACTS = "acts"


CORPUS_TASK: Final = "corpus"
"""The stored task of a run that was fine-tuned on a user's corpus."""


class Mask(StrEnum):
    """The attention mask. Under `TURN` one pass covers all the responses of a dialog."""

    TURN = "turn"
    UNILM = "unilm"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class Precision(StrEnum):
    AUTO = "auto"
    FP32 = "fp32"
    BF16 = "bf16"
