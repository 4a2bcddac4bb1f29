"""The commands that train a run: `train` and `demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import galaxy_data
from galaxy_data.cli.options import (
    ConfigOption,
    DeviceOption,
    QuietFlag,
    RawOption,
    declare_flag,
    declare_option,
)
from galaxy_model.runtime.choices import Benchmark, Method, Preset, Task


@dataclass
class TrainOptions:
    """The field names are parameters of `galaxy_data.train`. None keeps the value of the settings file."""

    unida: Annotated[
        list[Path] | None, declare_option("DIR", "Repeatable. Default, if neither is given: data/unida.")
    ] = None
    undial: Annotated[
        list[Path] | None, declare_option("DIR", "Repeatable. Default, if neither is given: data/undial.")
    ] = None
    task: Annotated[
        Task | None,
        declare_option("|".join(Task), "Fine-tune on a benchmark, or train the act tagger.", case_sensitive=False),
    ] = None
    raw: RawOption = None
    task_corpus: Annotated[Path | None, declare_option("DIR", "Fine-tune on this built corpus.")] = None
    database: Annotated[
        list[str] | None,
        declare_option("[DOMAIN=]FILE", "For --task-corpus: a CSV, JSON or Parquet table. Repeatable."),
    ] = None
    dialogs: Annotated[int | None, declare_option("N", "Fine-tune on a seeded sample of N dialogs.")] = None
    out: Annotated[Path | None, declare_option("DIR", "Default: runs/<preset> or runs/<task>.")] = None
    preset: Annotated[Preset | None, declare_option("|".join(Preset), "Default: compact.")] = None
    steps: Annotated[int | None, declare_option("N", "Stop after N steps.")] = None
    minutes: Annotated[float | None, declare_option("N", "Stop after N minutes. Pre-training: 60.")] = None
    batch_size: Annotated[int | None, declare_option("N", "Examples per step. Default: 32; with --task, 16.")] = (
        None
    )
    seed: Annotated[int | None, declare_option("N", "Default: 0.")] = None
    method: Annotated[Method | None, declare_option("NAME", f"One of {', '.join(Method)}. Default: full.")] = None
    teacher: Annotated[str | None, declare_option("RUN", "For pseudo-label: the run that labels UnDial.")] = None
    init: Annotated[str | None, declare_option("RUN", "Start from this run's weights.")] = None
    labeled_share: Annotated[float | None, declare_option("SHARE", "UniDA's share of each batch.")] = None
    learning_rate: Annotated[float | None, declare_option("RATE", "The peak rate. Default: the preset's.")] = None
    without_benchmarks: Annotated[
        list[Benchmark] | None,
        declare_option(
            "|".join(Benchmark), "Exclude this benchmark's dialogs. Repeatable.", name="--without-benchmark"
        ),
    ] = None
    device: DeviceOption = None
    config: ConfigOption = None
    overwrite: Annotated[bool, declare_flag("--overwrite", "Replace the run in --out.")] = False


def train(options: TrainOptions, quiet: QuietFlag = False) -> None:
    """Pre-train or fine-tune GALAXY, or train an act tagger. Repeating the command resumes it."""
    from galaxy_data.cli.rendering.models import print_task_summary, print_training_plan, print_training_result

    result = galaxy_data.train(
        quiet=quiet,
        on_start=None if quiet else print_training_plan,
        on_task_summary=None if quiet else print_task_summary,
        **vars(options),
    )
    if not quiet:
        print_training_result(result)


def demo(
    out: Annotated[Path, declare_option("DIR", "For the corpora and the runs.")] = Path("demo"),
    quiet: QuietFlag = False,
) -> None:
    """Build both corpora from the bundled samples, train and tag, offline."""
    from galaxy_data.cli.rendering.corpora import print_build_result
    from galaxy_data.cli.rendering.models import print_demo_result, print_training_plan, print_training_result

    if quiet:
        galaxy_data.demo(out, quiet=True)
        return
    directory = galaxy_data.demo(
        out,
        on_build_end=print_build_result,
        on_train_start=print_training_plan,
        on_train_end=print_training_result,
    )
    print_demo_result(directory)
