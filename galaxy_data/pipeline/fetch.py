"""The public function `fetch`."""

import logging
from collections.abc import Iterable
from pathlib import Path

from galaxy_data.common.errors import GalaxyError, translate_os_errors
from galaxy_data.common.paths import PathLike, get_raw_directory
from galaxy_data.config.catalog import load_catalog
from galaxy_data.inputs.files import is_nonempty_path
from galaxy_data.pipeline.selection import parse_sources
from galaxy_data.pipeline.source_downloads import download_missing_sources

logger = logging.getLogger(__name__)


@translate_os_errors()
def fetch(sources: Iterable[str] = (), *, raw: PathLike | None = None, quiet: bool = False) -> Path:
    """Download the missing sources, and return the directory that has one subdirectory per source.

    Args:
        sources: Source names. Default: all sources that can be downloaded automatically.
        raw: The download directory. Default: the cache.
        quiet: Show no progress bars.

    Raises:
        GalaxyError: A name is unknown, a download fails, or a requested source needs a manual download.
    """
    catalog, raw_directory, requested_sources = load_catalog(), get_raw_directory(raw), parse_sources(sources)
    if unknown_names := [name for name, path in requested_sources.items() if path or name not in catalog]:
        raise GalaxyError(f"unknown source {unknown_names[0]!r}; `galaxy-data sources` lists the names")
    selected_sources = [
        source for name, source in catalog.items() if name in requested_sources or not requested_sources
    ]
    failures = download_missing_sources(selected_sources, raw_directory, quiet)
    for source in selected_sources:
        if source.manual and not is_nonempty_path(raw_directory / source.name):
            instructions = f"{source.name}: {source.manual}, and put them in {raw_directory / source.name}"
            if requested_sources:
                failures[source.name] = instructions
            else:
                logger.info("%s", instructions)
    if failures:
        raise GalaxyError("\n".join(failures.values()))
    return raw_directory
