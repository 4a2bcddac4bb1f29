"""The public function `tag`. Only its tasks import torch, which keeps the parent process small."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from galaxy_data.common.errors import translate_os_errors
from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.common.paths import PathLike
from galaxy_data.common.terminal import create_progress
from galaxy_data.config.choices import Engine
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import Manifest, Shard
from galaxy_data.corpus_format.writer import ShardWriter, WrittenShard
from galaxy_data.corpus_tools.report.page import write_report
from galaxy_data.executors.factory import ExecutorConfig
from galaxy_data.executors.runner import TaskRunner
from galaxy_data.executors.tasks import Task
from galaxy_data.workflows.annotation import get_output_directory, write_annotated_copy
from galaxy_model.artifacts.records import TaggerRecord
from galaxy_model.artifacts.run_directory import locate_run, locate_weights

if TYPE_CHECKING:
    from galaxy_model.inference.tagger import Tagger

# Below this size, one process finishes before the workers would have imported torch.
_MIN_PARALLEL_BYTES = 2**26


@dataclass(frozen=True)
class _TaggerReference:
    digest: str
    directory: Path = field(repr=False)  # A task's cache key is its arguments' repr, which `digest` settles.


@translate_os_errors()
def tag(
    run: PathLike,
    corpus: PathLike,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    engine: Engine | str = Engine.LOCAL,
    ray_address: str | None = None,
    overwrite: bool = False,
    report: bool = True,
    quiet: bool = False,
) -> Manifest:
    """Write a copy of a corpus with the columns `tagged_acts` and `tagged_act_probabilities`; return its manifest.

    Repeating the call resumes an interrupted one.

    Args:
        run: The directory or Hub repository of a tagger, from `train(task="acts")`.
        corpus: The directory of the corpus to tag.
        out: The output directory. Default: `<corpus>-tagged`.
        workers: The number of worker processes. Default: one per core.
        engine: `"local"` or `"ray"`.
        ray_address: The `HOST:PORT` of a running Ray cluster. It implies `engine="ray"`.
        overwrite: Replace the corpus in `out` even if data is lost.
        report: Write `report.html`.
        quiet: Show no progress bar.

    Raises:
        GalaxyError: The run or corpus cannot be read, or `out` cannot be replaced safely.
    """
    executor_config = ExecutorConfig.parse(engine, ray_address, workers)
    input_corpus, run_directory = Corpus.open(Path(corpus).expanduser().absolute()), locate_run(run).absolute()
    TaggerRecord.read(run_directory)
    tagger = _TaggerReference(compute_file_checksum(locate_weights(run_directory)), run_directory)

    def copy_shards(work_directory: Path) -> list[tuple[Path, WrittenShard]]:
        shards = input_corpus.manifest.shards
        tasks = [Task.create(tag_shard, input_corpus.directory, shard, tagger) for shard in shards]
        is_small = sum(shard.size for shard in shards) < _MIN_PARALLEL_BYTES
        with executor_config.start(is_small) as executor, create_progress(not quiet) as progress:
            results = TaskRunner(work_directory, executor, progress).run("Tagging", tasks)
        return [(result.directory, result.result) for result in results]

    directory = get_output_directory(corpus, out, "tagged")
    manifest = write_annotated_copy(input_corpus, directory, {"tagged_by": tagger.digest}, copy_shards, overwrite)
    if report:
        write_report(Corpus(directory, manifest, {shard.path for shard in manifest.shards}))
    return manifest


def tag_shard(
    output_directory: Path, corpus_directory: Path, shard: Shard, tagger: _TaggerReference
) -> WrittenShard:
    """Copy `shard`, with tags if it is a data shard."""
    from galaxy_model.inference.labeling import add_tagged_acts

    with ShardWriter(output_directory) as writer:
        for batch in Corpus.open(corpus_directory).iterate_batches(shard):
            tagged_batch = add_tagged_acts(_load_tagger(tagger), batch) if shard.kind == "data" else batch
            writer.add(shard.kind, shard.split, tagged_batch)
    return writer.shards[0]


@lru_cache(maxsize=1)
def _load_tagger(reference: _TaggerReference) -> "Tagger":
    from galaxy_model.artifacts.runs import TaggerRun
    from galaxy_model.inference.tagger import Tagger

    return Tagger(TaggerRun.open(reference.directory))
