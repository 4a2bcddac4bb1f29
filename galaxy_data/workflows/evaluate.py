"""The public function `evaluate`. Modules that need torch are imported lazily, since scoring a file does not."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from galaxy_data.common.errors import GalaxyError, translate_os_errors
from galaxy_data.common.paths import PathLike
from galaxy_data.common.terminal import create_progress
from galaxy_data.config.choices import EvaluationSplit, Scorer, parse_choice
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.workflows.task_scoring import REBUILT_CORPUS_MESSAGE, TaskEvaluator, TaskOptions
from galaxy_model.artifacts.records import BaseRunRecord, is_tagger_run
from galaxy_model.artifacts.run_directory import locate_run
from galaxy_model.runtime.choices import Benchmark, Device

if TYPE_CHECKING:
    from galaxy_model.inference.model import Model

_DEFAULT_EXAMPLE_COUNT = 2000
OptionalPaths = PathLike | Sequence[PathLike] | None


@translate_os_errors()
def evaluate(
    run: OptionalPaths = None,
    *,
    predictions: OptionalPaths = None,
    task: Benchmark | str | None = None,
    raw: PathLike | None = None,
    corpus: PathLike | None = None,
    split: EvaluationSplit | str = EvaluationSplit.TEST,
    examples: int | None = None,
    scorer: Scorer | str | None = None,
    without_domain: str | None = None,
    gold_state: bool = False,
    gold_history: bool = False,
    beams: int | None = None,
    out: PathLike | None = None,
    show: str | None = None,
    device: Device | str | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Return the metrics of one run or prediction file or, with `show`, the responses of several to one dialog.

    A pre-trained run or an act tagger is scored on a corpus.
    A fine-tuned run or a prediction file is scored on its benchmark, or on the corpus of `train(task_corpus=...)`.

    Args:
        run: A run directory or Hub repository. With `show`, it may be a list.
        predictions: A JSON prediction file. With `show`, it may be a list.
        task: The benchmark of `predictions`: `"multiwoz"`, `"kvret"` or `"camrest"`. A run on a user's
            corpus can be scored on one whose tables it shares.
        raw: The benchmark's release, or its parent directory. Default: the run's own release, or the cache.
        corpus: The corpus on which to score a run that has no benchmark. Default: the run's own.
        split: `"validation"` or `"test"`.
        examples: The size of a seeded sample, or 0 for all. Default: 2,000 turns, or all of a benchmark's dialogs.
        scorer: MultiWOZ's scoring rules: `"standard"` (the default) or `"paper"`.
        without_domain: Skip the dialogs whose goal has this domain.
        gold_state: Give the run the true state and domain of each turn.
        gold_history: Give the run the true earlier turns instead of its own predictions.
        beams: The beam width. Default: 1, which is greedy decoding.
        out: The file to which the run's predictions are written. Default: in the run directory.
        show: The id of a benchmark dialog. The result then has the keys `id` and `turns`.
        device: `"auto"` (the default), `"cpu"`, `"cuda"` or `"mps"`.
        quiet: Show no progress bars.

    Raises:
        GalaxyError: An argument is invalid or does not apply, or an input cannot be read.
    """
    split = parse_choice(EvaluationSplit, split, "--split")
    if examples is not None and examples < 0:
        raise GalaxyError(f"--examples must be at least 0, got {examples}")
    task_options = TaskOptions(
        task=parse_choice(Benchmark, task.lower(), "--task") if task else None,
        raw=raw,
        scorer=parse_choice(Scorer, scorer, "--scorer") if scorer else None,
        without_domain=without_domain,
        gold_state=gold_state,
        gold_history=gold_history,
        beams=beams,
        out=out,
    )
    runs, prediction_files = _list_paths(run), _list_paths(predictions)
    if not (runs or prediction_files) or (len(runs) + len(prediction_files) > 1 and not show):
        raise GalaxyError("give one RUN, or --task T --predictions FILE. Only --show ID takes several")
    if len(runs) == 1 and is_tagger_run(run_directory := locate_run(runs[0])):
        if prediction_files or show or examples or task_options != TaskOptions():
            raise GalaxyError(f"{runs[0]} is an act tagger, which takes only --corpus and --split")
        return _evaluate_tagger(run_directory, corpus, split)
    models = {str(path): _load_model(path, device) for path in runs}

    if prediction_files or any(model.run.record.settings.task for model in models.values()):
        evaluator = TaskEvaluator(models, prediction_files, split, replace(task_options, corpus=corpus), quiet)
        return evaluator.compare_responses(show) if show else evaluator.compute_metrics(examples)

    if show or task_options != TaskOptions():
        raise GalaxyError(f"{runs[0]} is only pre-trained: fine-tune it with `train --task T --init {runs[0]}`")
    from galaxy_model.inference.evaluation import score_split

    (model,) = models.values()
    scored_corpus = Corpus.open(corpus) if corpus else _open_training_corpus(model.run.record)
    example_count = _DEFAULT_EXAMPLE_COUNT if examples is None else examples
    with create_progress(not quiet) as progress:
        return score_split(model, scored_corpus, split.value, example_count, progress)


def _evaluate_tagger(run_directory: Path, corpus: PathLike | None, split: str) -> dict[str, Any]:
    from galaxy_model.artifacts.runs import TaggerRun
    from galaxy_model.inference.evaluation import score_tagger
    from galaxy_model.inference.tagger import Tagger

    run = TaggerRun.open(run_directory)
    return score_tagger(
        Tagger(run), Corpus.open(corpus) if corpus else _open_training_corpus(run.record), str(split)
    )


def _list_paths(paths: OptionalPaths) -> list[PathLike]:
    return [paths] if isinstance(paths, PathLike) else list(paths or ())


def _load_model(run: PathLike, device: Device | str | None) -> "Model":
    from galaxy_model.inference.model import load_model

    return load_model(run, device or Device.AUTO)


def _open_training_corpus(record: BaseRunRecord) -> Corpus:
    """Open the first corpus in the run's record, and check that its rows have not changed since training."""
    corpus_record = next(iter(record.corpora.values()))
    corpus = Corpus.open(corpus_record.path)
    if corpus.manifest.fingerprint != corpus_record.fingerprint:
        raise GalaxyError(REBUILT_CORPUS_MESSAGE.format(path=corpus_record.path))
    return corpus
