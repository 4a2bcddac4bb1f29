"""Evaluates fine-tuned runs and prediction files on a benchmark or on a user's corpus."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.common.filesystem import write_atomically
from galaxy_data.common.paths import PathLike
from galaxy_data.common.terminal import create_progress
from galaxy_data.config.choices import EvaluationSplit, Scorer
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.task_dialogs import TaskDialog, TaskSplit
from galaxy_data.corpus_format.task_tables import load_tables
from galaxy_data.corpus_format.task_text import normalize_dialog_id
from galaxy_data.task_data.corpus_task import CorpusTaskReader
from galaxy_data.workflows.tasks import BenchmarkTask, CorpusTask, DialogTask
from galaxy_model.artifacts.records import BenchmarkExposure
from galaxy_model.runtime.choices import CORPUS_TASK, Benchmark
from galaxy_model.scoring.predictions import AlignedPredictions, Predictions, align_predictions, read_predictions
from galaxy_model.scoring.understanding import score_understanding

if TYPE_CHECKING:
    from galaxy_model.artifacts.runs import Run
    from galaxy_model.inference.model import Model

REBUILT_CORPUS_MESSAGE = (
    "{path} was rebuilt with other rows since this run, which may have been trained on its test dialogs. "
    "To score on it anyway, pass it with --corpus"
)


@dataclass(frozen=True)
class TaskOptions:
    """The parameters of `evaluate` that apply to a fine-tuned run or a prediction file."""

    task: Benchmark | None = None
    raw: PathLike | None = None
    corpus: PathLike | None = None
    scorer: Scorer | None = None
    without_domain: str | None = None
    gold_state: bool = False
    gold_history: bool = False
    beams: int | None = None
    out: PathLike | None = None

    def describe_protocol(self) -> str:
        """Describe the decoding protocol, as in `end to end, greedy` or `gold state, 5 beams`."""
        gold_inputs = ["gold state"] * self.gold_state + ["gold history"] * self.gold_history
        decoding = f"{self.beams} beams" if (self.beams or 1) > 1 else "greedy"
        return ", ".join([*(gold_inputs or ["end to end"]), decoding])


class TaskEvaluator:
    """Loads one split of a task, and scores or compares `models` and `prediction_files` on it."""

    def __init__(
        self,
        models: dict[str, "Model"],
        prediction_files: list[PathLike],
        split: EvaluationSplit,
        options: TaskOptions,
        quiet: bool,
    ) -> None:
        self.models, self.prediction_files, self.options, self.quiet = models, prediction_files, options, quiet
        if not models and (options.gold_state or options.gold_history or options.beams or options.out):
            raise GalaxyError("--gold-state, --gold-history, --beams and --out are for a run, not for a file")
        runs = [model.run for model in models.values()]
        self.task, self.split = _open_task(runs, options, quiet), split.value
        self.data = self.task.load_split(self.split)
        for run in runs:
            if run.record.settings.task != self.task.name:
                _check_transfer(run, self.task.name, self.data)

    def compute_metrics(self, dialog_count: int | None) -> dict[str, Any]:
        """Score the only model or file, on a seeded sample of `dialog_count` dialogs. 0 or None means all."""
        dialogs = self._select_dialogs(dialog_count)
        metadata = {"task": self.task.name, "split": self.split}
        if self.models:
            (model,) = self.models.values()
            path = self._prepare_predictions_path(model, len(dialogs))
            predictions = self._generate_predictions(model, dialogs)
            write_atomically({path: msgspec.json.encode(predictions)})
            metadata |= {"protocol": self.options.describe_protocol(), "predictions": str(path)}
            aligned = align_predictions(dialogs, predictions)
        else:
            aligned = self._read_aligned_predictions(self.prediction_files[0], dialogs)
        metrics = self.task.score_predictions(aligned, self.data, self.options.scorer)
        metrics |= score_understanding(aligned, self.data.database)
        return metrics | {"dialogs": len(aligned)} | metadata

    def compare_responses(self, dialog_id: str) -> dict[str, Any]:
        """Return the turns of one dialog, with the reference response and that of each model and file."""
        normalized_id = normalize_dialog_id(dialog_id)
        dialog = next((dialog for dialog in self.data.dialogs if dialog.id == normalized_id), None)
        if dialog is None:
            raise GalaxyError(
                f"the {self.split} split has no dialog {dialog_id!r}; its first is {self.data.dialogs[0].id}"
            )
        turns_by_system = {
            run: self._generate_predictions(model, [dialog])[dialog.id] for run, model in self.models.items()
        }
        for file in self.prediction_files:
            _, turns_by_system[str(file)] = self._read_aligned_predictions(file, [dialog])[0]
        turns = [
            {"user": turn.user, "reference": turn.response}
            | {
                system: predicted_turns[index].response if index < len(predicted_turns) else ""
                for system, predicted_turns in turns_by_system.items()
            }
            for index, turn in enumerate(dialog.turns)
        ]
        return {"id": dialog.id, "turns": turns}

    def _select_dialogs(self, dialog_count: int | None) -> list[TaskDialog]:
        dialogs = self.data.dialogs
        if excluded_domain := (self.options.without_domain or "").lower():
            if not any(excluded_domain in dialog.goal for dialog in dialogs):
                raise GalaxyError(f"no goal in this split has the domain {excluded_domain!r}")
            dialogs = [dialog for dialog in dialogs if excluded_domain not in dialog.goal]
        if dialog_count:
            indices = np.random.default_rng(0).permutation(len(dialogs))[:dialog_count]
            dialogs = [dialogs[index] for index in sorted(indices)]
        return dialogs

    def _prepare_predictions_path(self, model: "Model", dialog_count: int) -> Path:
        """Return the path for the model's predictions, and create its parent directory."""
        if self.options.out:
            path = Path(self.options.out).expanduser()
            if path.exists():
                read_predictions(
                    path
                )  # Raises unless it is a prediction file, so that no other file is overwritten.
        else:
            stem = f"predictions {self.split} {dialog_count} {self.options.describe_protocol()}"
            if model.run.record.settings.task != self.task.name:
                stem += f" {self.task.name}"
            path = model.run.directory / f"{stem.replace(',', '').replace(' ', '-')}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _generate_predictions(self, model: "Model", dialogs: list[TaskDialog]) -> Predictions:
        from galaxy_model.inference.responder import Responder

        options = self.options
        responder = Responder(model, 1 if options.beams is None else options.beams)
        with create_progress(not self.quiet) as progress:
            task_id = progress.add_task("Decoding", total=sum(len(dialog.turns) for dialog in dialogs))
            return responder.predict(
                dialogs, options.gold_state, options.gold_history, partial(progress.advance, task_id)
            )

    def _read_aligned_predictions(self, file: PathLike, dialogs: list[TaskDialog]) -> AlignedPredictions:
        """Validate `file` against the whole split, and return its predictions for `dialogs`."""
        predictions, selected_ids = read_predictions(Path(file).expanduser()), {dialog.id for dialog in dialogs}
        with prefix_errors(file):
            aligned = [
                (dialog, turns)
                for dialog, turns in align_predictions(self.data.dialogs, predictions)
                if dialog.id in selected_ids
            ]
            if not aligned:
                raise GalaxyError("it has none of the dialogs selected for scoring")
        return aligned


