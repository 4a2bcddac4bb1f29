"""The options that describe the layout of a user's own logs."""

from dataclasses import dataclass
from typing import Annotated, Any

from galaxy_data.cli.options import StringList, declare_option


def _declare_column(description: str) -> Any:
    return declare_option("NAME", f"Own data: the column, or dotted path, of {description}.")


def _declare_speakers(name: str, description: str) -> Any:
    return declare_option("NAME", f"Own data: a speaker {description}. Repeatable.", name=name)


@dataclass
class OwnDataOptions:
    """The field names are those of `ChatLogConfig`. None keeps the value of the settings file."""

    layout: Annotated[str | None, declare_option("NAME|FILE", "Own data: the layout. Default: detected.")] = None
    id_column: Annotated[str | None, _declare_column("dialog ids, or none")] = None
    messages_column: Annotated[str | None, _declare_column("message lists")] = None
    speaker_column: Annotated[str | None, _declare_column("speakers")] = None
    text_column: Annotated[str | None, _declare_column("utterances")] = None
    acts_column: Annotated[str | None, _declare_column("labels")] = None
    order_column: Annotated[str | None, _declare_column("turn numbers or times, or none")] = None
    split_column: Annotated[str | None, _declare_column("splits, or none")] = None
    meta_columns: Annotated[
        StringList, declare_option("NAME", "Own data: a column to keep in meta. Repeatable.", name="--meta-column")
    ] = None
    user_speakers: Annotated[StringList, _declare_speakers("--user-speaker", "on the user side")] = None
    system_speakers: Annotated[StringList, _declare_speakers("--system-speaker", "on the system side")] = None
    ignored_speakers: Annotated[StringList, _declare_speakers("--ignore-speaker", "to omit")] = None
    encoding: Annotated[str | None, declare_option("NAME", "Own data: the text encoding. Default: UTF-8.")] = None
