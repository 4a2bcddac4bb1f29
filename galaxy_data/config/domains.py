"""Unified domain names, from `schemas/domains.toml`, and snake_case slot names."""

import re
import tomllib
from functools import cache

from galaxy_data.common.paths import SCHEMAS_DIRECTORY

_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


@cache
def to_snake_case(name: str) -> str:
    """Convert `leaveAt`, `price range` or `name.movie` to `leave_at`, `price_range` or `name_movie`."""
    return re.sub(r"[\W_]+", "_", _CAMEL_CASE_BOUNDARY.sub("_", name)).strip("_").lower()


@cache
def load_domain_table() -> dict[str, str]:
    """Return the unified domain of each listed name. A unified domain maps to itself."""
    table = tomllib.loads((SCHEMAS_DIRECTORY / "domains.toml").read_text(encoding="utf-8"))
    return {name: domain for domain, native_names in table.items() for name in (domain, *native_names)}


def unify_domain(native_name: str) -> str:
    """Return the unified domain of `native_name`, or the name in snake_case if the table does not list it."""
    table, name = load_domain_table(), to_snake_case(native_name)
    return table.get(name) or table.get(re.sub(r"_\d+$", "", name), name)
