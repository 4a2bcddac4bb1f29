"""The tasks that `train` and `evaluate` share: a benchmark's release, or a user's corpus with its tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from galaxy_data.common.paths import PathLike
from galaxy_data.config.act_maps import ActMap
from galaxy_data.config.catalog import load_catalog
from galaxy_data.config.choices import Scorer
from galaxy_data.corpus_format.task_dialogs import TaskSplit
from galaxy_data.task_data.corpus_task import CorpusTaskReader, list_act_coverage
from galaxy_data.task_data.store import load_task_split
from galaxy_data.workflows.releases import locate_task_release
from galaxy_model.runtime.choices import CORPUS_TASK, Benchmark
from galaxy_model.scoring.match import score_match
from galaxy_model.scoring.multiwoz import score_multiwoz
from galaxy_model.scoring.predictions import AlignedPredictions
from galaxy_model.scoring.table_task import score_table_task


class DialogTask(ABC):
    name: str
    path: Path

    @abstractmethod
    def load_split(self, split: str) -> TaskSplit: ...

    @abstractmethod
    def list_act_coverage(self) -> Sequence[str]:
        """Return the unified acts that the labels of its system turns can express."""

    @abstractmethod
    def score_predictions(
        self, pairs: AlignedPredictions, data: TaskSplit, scorer: Scorer | None
    ) -> dict[str, Any]: ...


class BenchmarkTask(DialogTask):
    def __init__(self, name: str, raw: PathLike | None, quiet: bool) -> None:
        self.name, self.path = name, locate_task_release(name, raw, quiet)

    def load_split(self, split: str) -> TaskSplit:
        return load_task_split(self.name, split, self.path)

    def list_act_coverage(self) -> Sequence[str]:
        return ActMap.load(self.name).get_coverage("system") if load_catalog()[self.name].corpus == "unida" else []

    def score_predictions(
        self, pairs: AlignedPredictions, data: TaskSplit, scorer: Scorer | None
    ) -> dict[str, Any]:
        if self.name == Benchmark.MULTIWOZ:
            return score_multiwoz(pairs, data, use_paper_rules=scorer == Scorer.PAPER)
        return score_match(pairs, data, use_in_car_rules=self.name == Benchmark.KVRET)


class CorpusTask(DialogTask):
    def __init__(self, reader: CorpusTaskReader) -> None:
        self.name, self.path, self.reader = CORPUS_TASK, reader.corpus.directory, reader

    def load_split(self, split: str) -> TaskSplit:
        return self.reader.load_split(split)

    def list_act_coverage(self) -> Sequence[str]:
        return list_act_coverage(self.reader.corpus)

    def score_predictions(
        self, pairs: AlignedPredictions, data: TaskSplit, scorer: Scorer | None
    ) -> dict[str, Any]:
        return score_table_task(pairs, data)
