"""The base class of configuration that is read from TOML: settings, act maps and source specifications."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from galaxy_data.common.errors import GalaxyError, format_validation_error, prefix_errors


class BaseConfig(BaseModel):
    # Immutable; unknown keys, NaN and infinity are errors.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def validate_values(cls, values: dict[str, Any]) -> Self:
        """Validate `values`, raising GalaxyError instead of ValidationError."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise GalaxyError(format_validation_error(error)) from None

    @classmethod
    def from_toml(cls, path: Path) -> Self:
        with prefix_errors(path):
            try:
                return cls.validate_values(tomllib.loads(path.read_text(encoding="utf-8-sig")))
            except OSError as error:
                raise GalaxyError(error.strerror) from None
            except (ValueError, RecursionError) as error:
                raise GalaxyError(f"not a UTF-8 TOML file: {error}") from None

    @classmethod
    def resolve(cls, path: str | Path | None, overrides: dict[str, Any] | None) -> Self:
        """Return the values of the TOML file at `path`, or the defaults, with nested `overrides` applied."""
        return (cls.from_toml(Path(path)) if path else cls()).apply_overrides(overrides or {})

    def apply_overrides(self, overrides: dict[str, Any]) -> Self:
        """Return a validated copy with the nested `overrides` applied. An override of None is ignored."""
        return self.validate_values(merge_nested(self.model_dump(), overrides))


def merge_nested(values: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge `overrides` into a copy of `values` recursively, ignoring overrides of None."""
    merged = dict(values)
    for key, override in overrides.items():
        if isinstance(override, dict) and isinstance(values.get(key), dict):
            merged[key] = merge_nested(values[key], override)
        elif override is not None:
            merged[key] = override
    return merged


Proportion = Annotated[float, Field(ge=0, le=1)]
