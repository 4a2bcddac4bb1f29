"""The Python interface to a trained act tagger."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import torch

from galaxy_data.common.arrays import BoolArray
from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS, Speaker
from galaxy_model.artifacts.runs import TaggerRun
from galaxy_model.data.turn_features import TurnFeatures
from galaxy_model.inference.metrics import FloatArray
from galaxy_model.modeling.act_classifier import ActClassifier

_DIALOG_TYPE = pa.list_(pa.struct({"speaker": pa.string(), "text": pa.string()}))
TaggerInput = Sequence[Sequence[str | Mapping[str, object]]]
"""Each dialog is a list of turns. A turn is a string, or has `speaker` and `text`, as in a corpus."""


@torch.inference_mode()
def predict_act_probabilities(classifier: ActClassifier, dialogs: pa.ListArray) -> FloatArray:
    """Return [turns, acts] for the turns of all `dialogs`. An act that no source gives to the speaker has 0."""
    features = TurnFeatures.from_dialogs(dialogs)
    feature_ids, offsets = features.encode(classifier.feature_hashes.numpy().view(np.uint64))
    turns = classifier.embed(torch.as_tensor(feature_ids, dtype=torch.int64), torch.as_tensor(offsets))
    is_system = torch.tensor(features.is_system)
    logits = classifier(turns, turns.roll(1, 0), is_system, torch.tensor(features.is_first_turn))
    return (logits.sigmoid() * classifier.act_coverage[is_system.long()]).numpy()


class Tagger:
    def __init__(self, run: TaggerRun) -> None:
        self.run, self.classifier = run, run.load_classifier()
        self.thresholds: FloatArray = self.classifier.thresholds.numpy()

    def tag_acts(self, dialogs: TaggerInput, *, first_speaker: Speaker = "user") -> list[list[list[str]]]:
        """Return the acts of each turn of each dialog. Turns given as strings alternate from `first_speaker`."""
        is_tagged, _ = self.tag_column(_convert_dialogs(dialogs, first_speaker))
        turn_acts = (
            [act for act, has_act in zip(ACTS, row, strict=True) if has_act] for row in is_tagged.tolist()
        )
        return [[next(turn_acts) for _ in dialog] for dialog in dialogs]

    def tag_column(self, dialogs: pa.ListArray) -> tuple[BoolArray, FloatArray]:
        """Return the tags and the probabilities, both [turns, acts], for the `turns` column of a corpus."""
        probabilities = predict_act_probabilities(self.classifier, dialogs)
        return probabilities >= self.thresholds, probabilities


def _convert_dialogs(dialogs: TaggerInput, first_speaker: Speaker) -> pa.ListArray:
    if first_speaker not in SPEAKERS:
        raise GalaxyError(f"first_speaker must be 'user' or 'system', got {first_speaker!r}")

    def convert_turn(turn: object, index: int) -> dict[str, object]:
        if isinstance(turn, str):
            return {"speaker": SPEAKERS[(SPEAKERS.index(first_speaker) + index) % 2], "text": turn}
        if isinstance(turn, Mapping) and turn.get("speaker") in SPEAKERS and isinstance(turn.get("text"), str):
            return {"speaker": turn["speaker"], "text": turn["text"]}
        raise GalaxyError(f"turn {index} must be a string, or have a `text` and the `speaker` 'user' or 'system'")

    if any(isinstance(dialog, str | Mapping) for dialog in dialogs):
        raise GalaxyError('dialogs must be a list of dialogs, each a list of turns, such as [["Hello"]]')
    return pa.array(
        [[convert_turn(turn, index) for index, turn in enumerate(turns)] for turns in dialogs], _DIALOG_TYPE
    )
