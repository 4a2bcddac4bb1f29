"""The files of a run, and the contents of its `config.json`. This module does not import torch."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import msgspec
from pydantic import Field, model_validator

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.stored_records import StoredRecord, parse_stored_record
from galaxy_model.config import FORMAT_1_SETTINGS, TaggerConfig, TrainConfig, TransformerConfig
from galaxy_model.runtime.choices import Task

FORMAT_VERSION = 2
CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
DATABASE_FILE = "database.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
METRICS_FILE = "metrics.jsonl"
CURVES_FILE = "curves.png"
RESULT_FILE = "result.json"


class CorpusRecord(StoredRecord):
    path: str
    fingerprint: str
    examples: int
    dialogs_left_out: int
    """Training dialogs that matched a held-out dialog of another corpus, or an excluded benchmark."""


class BenchmarkExposure(StoredRecord):
    """The splits of a benchmark that a run, or one of its ancestors, may have been trained on."""

    train: bool = False
    test: bool = False


class BaseRunRecord(StoredRecord):
    """What the `config.json` of every run has."""

    is_tagger: ClassVar[bool] = False
    generator: Literal["galaxy-data"] = "galaxy-data"
    format_version: int = FORMAT_VERSION
    corpora: dict[str, CorpusRecord]

    @classmethod
    def read(cls, directory: Path) -> Self:
        if is_tagger_run(directory) != cls.is_tagger:
            raise GalaxyError(
                f"{directory} is not an act tagger: train one with `galaxy-data train --task acts`"
                if cls.is_tagger
                else f"{directory} is an act tagger, which only `tag` and `evaluate` take"
            )
        path = directory / CONFIG_FILE
        return parse_stored_record(cls, path.read_bytes(), path, FORMAT_VERSION)

    def get_identity(self) -> dict[str, Any]:
        """Return the values that must be equal for one run to resume another, possibly on another machine."""
        return {name: corpus.fingerprint for name, corpus in self.corpora.items()}


class RunRecord(BaseRunRecord):
    """The contents of a transformer's `config.json`."""

    transformer: TransformerConfig = Field(alias="shape")
    settings: TrainConfig
    benchmarks: dict[str, BenchmarkExposure]
    parents: dict[str, str] = {}
    """The SHA-256 of the weights that the run starts from (`init`) or learns from (`teacher`)."""
    searchable_slots: dict[str, list[str]] = {}
    """For each domain of a fine-tuned run, the database columns whose values are found in the user's turns."""

    @model_validator(mode="before")
    @classmethod
    def _upgrade_format_1(cls, values: Any) -> Any:
        match values:
            case {"format_version": 1, "settings": dict(settings)}:
                return values | {"settings": FORMAT_1_SETTINGS | settings}
        return values

    def get_identity(self) -> dict[str, Any]:
        return self.settings.model_dump(exclude={"hardware"}) | super().get_identity() | self.parents


class TaggerRecord(BaseRunRecord):
    """The contents of a tagger's `config.json`."""

    is_tagger: ClassVar[bool] = True
    settings: TaggerConfig

    def get_identity(self) -> dict[str, Any]:
        return self.settings.model_dump() | super().get_identity()


class _SettingsHeader(msgspec.Struct):
    task: str | None = None


class _RunHeader(msgspec.Struct):
    format_version: int
    settings: _SettingsHeader = msgspec.field(default_factory=_SettingsHeader)


def read_task(directory: Path) -> str | None:
    try:
        return msgspec.json.decode((directory / CONFIG_FILE).read_bytes(), type=_RunHeader).settings.task
    except (OSError, ValueError):
        raise GalaxyError(f"{directory} is not a run: make one with `galaxy-data train`") from None


def is_tagger_run(directory: Path) -> bool:
    """Raise GalaxyError if `directory` holds no run at all."""
    return read_task(directory) == Task.ACTS
