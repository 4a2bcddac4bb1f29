"""The settings for reading a user's own chat logs."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from galaxy_data.common.base_config import BaseConfig
from galaxy_data.config.cleaning import ProfileName
from galaxy_data.config.layouts import load_layout

DISABLED = "none"
"""As the value of `id_column`, `order_column` or `split_column`: use no such field."""


class ChatLogConfig(BaseConfig):
    """The layout of a user's own files. An unset column is detected from its common names."""

    layout: str | None = Field(default=None, description="A bundled layout's name, or a TOML file.")
    id_column: str | None = None
    messages_column: str | None = None
    speaker_column: str | None = None
    text_column: str | None = None
    acts_column: str | None = None
    order_column: str | None = None
    split_column: str | None = None
    meta_columns: tuple[str, ...] = ()
    user_speakers: tuple[str, ...] = ()
    system_speakers: tuple[str, ...] = ()
    ignored_speakers: tuple[str, ...] = ()
    encoding: str = "utf-8-sig"
    profile: ProfileName = "repair"
    held_out: float = Field(default=0.05, ge=0, le=0.5)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Cache keys hash the repr, so it includes the layout: an edited layout file must not reuse results."""
        yield from super().__repr_args__()
        if self.layout:
            yield None, load_layout(self.layout)

    @model_validator(mode="after")
    def _validate_encoding(self) -> Self:
        try:
            "a".encode(self.encoding)
        except LookupError as error:
            raise ValueError(str(error)) from None
        return self
