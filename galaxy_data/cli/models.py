"""The commands that use a trained run: `evaluate`, `tag`, `label` and `chat`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import galaxy_data
from galaxy_data.cli.build_options import ExecutorOptions
from galaxy_data.cli.options import (
    DeviceOption,
    JsonFlag,
    NoReportFlag,
    OverwriteFlag,
    QuietFlag,
    RawOption,
    RunArgument,
    StringList,
    declare_flag,
    declare_option,
)
from galaxy_data.config.choices import EvaluationSplit, Scorer
from galaxy_model.runtime.choices import Benchmark


@dataclass
class EvaluateOptions:
    """The field names are parameters of `galaxy_data.evaluate`."""

    predictions: Annotated[list[Path] | None, declare_option("FILE", "Score this file instead of a run.")] = None
    task: Annotated[
        Benchmark | None, declare_option("|".join(Benchmark), "The benchmark to score on.", case_sensitive=False)
    ] = None
    raw: RawOption = None
    corpus: Annotated[
        Path | None, declare_option("DIR", "For a run without a benchmark. Default: the run's own.")
    ] = None
    split: Annotated[EvaluationSplit, declare_option("|".join(EvaluationSplit), "The split to score.")] = (
        EvaluationSplit.TEST
    )
    examples: Annotated[
        int | None,
        declare_option("N", "A seeded sample; 0 is all. Default: 2,000 turns, or all of a task's dialogs."),
    ] = None
    scorer: Annotated[Scorer | None, declare_option("|".join(Scorer), "MultiWOZ's rules. Default: standard.")] = (
        None
    )
    without_domain: Annotated[str | None, declare_option("NAME", "Skip dialogs whose goal has this domain.")] = (
        None
    )
    gold_state: Annotated[bool, declare_flag("--gold-state", "Give the run each true state and domain.")] = False
    gold_history: Annotated[bool, declare_flag("--gold-history", "Give the run the true earlier turns.")] = False
    beams: Annotated[int | None, declare_option("N", "Default: 1, which is greedy.")] = None
    out: Annotated[
        Path | None, declare_option("FILE", "For the run's predictions. Default: in its directory.")
    ] = None
    show: Annotated[str | None, declare_option("ID", "Print each run's and file's responses to this dialog.")] = (
        None
    )
    device: DeviceOption = None


def evaluate(
    runs: Annotated[StringList, Argument(metavar="[RUN]...", help="A run directory or Hub repository.")] = None,
    *,
    options: EvaluateOptions,
    as_json: JsonFlag = False,
) -> None:
    """Score a pre-trained run, a fine-tuned run, a tagger, or a file of predictions."""
    from galaxy_data.cli.rendering.models import print_evaluation

    evaluation = galaxy_data.evaluate(runs, quiet=as_json, **vars(options))
    if as_json:
        print(json.dumps(evaluation))
    else:
        print_evaluation(evaluation)


def tag(
    run: RunArgument,
    corpus: Annotated[Path, declare_option("DIR", "The corpus to tag.")],
    out: Annotated[Path | None, declare_option("DIR", "Default: <corpus>-tagged.")] = None,
    *,
    executor: ExecutorOptions,
    overwrite: OverwriteFlag = False,
    no_report: NoReportFlag = False,
    quiet: QuietFlag = False,
) -> None:
    """Copy a corpus, adding the acts of every turn. RUN is from `train --task acts`."""
    from galaxy_data.cli.rendering.models import print_tagging_result
    from galaxy_data.workflows.annotation import get_output_directory

    manifest = galaxy_data.tag(
        run, corpus, out, overwrite=overwrite, report=not no_report, quiet=quiet, **vars(executor)
    )
    if not quiet:
        print_tagging_result(manifest, get_output_directory(corpus, out, "tagged"))


def label(
    run: RunArgument,
    corpus: Annotated[Path, declare_option("DIR", "The corpus to label.")],
    out: Annotated[Path | None, declare_option("DIR", "Default: <corpus>-labeled.")] = None,
    context_tokens: Annotated[int | None, declare_option("N", "Truncate contexts to N tokens, for speed.")] = None,
    device: DeviceOption = None,
    overwrite: OverwriteFlag = False,
    quiet: QuietFlag = False,
) -> None:
    """Copy a corpus, adding each system turn's predicted acts and gate."""
    from galaxy_data.common.terminal import print_message
    from galaxy_data.workflows.annotation import get_output_directory

    galaxy_data.label(
        run, corpus, out, context_tokens=context_tokens, device=device, overwrite=overwrite, quiet=quiet
    )
    if not quiet:
        print_message(f"Wrote {get_output_directory(corpus, out, 'labeled')}")


def chat(
    run: RunArgument,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show the state, matches and acts.")] = False,
    device: DeviceOption = None,
) -> None:
    """Talk to a fine-tuned run."""
    from galaxy_data.cli.chat_loop import run_chat_loop

    run_chat_loop(galaxy_data.chat(run, device=device), verbose)
