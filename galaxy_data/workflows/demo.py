"""The public function `demo`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.paths import PathLike
from galaxy_data.corpus_format.manifest import Manifest, is_corpus_directory
from galaxy_data.pipeline.build import build_undial, build_unida
from galaxy_data.workflows.tag import tag
from galaxy_data.workflows.train import train
from galaxy_model.artifacts.records import CONFIG_FILE, RunRecord, TaggerRecord, is_tagger_run
from galaxy_model.runtime.choices import Preset, Task
from galaxy_model.training.trainer import TrainingResult


def demo(
    out: PathLike = "demo",
    *,
    quiet: bool = False,
    on_build_end: Callable[[Manifest, Path], None] | None = None,
    on_train_start: Callable[[RunRecord | TaggerRecord, Path], None] | None = None,
    on_train_end: Callable[[TrainingResult], None] | None = None,
) -> Path:
    """Build both corpora from the synthetic samples, train the tiny preset and a tagger, and tag UnDial.

    Args:
        out: The parent directory of `unida`, `undial`, `run`, `tagger` and `tagged`. It is returned as a path.
        quiet: Show no progress bars.
        on_build_end: Called with the manifest and directory of each corpus.
        on_train_start: Called with each run's record and directory, before the first step.
        on_train_end: Called with the result of each training.

    Raises:
        GalaxyError: `out` contains a real corpus, or a run of another preset.
    """
    directory = Path(out).expanduser()
    unida, undial, run = directory / "unida", directory / "undial", directory / "run"
    tagger, tagged = directory / "tagger", directory / "tagged"
    for corpus in (unida, undial, tagged):
        if is_corpus_directory(corpus) and not Manifest.read(corpus).is_synthetic:
            raise GalaxyError(f"{corpus} is a real corpus, which the demo would replace; choose another --out")
    if (run / CONFIG_FILE).exists() and RunRecord.read(run).settings.preset != Preset.TINY:
        raise GalaxyError(f"{run} is not the demo's run; choose another --out")
    if (tagger / CONFIG_FILE).exists() and not _is_demo_tagger(tagger, unida):
        raise GalaxyError(f"{tagger} is not the demo's tagger; choose another --out")
    for build, corpus in ((build_unida, unida), (build_undial, undial)):
        manifest = build(corpus, sample=True, quiet=quiet)
        if on_build_end:
            on_build_end(manifest, corpus)
    train_run = partial(train, unida=unida, overwrite=True, quiet=quiet, on_start=on_train_start)
    for start_training in (
        partial(train_run, run, undial=undial, preset=Preset.TINY, steps=30, batch_size=16),
        partial(train_run, tagger, task=Task.ACTS, steps=100, batch_size=32),
    ):
        result = start_training()
        if on_train_end:
            on_train_end(result)
    tag(tagger, undial, tagged, quiet=quiet)
    return directory


def _is_demo_tagger(directory: Path, unida: Path) -> bool:
    """Return whether `directory` holds a tagger that was trained on a corpus named like the demo's `unida`."""
    corpora = TaggerRecord.read(directory).corpora.values() if is_tagger_run(directory) else ()
    return [Path(corpus.path).parts[-2:] for corpus in corpora] == [unida.resolve().parts[-2:]]
