"""The option groups of `build-unida` and `build-undial`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from galaxy_data.cli.options import (
    ConfigOption,
    NoReportFlag,
    OverwriteFlag,
    QuietFlag,
    StringList,
    declare_flag,
    declare_option,
)
from galaxy_data.cli.own_data_options import OwnDataOptions
from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.choices import Engine


@dataclass
class SourceOptions:
    """The field names are parameters of `build_corpus`."""

    raw: Annotated[Path | None, declare_option("DIR", "Has one directory for each source. Default: download.")] = (
        None
    )
    sources: Annotated[
        StringList,
        declare_option(
            "NAME[=PATH]",
            "Only this source; a new name reads your own logs or a built corpus. Repeatable.",
            name="--source",
        ),
    ] = None
    sample: Annotated[bool, declare_flag("--sample", "Use the bundled, made-up samples.")] = False
    allow_missing: Annotated[bool, declare_flag("--allow-missing", "Skip sources that are missing.")] = False
    exclude: Annotated[
        list[Path] | None, declare_option("PATH", "Your own test set, to exclude from train. Repeatable.")
    ] = None
    act_map: Annotated[Path | None, declare_option("FILE", "Own data, UniDA: the act map of your labels.")] = None
    config: ConfigOption = None


@dataclass
class SubsetOptions:
    """The top-level settings of `BuildConfig` that select a subset of the dialogs."""

    redistributable: Annotated[
        bool, declare_flag("--redistributable", "Only sources whose terms allow redistribution.")
    ] = False
    max_dialogs: Annotated[int | None, declare_option("N", "Keep a seeded sample of N dialogs.")] = None
    fraction: Annotated[
        StringList, declare_option("NAME=SHARE", "Keep a seeded share of a source. Repeatable.")
    ] = None
    seed: Annotated[int | None, declare_option("N", "The seed of those samples. Default: 0.")] = None

    def to_settings(self) -> dict[str, Any]:
        return {
            "redistributable": self.redistributable or None,  # False would override the settings file.
            "max_dialogs": self.max_dialogs,
            "fractions": _parse_fractions(self.fraction or []),
            "seed": self.seed,
        }


@dataclass
class RedditOptions:
    """The field names are those of `RedditConfig`."""

    subreddits: Annotated[
        StringList, declare_option("NAME", "Reddit: only this subreddit. Repeatable.", name="--subreddit")
    ] = None
    since: Annotated[str | None, declare_option("YYYY-MM-DD", "Reddit: the first day.")] = None
    until: Annotated[str | None, declare_option("YYYY-MM-DD", "Reddit: the last day.")] = None
    min_score: Annotated[int | None, declare_option("N", "Reddit: the minimum score.")] = None


@dataclass
class InputOptions:
    """All options that determine which rows a build produces."""

    source: SourceOptions
    subset: SubsetOptions
    reddit: RedditOptions
    own_data: OwnDataOptions

    def to_arguments(self) -> dict[str, Any]:
        """Convert the options to keyword arguments of `build_corpus`."""
        settings = self.subset.to_settings() | {"reddit": vars(self.reddit), "logs": vars(self.own_data)}
        return vars(self.source) | {"settings": settings}


@dataclass
class OutputOptions:
    out: Annotated[Path | None, declare_option("DIR", "Default: data/unida or data/undial.")] = None
    append: Annotated[bool, declare_flag("--append", "Add the dialogs to the corpus in --out.")] = False
    overwrite: OverwriteFlag = False
    no_report: NoReportFlag = False
    quiet: QuietFlag = False


@dataclass
class ExecutorOptions:
    """The field names are parameters of `build_corpus` and `tag`."""

    workers: Annotated[int | None, declare_option("N", "Default: one for each core.")] = None
    engine: Annotated[Engine, declare_option("|".join(Engine), "Where tasks run.")] = Engine.LOCAL
    ray_address: Annotated[str | None, declare_option("HOST:PORT", "A running Ray cluster.")] = None


@dataclass
class ExecutionOptions(ExecutorOptions):
    keep_work: Annotated[bool, declare_flag("--keep-work", "Keep task results for the next build.")] = False


def _parse_fractions(assignments: list[str]) -> dict[str, str]:
    """Parse `NAME=SHARE` strings. `BuildConfig` converts and validates the shares."""
    fractions: dict[str, str] = {}
    for assignment in assignments:
        name, _, share = assignment.partition("=")
        if not share:
            raise GalaxyError(f"--fraction must be NAME=SHARE, such as sgd=0.1, got {assignment!r}")
        if (name := name.strip().lower()) in fractions:
            raise GalaxyError(f"--fraction {name} is given twice")
        fractions[name] = share
    return fractions
