"""JSON projection: msgspec skips the keys that a pydantic model does not declare, the bulk of some releases."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypedDict, get_args, get_origin

import msgspec
from pydantic import AliasChoices, BaseModel


@cache
def get_projection_decoder(model: Any) -> Callable[[bytes], Any]:
    """Return a function that decodes JSON to built-in values with only the keys of `model`, unvalidated."""
    return msgspec.json.Decoder(_build_projection_type(model)).decode


def _build_projection_type(annotation: Any) -> Any:
    """Return `annotation` with each pydantic model replaced by a TypedDict of its keys, all optional."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (list, dict):
        return origin[tuple(map(_build_projection_type, arguments))] if Any not in arguments else Any
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return str if annotation is str else Any
    field_types: dict[Any, Any] = {}
    for name, field in annotation.model_fields.items():
        alias = field.validation_alias or name
        field_types |= dict.fromkeys(
            alias.choices if isinstance(alias, AliasChoices) else [alias], _build_projection_type(field.annotation)
        )
    return TypedDict(annotation.__name__, field_types, total=False)  # type: ignore[operator]
