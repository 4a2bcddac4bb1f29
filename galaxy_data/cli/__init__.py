"""The `galaxy-data` command. Each subcommand calls a public function of `galaxy_data` and renders its result.

`--help` must not import Arrow, torch or pydantic, so subcommands import `rendering` only when they run.
"""

import typer

from galaxy_data.cli import build, corpora, models, preview, train
from galaxy_data.cli.commands import CommandGroup, StrictCommand
from galaxy_data.cli.option_groups import expand_option_groups

app = typer.Typer(
    cls=CommandGroup,
    help="Build the UniDA and UnDial dialog corpora, and train GALAXY on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    build.build_unida,
    build.build_undial,
    preview.preview,
    train.train,
    models.evaluate,
    models.tag,
    models.label,
    models.chat,
    corpora.sources,
    corpora.fetch,
    corpora.inspect,
    corpora.verify,
    corpora.export,
    train.demo,
):
    app.command(cls=StrictCommand)(expand_option_groups(command))
