"""The `preview` command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

import galaxy_data
from galaxy_data.cli.options import ConfigOption, JsonFlag, declare_option
from galaxy_data.cli.own_data_options import OwnDataOptions
from galaxy_data.common.errors import GalaxyError


def preview(
    path: Annotated[Path, Argument(metavar="PATH", help="Your logs: a file, a directory or an archive.")],
    own_data: OwnDataOptions,
    act_map: Annotated[Path | None, declare_option("FILE", "The act map of your labels.")] = None,
    config: ConfigOption = None,
    limit: Annotated[int, declare_option("N", "At most this many dialogs.")] = 3,
    as_json: JsonFlag = False,
) -> None:
    """Show how the start of your logs would be read and stored."""
    from galaxy_data.cli.rendering.preview import print_preview

    result = galaxy_data.preview(
        path, act_map=act_map, config=config, settings={"logs": vars(own_data)}, limit=limit
    )
    if as_json:
        print(json.dumps(result))
    else:
        print_preview(result)
    if result["error"]:
        raise GalaxyError(result["error"])
