"""The interface between the trainer and what it trains."""

from collections.abc import Collection, Mapping
from typing import Protocol

from galaxy_model.artifacts.records import RunRecord
from galaxy_model.data.examples import Example
from galaxy_model.data.tokenizer import DialogTokenizer
from galaxy_model.modeling.transformer import GalaxyTransformer

BenchmarkSources = Mapping[str, Collection[str]]
"""For each benchmark, the names of the sources that contain its dialogs, its own included."""


class Recipe(Protocol):
    record: RunRecord
    tokenizer: DialogTokenizer
    validation_examples: list[Example]
    extra_files: dict[str, bytes]
    """Files for the run directory, by name."""

    def initialize_weights(self, transformer: GalaxyTransformer) -> None:
        """Set the weights of a new run. Not called when a run is resumed."""

    def sample_batch(self, step: int) -> list[Example]:
        """Return the examples of `step`. They depend only on the step and the record."""
