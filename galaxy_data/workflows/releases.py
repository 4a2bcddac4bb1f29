"""Locates the release of a benchmark."""

from pathlib import Path

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.paths import PathLike, get_raw_directory
from galaxy_data.config.catalog import load_catalog


def locate_task_release(task: str, raw: PathLike | None, quiet: bool) -> Path:
    """Return the directory of the release of `task`.

    `raw` is the release itself, or has one subdirectory per source. If it is None, the release is downloaded to
    the cache unless it is already there.
    """
    benchmarks = [name for name, source in load_catalog().items() if source.benchmark]
    if task not in benchmarks:
        raise GalaxyError(
            f"--task must be one of the catalog's benchmarks ({', '.join(benchmarks)}), got '{task}'"
        )
    if not raw:
        from galaxy_data.pipeline.fetch import fetch

        fetch([task], quiet=quiet)
    raw_directory = get_raw_directory(raw)
    return raw_directory / task if (raw_directory / task).exists() else raw_directory
