"""The training loop: logging, validation, selection of the best weights, checkpoints and resuming."""

import json
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.filesystem import write_atomically
from galaxy_data.common.terminal import create_progress
from galaxy_model.artifacts.records import (
    CHECKPOINT_FILE,
    CURVES_FILE,
    METRICS_FILE,
    RESULT_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
)
from galaxy_model.artifacts.run_directory import lock_run_directory
from galaxy_model.artifacts.runs import create_transformer
from galaxy_model.artifacts.tensors import save_tensors, to_stored_names
from galaxy_model.config import METHODS
from galaxy_model.inference.prediction import predict_batch
from galaxy_model.modeling.losses import LOSS_TERMS
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.devices import DeviceContext
from galaxy_model.training.checkpoints import TrainerState, load_checkpoint, save_checkpoint
from galaxy_model.training.curves import plot_curves
from galaxy_model.training.optimization import TrainingStep, compute_learning_rate
from galaxy_model.training.recipe import Recipe

_LOG_INTERVAL_STEPS = 10
_CHECKPOINT_INTERVAL_SECONDS = 120
_MIN_PLOT_INTERVAL_SECONDS = 12
MetricsCallback = Callable[[GalaxyTransformer], dict[str, float]]


@dataclass(frozen=True)
class TrainingResult:
    directory: Path
    is_main_process: bool
    steps: int
    examples: int
    seconds: float
    best: dict[str, float]
    """The validation metrics of the weights that were kept."""

    @classmethod
    def read(cls, directory: Path, is_main_process: bool = True) -> Self:
        return cls(directory, is_main_process, **json.loads((directory / RESULT_FILE).read_bytes()))


def write_result(directory: Path, steps: int, batch_size: int, seconds: float, best: dict[str, float]) -> None:
    """Write what `TrainingResult.read` reads. The file marks the run as finished."""
    result = {"steps": steps, "examples": steps * batch_size, "seconds": seconds, "best": best}
    write_atomically({directory / RESULT_FILE: json.dumps(result, indent=1)})


