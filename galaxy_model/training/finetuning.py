"""The fine-tuning recipe, on one task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.acts import acts_to_bitmask
from galaxy_data.corpus_format.task_dialogs import TaskSplit
from galaxy_model.artifacts.records import DATABASE_FILE, BenchmarkExposure, CorpusRecord, RunRecord
from galaxy_model.artifacts.runs import Run
from galaxy_model.config import TrainConfig
from galaxy_model.data.datasets import permute_indices
from galaxy_model.data.examples import Example, ExampleBuilder
from galaxy_model.dialog.database import Database
from galaxy_model.dialog.target_codec import TargetCodec, collect_special_tokens
from galaxy_model.dialog.value_matching import ValueMatcher, find_searchable_slots
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.training.initialization import WeightInitializer
from galaxy_model.training.recipe import BenchmarkSources
from galaxy_model.training.task_dataset import GoldDialog, TaskDataset

_DEFAULT_EPOCHS, _DEFAULT_MINUTES = 12, 120


@dataclass(frozen=True)
class TaskData:
    name: str
    release_path: Path
    train: TaskSplit
    validation: TaskSplit
    act_coverage: Sequence[str]
    """The unified acts that the labels of its system turns can express."""


class FinetuningRecipe:
    def __init__(
        self, task: TaskData, settings: TrainConfig, init: Run | None, exposure: dict[str, BenchmarkExposure]
    ) -> None:
        dialogs, database = task.train.dialogs, Database(task.train.database)
        if (dialog_count := settings.dialogs or len(dialogs)) > len(dialogs):
            raise GalaxyError(f"--dialogs {dialog_count}: the train split has only {len(dialogs):,}")
        dialog_indices = permute_indices(np.arange(dialog_count), len(dialogs), settings.seed)
        states = (turn.state for index in dialog_indices for turn in dialogs[index].turns)
        searchable_slots = find_searchable_slots(database.tables, states) if settings.value_hints else {}
        matcher = ValueMatcher.from_tables(database.tables, searchable_slots)
        gold_dialogs = [GoldDialog.from_dialog(dialogs[index], matcher) for index in dialog_indices]
        self._exchanges = [exchange for dialog in gold_dialogs for exchange in dialog.exchanges]
        self._settings = _resolve_limits(settings, len(self._exchanges))

        texts = (text for exchange in self._exchanges for text in (exchange.user, exchange.response))
        self._initializer = WeightInitializer(settings.preset, init, texts)
        self.tokenizer = self._initializer.tokenizer.with_special_tokens(collect_special_tokens(self._exchanges))
        self._codec = TargetCodec(
            ExampleBuilder(self.tokenizer, self._settings, has_task_targets=True),
            database,
            matcher,
        )
        is_labeled = any(bitmask is not None for dialog in gold_dialogs for bitmask in dialog.act_bitmasks)
        coverage_bitmask = acts_to_bitmask(task.act_coverage) if is_labeled else 0
        self._dataset = TaskDataset(gold_dialogs, self._codec, coverage_bitmask)
        validation_dialogs = [GoldDialog.from_dialog(dialog, matcher) for dialog in task.validation.dialogs]
        self.validation_examples = TaskDataset(validation_dialogs, self._codec, coverage_bitmask).sample_examples(
            self._settings.validation_examples
        )
        self.extra_files = {DATABASE_FILE: msgspec.json.encode(task.train.database)}
        corpus_record = CorpusRecord(
            path=str(task.release_path.resolve()),
            fingerprint=task.train.fingerprint,
            examples=len(self._exchanges),
            dialogs_left_out=0,
        )
        self.record = RunRecord(
            shape=self._initializer.transformer_config,
            settings=self._settings,
            corpora={task.name: corpus_record},
            benchmarks=exposure,
            parents={"init": init.weights_digest} if init else {},
            searchable_slots=searchable_slots,
        )

    def initialize_weights(self, transformer: GalaxyTransformer) -> None:
        self._initializer.initialize(
            transformer, self.tokenizer, self._dataset.sample_examples, reset_token_bias=True
        )
        if transformer.pointer is not None:
            target_token_ids = self._codec.collect_target_token_ids(self._exchanges)
            transformer.pointer.generatable_mask.zero_()[target_token_ids] = True

    def sample_batch(self, step: int) -> list[Example]:
        settings = self._settings
        return self._dataset.sample_batch(step, settings.batch_size, settings.seed, settings.value_swap_share)


def _resolve_limits(settings: TrainConfig, example_count: int) -> TrainConfig:
    """Without `steps` or `minutes`, train for the default epochs, and validate at least once per epoch."""
    if not (settings.steps or settings.minutes):
        steps_per_epoch = math.ceil(example_count / settings.batch_size)
        default_interval = min(steps_per_epoch, settings.resolve_defaults().validate_every or steps_per_epoch)
        settings = settings.apply_overrides(
            {
                "steps": _DEFAULT_EPOCHS * steps_per_epoch,
                "minutes": _DEFAULT_MINUTES,
                "validate_every": settings.validate_every or default_interval,
            }
        )
    return settings.resolve_defaults()


def compute_task_exposure(
    task: str, dialog_count: int | None, init: Run | None, benchmark_sources: BenchmarkSources
) -> dict[str, BenchmarkExposure]:
    """Return the benchmark exposure after fine-tuning on `task`. Raise if `init` would invalidate the result."""
    exposure = dict(init.record.benchmarks) if init else {}
    inherited = exposure.get(task, BenchmarkExposure())
    hint = f"Pre-train with `galaxy-data train --without-benchmark {task}`"
    if init and inherited.test:
        raise GalaxyError(f"--init {init.directory} may have been trained on test dialogs of {task}. {hint}")
    if init and inherited.train and dialog_count:
        raise GalaxyError(
            f"--init {init.directory} has seen {task}, so --dialogs would give no valid result. {hint}"
        )
    for benchmark, sources in benchmark_sources.items():
        # Task splits are not checked for leaks, so all splits of a benchmark that `task` contains count as seen.
        is_contained = benchmark != task and task in sources
        if is_contained or benchmark in benchmark_sources[task]:
            has_seen_test = is_contained or exposure.get(benchmark, BenchmarkExposure()).test
            exposure[benchmark] = BenchmarkExposure(train=True, test=has_seen_test)
    return exposure
