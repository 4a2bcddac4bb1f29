"""Signatures of the held-out dialogs of catalog sources, and of the test sets given with `--exclude`."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import to_numpy
from galaxy_data.common.arrow_io import load_batch, save_batch
from galaxy_data.common.batch_cache import load_cached_batch, save_cached_batch
from galaxy_data.common.cache import compute_cache_key
from galaxy_data.common.paths import get_cache_directory
from galaxy_data.config.build import ReadConfig
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.manifest import Manifest
from galaxy_data.corpus_format.writer import ShardWriter, WrittenShard
from galaxy_data.pipeline.ingestion import IngestedSource
from galaxy_data.pipeline.segmentation import extract_signatures
from galaxy_data.pipeline.selection import SourceInput, SourceSelection
from galaxy_data.pipeline.stages.chunks import get_held_out_path
from galaxy_data.pipeline.stages.deduplicate import HeldOutSet


class HeldOutSignatures:
    """One signature file in `work_directory` for each checked source and excluded test set of `selection`.

    A catalog source's signatures are also kept in the user's cache, keyed by its input files. Those of an excluded
    test set are private, and are stored only in the corpus, from which a later build inherits them.
    """

    def __init__(self, selection: SourceSelection, config: ReadConfig, work_directory: Path) -> None:
        self._selection, self._work_directory = selection, work_directory
        directory = work_directory / "held-out"
        directory.mkdir(exist_ok=True)
        inputs = selection.benchmarks + selection.excluded
        corpora = {item.corpus.directory: item.corpus for item in selection.stored}.values()
        self._inherited = [
            (corpus, shard) for corpus in corpora for shard in corpus.manifest.select_shards("excluded")
        ]
        self._paths: dict[str, Path] = {}
        for name in [item.source.name for item in inputs] + [shard.source for _, shard in self._inherited]:
            checksums = [shard.sha256 for _, shard in self._inherited if shard.source == name]
            logs_config = None if name in load_catalog() else config.logs
            key = compute_cache_key(
                ([item for item in inputs if item.source.name == name], checksums, logs_config)
            )
            self._paths[name] = path = directory / f"{name}-{key}.arrow"
            may_be_cached = name in load_catalog() and not path.exists()
            if may_be_cached and (signatures := load_cached_batch(_get_cache_path(path))) is not None:
                save_batch(path, signatures)
        self.pending_inputs: list[SourceInput] = [
            item for item in inputs if not self._paths[item.source.name].exists()
        ]
        """The inputs without a signature file. They must be ingested and passed to `save_signatures`."""

    def save_signatures(self, ingested_sources: list[IngestedSource]) -> None:
        for name, path in self._paths.items():
            if path.exists():
                continue
            parts = [corpus.read_shard(shard) for corpus, shard in self._inherited if shard.source == name]
            parts += [_load_signatures(item) for item in ingested_sources if item.input.source.name == name]
            save_batch(path, signatures := _merge_signatures(parts))
            if name in load_catalog():
                with suppress(OSError):  # If the cache is not writable, the next build recomputes the signatures.
                    save_cached_batch(_get_cache_path(path), signatures)

    @property
    def sets(self) -> list[HeldOutSet]:
        return [HeldOutSet(name, path) for name, path in self._paths.items()]

    def list_unchecked_sets(self, manifest: Manifest) -> list[HeldOutSet]:
        """Return the sets that the train split of a stored corpus has not been checked against."""
        excluded_counts = {shard.source: shard.rows for shard in manifest.select_shards("excluded")}
        return [
            HeldOutSet(name, path)
            for name, path in self._paths.items()
            # An excluded set contains the inherited one of its name, so an equal size means an equal set.
            if excluded_counts.get(name) != len(load_batch(path))
            and not (name in load_catalog() and self._selection.was_checked(manifest, name))
        ]

    def write_excluded_shards(self) -> list[tuple[str, Path, WrittenShard]]:
        """Write a shard for each excluded test set. Return their names, directories and shards."""
        shards = []
        for name in sorted(self._paths.keys() - load_catalog().keys()):
            (directory := self._work_directory / f"excluded-{name}").mkdir(exist_ok=True)
            with ShardWriter(directory) as writer:
                writer.add("excluded", None, load_batch(self._paths[name]))
            shards.append((name, directory, writer.shards[0]))
        return shards


def _load_signatures(ingested: IngestedSource) -> pa.RecordBatch:
    """Return those of a catalog source's validation and test dialogs, or of all dialogs of an excluded set."""
    paths = [task.directory / chunk.file_name for task in ingested.clean_results for chunk in task.result.chunks]
    if ingested.input.source.name in load_catalog():
        return pa.concat_batches([load_batch(get_held_out_path(path)) for path in paths])
    return pa.concat_batches([extract_signatures(load_batch(path), templated=False) for path in paths])


def _merge_signatures(parts: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Concatenate `parts`, without the dialogs that an earlier part has."""
    merged = parts[0]
    for part in parts[1:]:
        is_new = ~np.isin(to_numpy(part["whole"]), to_numpy(merged["whole"]))
        merged = pa.concat_batches([merged, part.filter(is_new)])
    return merged


def _get_cache_path(path: Path) -> Path:
    return get_cache_directory() / "signatures" / path.name
