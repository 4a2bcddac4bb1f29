"""Option groups: dataclasses whose fields are Typer options, so that commands share them without repetition."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that Typer sees the fields of each dataclass parameter in place of that parameter.

    Groups may be nested. Field names must be unique across all groups of a command.
    """

    def run_command(**values: Any) -> None:
        _call_with_groups(command, values)

    parameters = list(_flatten_parameters(command))
    run_command.__name__, run_command.__doc__ = command.__name__, command.__doc__
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run_command


def _flatten_parameters(function: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if _is_option_group(parameter):
            yield from _flatten_parameters(parameter.annotation)
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _call_with_groups(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Call `function`, a command or a group's constructor, with its groups built from the flat `values`."""
    arguments = {
        name: _call_with_groups(parameter.annotation, values) if _is_option_group(parameter) else values[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _is_option_group(parameter: inspect.Parameter) -> bool:
    return is_dataclass(parameter.annotation)