def _open_task(runs: list["Run"], options: TaskOptions, quiet: bool) -> DialogTask:
    """Return the task that `options` and `runs` agree on. A run on a user's corpus may be given a benchmark."""
    names = {str(name) for name in (options.task, *(run.record.settings.task for run in runs)) if name}
    names = names - {CORPUS_TASK} or names
    if len(names) != 1:
        raise GalaxyError(f"the tasks differ: {', '.join(sorted(names))}" if names else "add --task NAME")
    name = names.pop()
    if options.scorer == Scorer.STANDARD and name != Benchmark.MULTIWOZ:
        raise GalaxyError(f"--scorer standard is only for multiwoz, but the task is {name}")
    records = [run.record.corpora[name] for run in runs if name in run.record.corpora]
    if name != CORPUS_TASK:
        if options.corpus:
            raise GalaxyError("--corpus is for a run that is only pre-trained, or trained with --task-corpus")
        raw = options.raw or next((record.path for record in records if Path(record.path).exists()), None)
        return BenchmarkTask(name, raw, quiet)
    if options.raw or options.scorer:
        raise GalaxyError("--raw and --scorer are for a benchmark: add --task NAME")
    if not options.corpus and not Path(records[0].path).exists():
        raise GalaxyError(f"the run's corpus {records[0].path} is missing; give its location with --corpus")
    reader = CorpusTaskReader(Corpus.open(options.corpus or records[0].path), load_tables(runs[0].load_database()))
    if not options.corpus and reader.fingerprint != records[0].fingerprint:
        raise GalaxyError(REBUILT_CORPUS_MESSAGE.format(path=records[0].path))
    return CorpusTask(reader)


def _check_transfer(run: "Run", benchmark: str, data: TaskSplit) -> None:
    """Raise GalaxyError if `run` lacks a table or search column of `benchmark`, or has seen its test split."""
    if run.record.benchmarks.get(benchmark, BenchmarkExposure()).test:
        raise GalaxyError(f"{run.directory} may have been trained on test dialogs of {benchmark}")
    if not data.database:
        raise GalaxyError(
            f"{benchmark} has no database, so only a run of `train --task {benchmark}` can be scored"
        )
    tables = load_tables(run.load_database())
    for domain, expected in load_tables(data.database).items():
        if domain not in tables:
            raise GalaxyError(f"{run.directory} has no table for {benchmark}'s domain {domain!r}")
        searched = {
            slot for dialog in data.dialogs for turn in dialog.turns for slot in turn.state.get(domain, ())
        }
        if missing := sorted(searched & (expected.columns.keys() - tables[domain].columns.keys())):
            raise GalaxyError(f"the {domain} table of {run.directory} lacks {benchmark}'s column {missing[0]!r}")
