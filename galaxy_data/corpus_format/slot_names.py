"""Slot names that are shared across sources, from `schemas/slot_names.toml`."""

import re
import tomllib
from functools import cache

from galaxy_data.common.paths import SCHEMAS_DIRECTORY


@cache
def _load_slot_names() -> dict[str, str | None]:
    table = tomllib.loads((SCHEMAS_DIRECTORY / "slot_names.toml").read_text(encoding="utf-8"))
    names = {native_name: name for name, native_names in table["names"].items() for native_name in native_names}
    return names | dict.fromkeys(table["ignored"])


@cache
def to_token_name(name: str) -> str:
    r"""Convert a domain, slot or act name to one that matches `[a-z]\w+`, as special tokens require."""
    name = re.sub(r"[\W_]+", "_", name.lower()).strip("_")
    return name if re.fullmatch(r"[a-z]\w+", name) else f"x_{name}"


@cache
def unify_slot_name(source: str, domain: str, slot: str) -> str | None:
    """Return the shared name of the snake_case `slot`, or None if it annotates something that is not a value."""
    names = _load_slot_names()
    keys = (f"{source}:{domain}.{slot}", f"{source}:{slot}", f"{domain}.{slot}", slot)
    return next((names[key] for key in keys if key in names), to_token_name(slot))


@cache
def list_slot_synonyms(slot: str) -> tuple[str, ...]:
    """Return the one-word native names of `slot`, such as "cuisine" for `food`. Qualified names are included."""
    native_names = (
        key.rpartition(".")[2] for key, name in _load_slot_names().items() if name == slot and ":" not in key
    )
    return tuple(name for name in native_names if name.isalpha() and slot != "name")
