"""The Typer command classes, which implement the behavior that all subcommands share."""

import io
import sys
from collections import Counter
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from galaxy_data.common.errors import GalaxyError


class CommandGroup(TyperGroup):
    """Converts a GalaxyError or an interrupt to a one-line message and an exit code."""

    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's encoding may not cover a dialog's characters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except GalaxyError as error:
            _exit_with_message(f"Error: {error}", exit_code=1)
        except KeyboardInterrupt:
            _exit_with_message("Interrupted. Run the same command again to continue.", exit_code=130)


class StrictCommand(TyperCommand):
    """Rejects repeated options and invalid choices, and prints the library's log records unless it is quiet."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # The parser would silently keep only the last value of a repeated single-value option.
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(occurrences).items():
            if count > 1 and isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag):
                ctx.fail(f"{parameter.opts[0]} is given {count} times, but takes one value")
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            if error.param and error.param.type_descriptor.is_choice:
                # An invalid choice has the same exit code here as in a settings file.
                raise GalaxyError(
                    f"{error.param.opts[0]}: {error.message.removeprefix('Value error, ')}"
                ) from None
            raise

    def invoke(self, ctx: Any) -> Any:
        from galaxy_data.cli.rendering.log_records import print_log_records

        if not (ctx.params.get("quiet") or ctx.params.get("as_json")):
            ctx.with_resource(print_log_records())
        return super().invoke(ctx)


def _exit_with_message(message: str, exit_code: int) -> NoReturn:
    from galaxy_data.common.terminal import print_message

    print_message(message, stderr=True)
    raise typer.Exit(exit_code)
