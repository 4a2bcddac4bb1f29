"""Renders the source catalog and downloads."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from galaxy_data.common.terminal import print_message, print_table

if TYPE_CHECKING:
    from galaxy_data.config.catalog import DownloadSpec, SourceSpec


def print_sources(descriptions: dict[str, dict[str, Any]]) -> None:
    rows = (
        [
            name,
            source["corpus"],
            "manual" if source["megabytes"] is None else round(source["megabytes"]),
            "yes" if source["on_disk"] else "no",
            source["licence"],
        ]
        for name, source in descriptions.items()
    )
    print_table(["source", "corpus", "MB", "on disk", "terms"], rows)
    raw_directory = Path(next(iter(descriptions.values()))["folder"]).parent
    print_message(f"Looked in {raw_directory}. Sizes are approximate.")


def print_pending_downloads(downloads: Iterable[tuple["SourceSpec", "DownloadSpec"]]) -> None:
    rows = ([source.name, round(download.megabytes), source.licence] for source, download in downloads)
    print_table(["source", "MB", "terms"], rows)


def print_fetch_result(raw_directory: Path) -> None:
    print_message(f"The sources are in {raw_directory}")
