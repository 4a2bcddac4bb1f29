"""What `label` and `tag` share: writing a copy of a corpus with columns of model predictions."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.paths import PathLike
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.directory import lock_output_directory, publish_corpus
from galaxy_data.corpus_format.manifest import FORMAT_VERSION, Manifest
from galaxy_data.corpus_format.overwrite import OverwriteGuard
from galaxy_data.corpus_format.writer import WrittenShard, assign_shard_paths

ShardCopier = Callable[[Path], list[tuple[Path, WrittenShard]]]
"""Given a work directory, writes a copy of each input shard, and returns them in order with their directories."""


def get_output_directory(corpus: PathLike, out: PathLike | None, suffix: str) -> Path:
    """Return the absolute path of `out`, which defaults to `<corpus>-<suffix>`."""
    return Path(out or f"{Path(corpus).expanduser().resolve()}-{suffix}").expanduser().resolve()


def write_annotated_copy(
    corpus: Corpus, directory: Path, manifest_changes: dict[str, Any], copy_shards: ShardCopier, overwrite: bool
) -> Manifest:
    """Publish the shards that `copy_shards` writes as a corpus in `directory`, and return its manifest."""
    if directory == corpus.directory.resolve():
        raise GalaxyError("--out is the corpus itself; choose another directory")
    manifest = corpus.manifest.model_copy(update=manifest_changes | {"format_version": FORMAT_VERSION})
    with lock_output_directory(directory) as work_directory:
        OverwriteGuard(directory, overwrite).check_manifest(manifest)
        copies = copy_shards(work_directory)
        fingerprint, shards = assign_shard_paths(
            [(shard.source, copy) for shard, (_, copy) in zip(manifest.shards, copies, strict=True)]
        )
        manifest = manifest.model_copy(update={"fingerprint": fingerprint, "shards": shards})
        publish_corpus(directory, manifest, [copy_directory / copy.name for copy_directory, copy in copies])
        shutil.rmtree(work_directory)
    return manifest
