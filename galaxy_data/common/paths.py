"""Paths of the package data and the user's cache."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PathLike = str | Path
PACKAGE_DIRECTORY = Path(__file__).parent.parent
# The data directories are inside the package in a wheel, and beside it in a checkout.
_DATA_ROOT = PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / "corpora").is_dir() else PACKAGE_DIRECTORY.parent
CORPORA_DIRECTORY = _DATA_ROOT / "corpora"
SCHEMAS_DIRECTORY = _DATA_ROOT / "schemas"


def get_cache_directory() -> Path:
    return Path(os.environ.get("GALAXY_DATA_CACHE") or user_cache_path("galaxy-data"))


def get_raw_directory(raw: PathLike | None = None) -> Path:
    """Return the directory with one subdirectory per source: `raw` if given, else the download cache."""
    return Path(raw).expanduser() if raw else get_cache_directory() / "raw"
