"""The public function `sources`."""

from typing import Any

from galaxy_data.common.paths import PathLike, get_raw_directory
from galaxy_data.config.catalog import load_catalog
from galaxy_data.inputs.files import is_nonempty_path


def sources(raw: PathLike | None = None) -> dict[str, dict[str, Any]]:
    """Describe each source of the catalog: its corpus, download size, terms, and whether it is on disk.

    Args:
        raw: A directory with one subdirectory per source. Default: the cache.
    """
    raw_directory = get_raw_directory(raw)
    return {
        name: {
            "corpus": source.corpus or "benchmark",
            "megabytes": source.download and source.download.megabytes,
            "on_disk": is_nonempty_path(raw_directory / name),
            "folder": str(raw_directory / name),
            **source.model_dump(include={"title", "licence", "redistributable", "citation", "homepage"}),
        }
        for name, source in load_catalog().items()
    }
