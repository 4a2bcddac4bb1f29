"""Layouts: TOML files that say where a log's records keep their messages.

A path is a dotted sequence of keys or list indices; letter case and punctuation in a key are ignored, and `a + b`
joins two values. A condition is `PATH`, `PATH = a|b`, `PATH != a|b` or `PATH ~ REGEX`. A list of either holds
alternatives, in which `$name` stands for the list `name` of `schemas/field_names.toml`.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from galaxy_data.common.base_config import BaseConfig
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.paths import SCHEMAS_DIRECTORY


class Condition(NamedTuple):
    path: str
    operator: str | None
    operand: str


@cache
def parse_condition(text: str) -> Condition:
    if not (match := re.fullmatch(r"(.+?) (=|!=|~) (.+)", text, re.DOTALL)):
        return Condition(text, None, "")
    if match[2] == "~":
        _validate_pattern(match[3])
    return Condition(*match.groups())


@cache
def load_field_names() -> dict[str, list[str]]:
    """Return the lists that `$name` refers to."""
    return tomllib.loads((SCHEMAS_DIRECTORY / "field_names.toml").read_text(encoding="utf-8"))


def _expand_references(value: Any) -> Any:
    entries = [value] if isinstance(value, str) else value
    if not isinstance(entries, list | tuple):
        return value
    expanded = []
    for entry in entries:
        if isinstance(entry, str) and entry.startswith("$") and entry[1:] in load_field_names():
            expanded += load_field_names()[entry[1:]]
        else:
            expanded.append(entry)
    return expanded


def _validate_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"invalid regular expression {pattern!r}: {error}") from None
    return pattern


def _validate_conditions(conditions: tuple[str, ...]) -> tuple[str, ...]:
    for condition in conditions:
        parse_condition(condition)
    return conditions


Paths = Annotated[tuple[str, ...], BeforeValidator(_expand_references, json_schema_input_type=str | list[str])]
Conditions = Annotated[Paths, AfterValidator(_validate_conditions)]


class MessageSource(BaseConfig):
    """One place in a record that holds messages. Except for `path` and `unless`, paths start at a message."""

    path: Paths = Field(default=(), description="A message, a list of them or a text. Default: the record itself.")
    unless: Conditions = Field(default=(), description="Skip this source in the records that match.")
    optional: bool = Field(default=False, description="The layout also fits a file without this source.")
    pattern: Annotated[str, AfterValidator(_validate_pattern)] | None = Field(
        default=None, description="For a transcript: matches the start of each message, with a group `speaker`."
    )
    children: str | None = Field(default=None, description="The key under which a message nests its replies.")
    role: str | None = Field(default=None, description="The speaker of the messages that name none.")
    kind: Literal["prompt", "rejected_reply"] | None = Field(default=None, description="Applies to all messages.")
    html: bool = Field(default=False, description="The text is an HTML body.")
    skip_empty: bool = Field(default=False, description="A message without text is an event, not an empty turn.")

    speaker: Paths = ()
    name: Paths = Field(default=(), description="The speaker's personal name, which is masked in the text.")
    text: Paths = ()
    acts: Paths = ()
    order: Paths = ()
    timestamp: Paths = ()
    id: Paths = ()
    parent: Paths = Field(default=(), description="The `id` of the message that this one answers.")

    user: Conditions = Field(default=(), description="The message is on the user side.")
    system: Conditions = Field(default=(), description="The message is on the system side.")
    attachment: Conditions = ()
    private: Conditions = ()
    tool: Conditions = ()
    reasoning: Conditions = ()
    prompt: Conditions = ()
    event: Conditions = Field(default=(), description="The message is a notice, such as a user joining.")
    rejected_reply: Conditions = ()

    @model_validator(mode="after")
    def _validate_required_fields(self) -> Self:
        if self.pattern and "speaker" not in re.compile(self.pattern).groupindex:
            raise ValueError("`pattern` needs a group (?P<speaker>...)")
        if not (self.text or (self.path and (self.pattern or self.role))):
            raise ValueError("`text` is required")
        if not (self.speaker or self.role or self.pattern or self.user):
            raise ValueError("`speaker` or `role` is required")
        return self


class Layout(BaseConfig):
    """The paths here start at a record."""

    description: str = ""
    priority: int = Field(default=50, description="Of the bundled layouts that fit a file, the highest is chosen.")
    requires: tuple[Conditions, ...] = Field(default=(), description="The keys that identify the layout.")
    record: Literal["conversation", "message"] = Field(
        default="conversation", description="What one record holds. Messages are grouped by `id` or `parent`."
    )
    group_by_file: bool = Field(default=False, description="A file's messages without an `id` are one dialog.")
    peers: bool = Field(default=False, description="Speakers are people's names or ids, never role names.")
    multiple_dialogs: bool = Field(default=False, description="Blank lines may separate a text file's dialogs.")
    auxiliary_files: tuple[str, ...] = Field(
        default=(), description="Side tables. Beside one, a file that fits no layout is skipped."
    )

    id: Paths = Field(default=(), description="The conversation's id.")
    split: Paths = Field(default="$split", validate_default=True)
    domains: Paths = ()
    meta: Paths = Field(default=(), description="An object that is stored as the dialog's `meta`.")
    name: Paths = Field(default=(), description="A participant's personal name, which is masked in the text.")
    user: Paths = Field(default=(), description="The speaker on the user side. All others are the system.")
    leaf: Paths = Field(default=(), description="The id of the last message of the branch to keep.")
    rejected_reply: Conditions = Field(default=(), description="The record's last message is a rejected reply.")
    messages: tuple[MessageSource, ...] = Field(
        min_length=1, description="In dialog order. Adjacent sources with the same `path` alternate."
    )


@cache
def load_bundled_layouts() -> dict[str, Layout]:
    return {path.stem: Layout.from_toml(path) for path in sorted((SCHEMAS_DIRECTORY / "layouts").glob("*.toml"))}


def load_layout(name_or_path: str) -> Layout:
    """Return the bundled layout of that name, or else the layout in that TOML file."""
    bundled = load_bundled_layouts()
    if name_or_path.lower() in bundled:
        return bundled[name_or_path.lower()]
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise GalaxyError(f"--layout must be a TOML file or one of {', '.join(bundled)}, got {name_or_path!r}")
    return Layout.from_toml(path)
