"""Loading the weights, tokenizer and database of a run. Nothing in a run is pickled."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
from torch import Tensor

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.corpus_format.task_dialogs import DatabaseTable
from galaxy_model.artifacts.records import (
    CONFIG_FILE,
    DATABASE_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    BaseRunRecord,
    RunRecord,
    TaggerRecord,
)
from galaxy_model.artifacts.run_directory import locate_run, locate_weights
from galaxy_model.artifacts.tensors import from_stored_names, load_tensors
from galaxy_model.config import METHODS
from galaxy_model.data.tokenizer import DialogTokenizer
from galaxy_model.modeling.act_classifier import ActClassifier
from galaxy_model.modeling.transformer import GalaxyTransformer


@dataclass(frozen=True)
class BaseRun[R: BaseRunRecord]:
    record_type: ClassVar[type[Any]]
    directory: Path
    record: R

    @classmethod
    def open(cls, location: str | Path) -> Self:
        """Open a directory, or a Hub repository with the same files."""
        directory = locate_run(location)
        return cls(directory, cls.record_type.read(directory))

    @cached_property
    def weights_digest(self) -> str:
        self.load_stored_tensors()  # Raises GalaxyError if the file is missing or damaged.
        return compute_file_checksum(self.directory / WEIGHTS_FILE)

    def load_stored_tensors(self) -> dict[str, Tensor]:
        return load_tensors(locate_weights(self.directory))


@dataclass(frozen=True)
class Run(BaseRun[RunRecord]):
    """A pre-trained or fine-tuned transformer."""

    record_type = RunRecord

    @cached_property
    def tokenizer(self) -> DialogTokenizer:
        return DialogTokenizer.read(self.directory / TOKENIZER_FILE)

    def load_weights(self) -> dict[str, Tensor]:
        return from_stored_names(self.load_stored_tensors())

    def load_database(self) -> dict[str, DatabaseTable]:
        try:
            return msgspec.json.decode(
                (self.directory / DATABASE_FILE).read_bytes(), type=dict[str, DatabaseTable]
            )
        except ValueError as error:
            raise GalaxyError(f"{self.directory / DATABASE_FILE}: {error}") from None

    def load_transformer(self) -> GalaxyTransformer:
        transformer = create_transformer(self.record, len(self.tokenizer))
        try:
            transformer.load_state_dict(self.load_weights())
        except RuntimeError:
            raise GalaxyError(
                f"{self.directory}: {WEIGHTS_FILE} does not match {CONFIG_FILE} and {TOKENIZER_FILE}"
            ) from None
        return transformer.eval()


@dataclass(frozen=True)
class TaggerRun(BaseRun[TaggerRecord]):
    record_type = TaggerRecord

    def load_classifier(self) -> ActClassifier:
        weights, settings = self.load_stored_tensors(), self.record.settings
        try:
            classifier = ActClassifier(
                len(weights["feature_hashes"]), settings.embedding_width, settings.hidden_width
            )
            classifier.load_state_dict(weights)
        except (KeyError, RuntimeError):
            raise GalaxyError(f"{self.directory}: {WEIGHTS_FILE} does not match {CONFIG_FILE}") from None
        return classifier.eval()


def create_transformer(record: RunRecord, vocab_size: int) -> GalaxyTransformer:
    settings = record.settings
    has_latent_acts = METHODS[settings.method].has_latent_acts
    return GalaxyTransformer(
        record.transformer,
        vocab_size,
        settings.dropout,
        has_latent_acts,
        settings.copying,
        settings.mask,
        settings.sampled_softmax,
    )
