"""The public function `label`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from galaxy_data.common.arrow_io import load_batch, save_batch
from galaxy_data.common.cache import compute_cache_key
from galaxy_data.common.errors import translate_os_errors
from galaxy_data.common.paths import PathLike
from galaxy_data.common.terminal import create_progress
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import Manifest, Shard
from galaxy_data.corpus_format.writer import ShardWriter, WrittenShard
from galaxy_data.workflows.annotation import get_output_directory, write_annotated_copy
from galaxy_model.inference.labeling import add_predicted_acts
from galaxy_model.inference.model import Model, load_model
from galaxy_model.runtime.choices import Device


@translate_os_errors()
def label(
    run: PathLike,
    corpus: PathLike,
    out: PathLike | None = None,
    *,
    context_tokens: int | None = None,
    device: Device | str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Manifest:
    """Write a copy of a corpus with the columns `predicted_acts` and `gates`, and return its manifest.

    Repeating the call resumes an interrupted one.

    Args:
        run: The directory or Hub repository of the run that predicts the acts.
        corpus: The directory of the corpus to label.
        out: The output directory. Default: `<corpus>-labeled`.
        context_tokens: The maximum number of tokens per context; fewer are faster. Default: the run's.
        device: `"auto"` (the default), `"cpu"`, `"cuda"` or `"mps"`.
        overwrite: Replace the corpus in `out` even if data is lost.
        quiet: Show no progress bar.

    Raises:
        GalaxyError: The run or corpus cannot be read, or `out` cannot be replaced safely.
    """
    input_corpus, model = Corpus.open(corpus), load_model(run, device or Device.AUTO)
    context_config = model.example_builder.context_config.apply_overrides({"context_tokens": context_tokens})
    model.example_builder = replace(model.example_builder, context_config=context_config)

    def copy_shards(work_directory: Path) -> list[tuple[Path, WrittenShard]]:
        copies = []
        with create_progress(not quiet, show_count=False) as progress:
            dialog_count = sum(input_corpus.manifest.splits.values())
            advance = partial(progress.advance, progress.add_task("Labeling", total=dialog_count))
            for index, shard in enumerate(input_corpus.manifest.shards):
                shard_directory = work_directory / str(index)
                shard_directory.mkdir(exist_ok=True)
                with ShardWriter(shard_directory) as writer:
                    for batch in _label_shard(model, input_corpus, shard, work_directory, advance):
                        writer.add(shard.kind, shard.split, batch)
                copies.append((shard_directory, writer.shards[0]))
        return copies

    directory, changes = get_output_directory(corpus, out, "labeled"), {"predicted_by": model.run.weights_digest}
    return write_annotated_copy(input_corpus, directory, changes, copy_shards, overwrite)


def _label_shard(
    model: Model, corpus: Corpus, shard: Shard, cache_directory: Path, advance: Callable[[float], object]
) -> Iterator[pa.RecordBatch]:
    """Yield the batches of `shard`, with predictions if it is a data shard. They are cached, for resuming."""
    if shard.kind != "data":
        yield from corpus.iterate_batches(shard)
        return
    for index, batch in enumerate(corpus.iterate_batches(shard)):
        cache_path = cache_directory / compute_cache_key(
            (model.run.weights_digest, model.example_builder.context_config.context_tokens, shard.sha256, index)
        )
        if cache_path.exists():
            advance(len(batch))
        else:
            save_batch(cache_path, add_predicted_acts(model, batch, advance))
        yield load_batch(cache_path)
