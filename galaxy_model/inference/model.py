"""The Python interface to a trained GALAXY."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from galaxy_data.common.arrays import IntArray
from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.acts import ACTS
from galaxy_model.artifacts.runs import Run
from galaxy_model.config import RuntimeConfig
from galaxy_model.data.examples import Example, ExampleBuilder
from galaxy_model.inference.generation import BeamSearchConfig, Decoder
from galaxy_model.inference.metrics import FloatArray
from galaxy_model.inference.prediction import BatchPredictions, predict_batch
from galaxy_model.runtime.devices import DeviceContext

Dialogs = Sequence[Sequence[str]]
"""Each dialog is a list of turns. Speakers alternate, and the model responds to the last turn."""


class Model:
    def __init__(self, run: Run, device_context: DeviceContext) -> None:
        self.run, self.device_context = run, device_context
        self.transformer = run.load_transformer().to(device_context.device)
        self.example_builder = ExampleBuilder(run.tokenizer, run.record.settings, bool(run.record.settings.task))

    @property
    def threshold(self) -> float:
        """The probability from which an act is predicted. It was chosen on validation data."""
        return self.transformer.act_threshold.item()

    def encode(self, dialogs: Dialogs) -> FloatArray:
        """Return one embedding per dialog: the hidden state that the act head reads."""
        return self._predict(dialogs).embeddings

    def act_probabilities(self, dialogs: Dialogs) -> list[dict[str, float]]:
        """Return, for each dialog, the probability of each act in the next turn."""
        return [dict(zip(ACTS, row, strict=True)) for row in self._predict(dialogs).acts.probabilities.tolist()]

    def predict_acts(self, dialogs: Dialogs) -> list[list[str]]:
        """Return, for each dialog, the acts of the next turn."""
        rows = self.act_probabilities(dialogs)
        return [[act for act, probability in row.items() if probability >= self.threshold] for row in rows]

    def generate(self, dialogs: Dialogs, *, beams: int = 1, max_tokens: int = 50) -> list[str]:
        """Return, for each dialog, the text of the next turn."""
        config = BeamSearchConfig(max_tokens, beams)
        decoder = Decoder(self.transformer, self.example_builder, config, self.device_context)
        responses = decoder.generate(self._build_contexts(dialogs))
        return [self.run.tokenizer.decode(token_ids) for token_ids in responses]

    def _build_contexts(self, dialogs: Dialogs) -> list[IntArray]:
        if any(isinstance(turns, str) or not all(isinstance(turn, str) for turn in turns) for turns in dialogs):
            raise GalaxyError('dialogs must be a list of dialogs, each a list of strings, such as [["Hello"]]')
        utterances = iter(self.run.tokenizer.encode([turn for turns in dialogs for turn in turns]))
        return [self.example_builder.build_context(list(islice(utterances, len(turns)))) for turns in dialogs]

    def _predict(self, dialogs: Dialogs) -> BatchPredictions:
        examples = [Example(context) for context in self._build_contexts(dialogs)]
        return predict_batch(self.transformer, examples, self.device_context)


def load_model(run: str | Path, device: str = "auto") -> Model:
    """Open a transformer's run on `device`: auto, cpu, cuda or mps."""
    return Model(Run.open(run), DeviceContext.create(RuntimeConfig.validate_values({"device": device})))
