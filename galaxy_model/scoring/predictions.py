"""The standard prediction format: a JSON object that maps each dialog id to one entry per system turn."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.corpus_format.task_dialogs import DialogState, TaskDialog
from galaxy_data.corpus_format.task_text import normalize_dialog_id


class Prediction(msgspec.Struct, omit_defaults=True):
    response: str
    state: DialogState | None = None
    active_domains: list[str] | None = None


Predictions = dict[str, list[Prediction]]
AlignedPredictions = Sequence[tuple[TaskDialog, list[Prediction]]]


def read_predictions(path: Path) -> Predictions:
    """Parse and validate the file at `path`. The result is keyed by normalized dialog id."""
    with prefix_errors(path):
        try:
            dialogs = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, msgspec.Raw])
        except (ValueError, RecursionError) as error:
            raise GalaxyError(
                f'expected {{"<dialog id>": [{{"response": ...}}, ...]}} in UTF-8: {error}'
            ) from None
        predictions: Predictions = {}
        for raw_id, turns in dialogs.items():
            if (dialog_id := normalize_dialog_id(raw_id)) in predictions:
                raise GalaxyError(f"duplicate dialog id {raw_id}")
            try:
                predictions[dialog_id] = msgspec.json.decode(turns, type=list[Prediction])
            except ValueError as error:
                raise GalaxyError(f"dialog {raw_id}: {error}") from None
    return predictions


def align_predictions(dialogs: Sequence[TaskDialog], predictions: Predictions) -> AlignedPredictions:
    """Pair each entry of `predictions` with its dialog. An entry may cover only the dialog's first turns."""
    dialogs_by_id = {dialog.id: dialog for dialog in dialogs}
    for dialog_id, turns in predictions.items():
        if dialog_id not in dialogs_by_id:
            raise GalaxyError(f"dialog {dialog_id} is not in this split; check --task and --split")
        if not 0 < len(turns) <= len(dialogs_by_id[dialog_id].turns):
            raise GalaxyError(
                f"dialog {dialog_id} has {len(dialogs_by_id[dialog_id].turns)} system turns, not {len(turns)}"
            )
    return [(dialogs_by_id[dialog_id], turns) for dialog_id, turns in predictions.items()]
