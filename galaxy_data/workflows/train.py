"""The `train` workflow: resolves the settings, loads the data, and runs a recipe."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from galaxy_data.common.base_config import BaseConfig, merge_nested
from galaxy_data.common.errors import GalaxyError, translate_os_errors
from galaxy_data.common.paths import PathLike
from galaxy_data.common.terminal import create_progress
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import Manifest, is_corpus_directory
from galaxy_data.task_data.corpus_task import CorpusTaskReader, TaskSummary
from galaxy_data.task_data.files import DatabaseFiles
from galaxy_data.workflows.tasks import BenchmarkTask, CorpusTask, DialogTask
from galaxy_model.artifacts.records import BenchmarkExposure, RunRecord, TaggerRecord
from galaxy_model.artifacts.run_directory import choose_run_directory
from galaxy_model.artifacts.runs import Run
from galaxy_model.config import TaggerConfig, TrainConfig
from galaxy_model.runtime.choices import CORPUS_TASK, Benchmark, Device, Method, Preset, Task
from galaxy_model.runtime.devices import init_distributed
from galaxy_model.training.finetuning import FinetuningRecipe, TaskData, compute_task_exposure
from galaxy_model.training.pretraining import PretrainingRecipe
from galaxy_model.training.recipe import BenchmarkSources, Recipe
from galaxy_model.training.settings import resolve_settings
from galaxy_model.training.tagging import TaggerRecipe, train_tagger
from galaxy_model.training.trainer import TrainingResult, run_training

CorpusPaths = PathLike | Sequence[PathLike] | None


@translate_os_errors()
def train(
    out: PathLike | None = None,
    *,
    unida: CorpusPaths = None,
    undial: CorpusPaths = None,
    task: Task | str | None = None,
    raw: PathLike | None = None,
    task_corpus: PathLike | None = None,
    database: DatabaseFiles | None = None,
    dialogs: int | None = None,
    preset: Preset | str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    method: Method | str | None = None,
    teacher: PathLike | None = None,
    init: PathLike | None = None,
    labeled_share: float | None = None,
    learning_rate: float | None = None,
    without_benchmarks: Sequence[Benchmark | str] | None = None,
    device: Device | str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    on_start: Callable[[RunRecord | TaggerRecord, Path], None] | None = None,
    on_task_summary: Callable[[TaskSummary], None] | None = None,
) -> TrainingResult:
    """Pre-train, fine-tune, or train the act tagger (`task="acts"`), in the directory `out`.

    Fine-tuning is on a benchmark `task`, or on the built corpus `task_corpus` with the tables in `database`: one
    or more `FILE` or `DOMAIN=FILE`, or a mapping of domains to files. The same call resumes an interrupted run.

    The parameters are the command's options. They override `settings`, which has the keys of the settings file,
    and that overrides the file `config`. `on_start` receives the run's record and directory before the first step,
    and `on_task_summary` what was derived from `task_corpus` and `database`.
    """
    if bool(task_corpus) != bool(database):
        raise GalaxyError("--task-corpus DIR and --database FILE go together")
    if task_corpus and (task or raw):
        raise GalaxyError("--task-corpus takes neither --task nor --raw")
    options = {
        "task": CORPUS_TASK if task_corpus else task,
        "dialogs": dialogs,
        "preset": preset,
        "steps": steps,
        "minutes": minutes,
        "batch_size": batch_size,
        "seed": seed,
        "method": method,
        "labeled_share": labeled_share,
        "learning_rate": learning_rate,
        "without_benchmarks": without_benchmarks,
    } | ({"hardware": {"device": device}} if device else {})
    overrides = merge_nested(dict(settings or {}), options)
    if str(overrides.get("task") or _read_config_task(config)).lower() == Task.ACTS:
        other_options = {"undial": undial, "raw": raw, "init": init, "teacher": teacher, "device": device}
        unsupported = [
            name
            for name, value in (other_options | options).items()
            if value is not None and name not in TaggerConfig.model_fields
        ]
        if unsupported:
            raise GalaxyError(f"--task acts does not take --{unsupported[0].replace('_', '-')}")
        tagger_recipe = TaggerRecipe(_open_corpora({"unida": unida}), TaggerConfig.resolve(config, overrides))
        directory = Path(out).expanduser() if out else choose_run_directory(Task.ACTS, tagger_recipe.record)
        if on_start:
            on_start(tagger_recipe.record, directory)
        return train_tagger(tagger_recipe, directory, overwrite=overwrite, quiet=quiet)

    parents = {role: Run.open(run) for role, run in (("init", init), ("teacher", teacher)) if run}
    train_config = resolve_settings(config, overrides, parents.get("init"), None if overwrite else out)
    uses_pretraining_settings = train_config.without_benchmarks or train_config.method == Method.PSEUDO_LABEL
    if train_config.task and (unida or undial or teacher or uses_pretraining_settings):
        raise GalaxyError("--unida, --undial, --teacher and --without-benchmark are for pre-training, not --task")
    if train_config.task == CORPUS_TASK and not task_corpus:
        raise GalaxyError(f"the task {CORPUS_TASK!r} needs --task-corpus DIR and --database FILE")
    if not train_config.task and (raw or train_config.dialogs):
        raise GalaxyError("--raw and --dialogs are for fine-tuning: add --task")

    with init_distributed(train_config.hardware) as device_context:
        show_progress = device_context.is_main_process and not quiet
        with device_context.main_process_first():
            recipe: Recipe
            if task_corpus and database:
                reader = CorpusTaskReader.from_files(Corpus.open(task_corpus), database)
                summary = reader.summarize()
                if on_task_summary and device_context.is_main_process:
                    on_task_summary(summary)
                recipe = _create_finetuning_recipe(CorpusTask(reader), train_config, parents.get("init"))
            elif train_config.task:
                benchmark = BenchmarkTask(str(train_config.task), raw, not show_progress)
                recipe = _create_finetuning_recipe(benchmark, train_config, parents.get("init"))
            else:
                corpora = _open_corpora({"unida": unida, "undial": undial})
                with create_progress(show_progress) as progress:
                    recipe = PretrainingRecipe(
                        corpora, train_config, parents, get_benchmark_sources(), device_context, progress
                    )
            run_name = train_config.task or train_config.preset
            directory = Path(out).expanduser() if out else choose_run_directory(run_name, recipe.record)
        if any(directory.resolve() == parent.directory.resolve() for parent in parents.values()):
            raise GalaxyError(f"--out {directory} is the run that this one learns from; name another directory")
        if on_start and device_context.is_main_process:
            on_start(recipe.record, directory)
        return run_training(recipe, directory, device_context, overwrite=overwrite, quiet=quiet)


def get_benchmark_sources() -> BenchmarkSources:
    catalog = load_catalog()
    return {
        benchmark: {name for name, source in catalog.items() if benchmark in (name, *source.overlaps)}
        for benchmark in catalog
        if catalog[benchmark].benchmark
    }


class _ConfigHeader(BaseConfig, extra="ignore"):
    task: str | None = None


def _read_config_task(config_path: PathLike | None) -> str | None:
    return _ConfigHeader.from_toml(Path(config_path)).task if config_path else None


def _create_finetuning_recipe(task: DialogTask, config: TrainConfig, init: Run | None) -> FinetuningRecipe:
    if isinstance(task, CorpusTask):
        exposure = _compute_corpus_exposure(task.reader.corpus.manifest, init)
    else:
        exposure = compute_task_exposure(task.name, config.dialogs, init, get_benchmark_sources())
    train_split, validation_split = task.load_split("train"), task.load_split("validation")
    task_data = TaskData(task.name, task.path, train_split, validation_split, task.list_act_coverage())
    return FinetuningRecipe(task_data, config, init, exposure)


def _compute_corpus_exposure(manifest: Manifest, init: Run | None) -> dict[str, BenchmarkExposure]:
    """Return the benchmark exposure after fine-tuning `init` on the train split that `manifest` describes."""
    exposure = dict(init.record.benchmarks) if init else {}
    training_sources = {shard.source for shard in manifest.select_shards("data", "train")}
    for benchmark, sources in get_benchmark_sources().items():
        entry = manifest.benchmarks.get(benchmark)
        # Logs in which the build found held-out dialogs of a benchmark probably hold its training dialogs too.
        if not manifest.is_synthetic and (
            training_sources.intersection(sources) or (entry and entry.found_in_train)
        ):
            inherited = exposure.get(benchmark, BenchmarkExposure())
            exposure[benchmark] = BenchmarkExposure(
                train=True, test=inherited.test or not (entry and entry.checked)
            )
    return exposure


def _open_corpora(paths_by_kind: dict[str, CorpusPaths]) -> dict[str, Corpus]:
    """Open the given corpora, or both defaults, under their run record keys: `unida`, `unida-2`, ..."""
    if not any(paths_by_kind.values()):
        paths_by_kind = {kind: Path("data", kind) for kind in paths_by_kind}
        if absent := [kind for kind in paths_by_kind if not is_corpus_directory(Path("data", kind))]:
            raise GalaxyError(
                f"data/{absent[0]} is not a corpus: run `galaxy-data build-{absent[0]}`, "
                f"or name a corpus with {' or '.join(f'--{kind}' for kind in paths_by_kind)}"
            )
    corpora: dict[str, Corpus] = {}
    for kind, paths in paths_by_kind.items():
        for index, path in enumerate([paths] if isinstance(paths, PathLike) else paths or ()):
            corpus = Corpus.open(path)
            if corpus.manifest.corpus != kind:
                raise GalaxyError(f"--{kind} {corpus.directory} was made by build-{corpus.manifest.corpus}")
            for other in corpora.values():
                if (other.manifest.corpus, other.manifest.fingerprint) == (kind, corpus.manifest.fingerprint):
                    raise GalaxyError(f"--{kind} {corpus.directory} has the same rows as {other.directory}")
            corpora[f"{kind}-{index + 1}" if index else kind] = corpus
    return corpora
