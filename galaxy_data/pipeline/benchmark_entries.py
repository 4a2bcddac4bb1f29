"""The manifest's record of the held-out sets that a train split was checked against."""

from collections import Counter

from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.manifest import BenchmarkEntry
from galaxy_data.pipeline.selection import SourceSelection, list_checked_sources
from galaxy_data.pipeline.stored_sources import Precedence


def merge_benchmark_entries(
    selection: SourceSelection, current_entries: dict[str, BenchmarkEntry]
) -> dict[str, BenchmarkEntry]:
    """Combine this build's checks with those of its stored corpora.

    A catalog source is listed only if the corpus has a catalog source that it concerns, or if a dialog matched it.
    """
    manifests = [item.corpus.manifest for item in selection.stored]
    names = [source.name for source in list_checked_sources(selection.source_names)]
    names += [*current_entries, *(name for manifest in manifests for name in manifest.benchmarks)]
    entries = {name: _merge_entry(name, selection, current_entries.get(name)) for name in dict.fromkeys(names)}
    return {name: entry for name, entry in entries.items() if entry}


def _merge_entry(name: str, selection: SourceSelection, current: BenchmarkEntry | None) -> BenchmarkEntry | None:
    found_counts = Counter(current.found_in_train if current else {})
    held_out_count = 0
    for item in selection.stored:
        if earlier := item.corpus.manifest.benchmarks.get(name):
            found_counts[item.source.name] += earlier.found_in_train.get(item.source.name, 0)
            held_out_count = max(held_out_count, earlier.held_out_dialogs)
    found_counts = +found_counts  # Unary plus removes the zero counts.

    # The base keeps its training rows, even if they match the held-out dialogs of a source that is appended.
    base_names = {item.source.name for item in selection.stored if item.precedence == Precedence.BASE}
    is_appended = name in selection.source_names and name not in base_names

    def is_relevant_source(source_name: str) -> bool:
        if (
            name not in load_catalog()
            or source_name in found_counts
            or (is_appended and source_name in base_names)
        ):
            return True
        return source_name in load_catalog() and load_catalog()[name] in list_checked_sources([source_name])

    was_checked = [False for item in selection.inputs if is_relevant_source(item.source.name)] + [
        selection.was_checked(item.corpus.manifest, name)
        for item in selection.stored
        if is_relevant_source(item.source.name)
    ]
    # The held-out splits of a build's own sources are always checked, and need no entry.
    is_own_source = (
        name in selection.source_names and name in load_catalog() and not load_catalog()[name].benchmark
    )
    if not was_checked or (is_own_source and not found_counts):
        return None
    return BenchmarkEntry(
        checked=current is not None or is_own_source or all(was_checked),
        held_out_dialogs=current.held_out_dialogs if current else held_out_count,
        found_in_train=dict(found_counts),
    )
