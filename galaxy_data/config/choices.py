"""The enumerated command options. This module has no heavy imports, so that `--help` can use it."""

from collections.abc import Collection
from enum import StrEnum

from galaxy_data.common.errors import GalaxyError


class Engine(StrEnum):
    LOCAL = "local"
    RAY = "ray"


class ExportFormat(StrEnum):
    PARQUET = "parquet"
    TURNS = "turns"
    MESSAGES = "messages"
    GALAXY = "galaxy"
    CONVLAB = "convlab"


class EvaluationSplit(StrEnum):
    VALIDATION = "validation"
    TEST = "test"


class Scorer(StrEnum):
    STANDARD = "standard"
    PAPER = "paper"


def parse_choice[Choice: StrEnum](choices: type[Choice], value: str, option_name: str) -> Choice:
    """Convert `value` to a member of `choices`, or raise a GalaxyError that names the option and its values."""
    try:
        return choices(value)
    except ValueError:
        valid_values = ", ".join(repr(choice.value) for choice in choices)
        raise GalaxyError(f"{option_name} must be one of {valid_values}, got {value!r}") from None


def parse_name(parameter: str, value: str | None, valid_names: Collection[str]) -> str | None:
    """Strip and lowercase `value`, and check that it is in `valid_names`. Return None if it is empty."""
    name = (value or "").strip().lower()
    if name and name not in valid_names:
        raise GalaxyError(f"the corpus has no {parameter} {name!r}; it has {', '.join(valid_names)}")
    return name or None