def run_training(
    recipe: Recipe,
    directory: Path,
    device_context: DeviceContext,
    *,
    overwrite: bool = False,
    quiet: bool = False,
    compute_extra_metrics: MetricsCallback | None = None,
) -> TrainingResult:
    """Train `recipe` in `directory`, or resume it there.

    The results of `compute_extra_metrics` are logged with each validation, and do not affect the run.
    """
    with ExitStack() as stack:
        with device_context.main_process_first():
            if device_context.is_main_process:
                files = recipe.extra_files | {TOKENIZER_FILE: recipe.tokenizer.to_json().encode()}
                stack.enter_context(lock_run_directory(directory, recipe.record, files, overwrite))
        if not (directory / RESULT_FILE).exists():
            trainer = Trainer(recipe, directory, device_context, compute_extra_metrics)
            trainer.run(show_progress=device_context.is_main_process and not quiet)
        with device_context.main_process_first():
            return TrainingResult.read(directory, device_context.is_main_process)


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        directory: Path,
        device_context: DeviceContext,
        compute_extra_metrics: MetricsCallback | None,
    ) -> None:
        self._recipe, self._settings = recipe, recipe.record.settings
        self._directory, self._device_context = directory, device_context
        self._compute_extra_metrics = compute_extra_metrics
        torch.manual_seed(self._settings.seed)
        self._transformer = create_transformer(recipe.record, len(recipe.tokenizer))
        is_resuming = (directory / CHECKPOINT_FILE).exists()
        if not is_resuming:
            recipe.initialize_weights(self._transformer)
        self._training_step = TrainingStep(self._transformer, self._settings, device_context)
        self._state = TrainerState()
        if is_resuming:
            self._state = load_checkpoint(
                directory / CHECKPOINT_FILE, self._transformer, self._training_step.optimizer
            )
        if device_context.is_main_process:
            with (directory / METRICS_FILE).open("ab") as metrics_file:
                metrics_file.truncate(self._state.metrics_bytes)
        self._start_time = time.monotonic() - self._state.elapsed_seconds
        self._checkpoint_time = time.monotonic()

    def run(self, show_progress: bool) -> None:
        settings, state, is_main_process = self._settings, self._state, self._device_context.is_main_process
        assert settings.validate_every
        with create_progress(show_progress, show_count=False) as progress:
            task_id = progress.add_task("Training", total=1)
            if state.step == 0 and is_main_process:
                self._validate()
            is_finished = self._compute_progress() >= 1
            while not is_finished:
                losses = self._run_step()
                is_finished = self._compute_progress() >= 1
                if not is_main_process:
                    continue
                if state.step == 1 or state.step % _LOG_INTERVAL_STEPS == 0 or is_finished:
                    self._log_training_losses()
                should_validate = is_finished or state.step % settings.validate_every == 0
                if should_validate:
                    self._validate()
                is_checkpoint_due = time.monotonic() - self._checkpoint_time > _CHECKPOINT_INTERVAL_SECONDS
                if not is_finished and (should_validate or is_checkpoint_due):
                    self._save_checkpoint()
                throughput = state.step * settings.batch_size / state.step_seconds
                status = f"Training: step {state.step:,}, {throughput:,.1f} examples/s, L_RG {losses[1]:.2f}"
                progress.update(task_id, completed=self._compute_progress(), description=status)
        if is_main_process:
            self._save_result()

    def _compute_progress(self, step_offset: float = 0) -> float:
        """Return the fraction of the step or time limit that is used, `step_offset` steps from now."""
        settings, state = self._settings, self._state
        step_progress = (state.step + step_offset) / settings.steps if settings.steps else 0
        elapsed_seconds = state.elapsed_seconds + step_offset * state.step_seconds / max(state.step, 1)
        return max(step_progress, elapsed_seconds / (60 * settings.minutes) if settings.minutes else 0)

    def _run_step(self) -> list[float]:
        state, step_start_time = self._state, time.monotonic()
        batch = self._recipe.sample_batch(state.step)
        losses = self._training_step.run(batch, state.step, self._compute_progress(0.5))
        state.step += 1
        state.step_seconds += time.monotonic() - step_start_time
        state.elapsed_seconds = self._device_context.broadcast_value(time.monotonic() - self._start_time)
        if self._device_context.is_main_process:
            state.unlogged_losses.append(losses)
        return losses

    def _log_metrics(self, split: str, metrics: dict[str, float]) -> None:
        state = self._state
        example_count = state.step * self._settings.batch_size
        entry = {"split": split, "step": state.step, "examples": example_count, "seconds": state.step_seconds}
        with (self._directory / METRICS_FILE).open("ab") as metrics_file:
            metrics_file.write(json.dumps(entry | metrics).encode() + b"\n")
            state.metrics_bytes = metrics_file.tell()

    def _log_training_losses(self) -> None:
        mean_losses = dict(zip(LOSS_TERMS, np.mean(self._state.unlogged_losses, axis=0).tolist(), strict=True))
        self._state.unlogged_losses.clear()
        learning_rate = compute_learning_rate(self._settings, self._compute_progress(-0.5))
        self._log_metrics("train", mean_losses | {"learning_rate": learning_rate})

    def _validate(self) -> None:
        state, metrics = self._state, {}
        if self._recipe.validation_examples:
            metrics = self._compute_validation_metrics()
            extra_metrics = self._compute_extra_metrics(self._transformer) if self._compute_extra_metrics else {}
            self._log_metrics("validation", metrics | extra_metrics)
        # Untrained weights are never kept. Without a validation split, the latest weights are.
        is_best = not metrics or self._get_selection_score(metrics) > self._get_selection_score(state.best_metrics)
        if state.step and is_best:
            state.best_metrics = metrics | {"step": state.step}
            save_tensors(self._directory / WEIGHTS_FILE, to_stored_names(self._transformer.state_dict()))

    def _compute_validation_metrics(self) -> dict[str, float]:
        """Also sets the transformer's `act_threshold` to the best one on the validation examples."""
        settings = self._settings
        predictions = predict_batch(self._transformer, self._recipe.validation_examples, self._device_context)
        act_loss = predictions.loss_da * settings.act_weight * METHODS[settings.method].has_act_loss
        metrics = {
            "loss": predictions.loss_rs * settings.selection_share + predictions.loss_rg + act_loss,
            "perplexity": predictions.perplexity,
            "token_chance": predictions.mean_token_probability,
            "selection_accuracy": float(predictions.is_selection_correct.mean()),
        }
        if not math.isfinite(metrics["loss"]):
            raise GalaxyError("the validation loss is not finite. The last good checkpoint is kept")
        if predictions.acts.label_mask.any():
            threshold = predictions.acts.find_best_threshold()
            self._transformer.act_threshold.fill_(threshold)
            metrics["act_f1"] = predictions.acts.compute_micro_f1(threshold)
        return metrics

    def _get_selection_score(self, metrics: dict[str, float]) -> float:
        """Fine-tuning does not select by loss: confident errors raise it while task scores still improve."""
        if self._settings.task:
            return metrics.get("token_chance", -math.inf)
        return -metrics.get("loss", math.inf)

    def _save_checkpoint(self) -> None:
        save_checkpoint(
            self._directory / CHECKPOINT_FILE, self._transformer, self._training_step.optimizer, self._state
        )
        if time.monotonic() - self._checkpoint_time > _MIN_PLOT_INTERVAL_SECONDS:
            plot_curves(self._directory / METRICS_FILE, self._directory / CURVES_FILE)
        self._checkpoint_time = time.monotonic()

    def _save_result(self) -> None:
        state = self._state
        plot_curves(self._directory / METRICS_FILE, self._directory / CURVES_FILE)
        write_result(
            self._directory, state.step, self._settings.batch_size, state.step_seconds, state.best_metrics
        )
        (self._directory / CHECKPOINT_FILE).unlink(missing_ok=True)
