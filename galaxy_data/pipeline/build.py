"""The public functions `build_unida` and `build_undial`."""

import inspect
import logging
from collections.abc import Callable, Collection, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate

from galaxy_data.common.errors import GalaxyError, translate_os_errors
from galaxy_data.common.paths import PathLike, get_raw_directory
from galaxy_data.common.terminal import create_progress
from galaxy_data.config.build import MIB, BuildConfig
from galaxy_data.config.catalog import CorpusName, SourceSpec
from galaxy_data.config.choices import Engine
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.directory import lock_output_directory, publish_corpus
from galaxy_data.corpus_format.input_checksums import hash_input_location
from galaxy_data.corpus_format.manifest import Manifest
from galaxy_data.corpus_format.overwrite import OverwriteGuard
from galaxy_data.corpus_tools.report.page import write_report
from galaxy_data.executors.factory import ExecutorConfig
from galaxy_data.executors.runner import TaskRunner
from galaxy_data.pipeline.appending import add_base_corpus, has_nothing_to_append, open_base_corpus
from galaxy_data.pipeline.held_out import HeldOutSignatures
from galaxy_data.pipeline.ingestion import estimate_uncompressed_size
from galaxy_data.pipeline.manifest_builder import build_manifest
from galaxy_data.pipeline.orchestration import run_pipeline
from galaxy_data.pipeline.selection import (
    SourceChoice,
    SourceInput,
    SourceLocator,
    SourceSelection,
    list_sources_to_download,
    parse_sources,
    select_sources,
)
from galaxy_data.pipeline.stored_sources import is_stored_corpus

logger = logging.getLogger(__name__)

# Below this input size, an in-process build finishes before worker processes would have started.
_MIN_PARALLEL_INPUT_BYTES = 8 * MIB


@translate_os_errors()
def build_corpus(
    corpus: CorpusName,
    /,
    out: PathLike | None = None,
    *,
    raw: PathLike | None = None,
    sources: SourceChoice | None = None,
    sample: bool = False,
    allow_missing: bool = False,
    exclude: Sequence[PathLike] | None = None,
    act_map: PathLike | None = None,
    config: PathLike | None = None,
    settings: dict[str, Any] | None = None,
    workers: int | None = None,
    engine: Engine | str = Engine.LOCAL,
    ray_address: str | None = None,
    keep_work: bool = False,
    append: bool = False,
    overwrite: bool = False,
    report: bool = True,
    quiet: bool = False,
) -> Manifest:
    """Build the corpus and return its manifest. Repeating the call resumes an interrupted build.

    Args:
        out: The output directory. Default: `data/unida` or `data/undial`.
        raw: A directory with one subdirectory per source. Default: the cache, to which sources are downloaded.
        sources: `NAME` or `NAME=PATH` strings, or a mapping of names to paths. A name that is not in the catalog
            reads the user's own logs, and a PATH may be a built corpus. Default: all sources of the corpus.
        sample: Read the bundled synthetic samples.
        allow_missing: Skip missing sources instead of raising an error.
        exclude: Test sets whose dialogs are excluded from the train split.
        act_map: For UniDA, a TOML file that maps the labels of the user's own logs to the unified acts.
        config: A TOML settings file.
        settings: Nested values, with the keys of the settings file, that override `config`.
        workers: The number of worker processes. Default: one per core.
        engine: `"local"` or `"ray"`.
        ray_address: The `HOST:PORT` of a running Ray cluster. It implies `engine="ray"`.
        keep_work: Keep the cached task results for the next build.
        append: Add the dialogs to the corpus in `out`, whose rows keep their ids and splits.
        overwrite: Replace the corpus in `out` even if data is lost.
        report: Write `report.html`.
        quiet: Show no progress bars or warnings.

    Raises:
        GalaxyError: An argument or an input file is invalid, or a download or file operation fails.
    """
    executor_config = ExecutorConfig.parse(engine, ray_address, workers)
    if act_map and corpus != "unida":
        raise GalaxyError("--act-map is for build-unida: UnDial has no acts")
    if append and overwrite:
        raise GalaxyError("give --append or --overwrite, not both")
    build_config = BuildConfig.resolve(config, settings)
    requested_sources = parse_sources(sources or ())

    directory = get_output_directory(corpus, out).expanduser().resolve()
    base = open_base_corpus(directory, corpus, build_config, bool(exclude)) if append else None
    guard = OverwriteGuard(directory, overwrite)
    # These checks precede the downloads. With a stored corpus, the kind and the sources are not yet known.
    if not (append or any(map(is_stored_corpus, requested_sources.values()))):
        guard.check_corpus_type(corpus, sample)
        if requested_sources:
            guard.check_sources(requested_sources)

    if not (raw or sample):
        downloads = list_sources_to_download(corpus, requested_sources, build_config)
        _download_sources(downloads, requested_sources, allow_missing, quiet)
    locator = SourceLocator(Path(raw).expanduser() if raw else None, sample)
    selection = select_sources(
        corpus, requested_sources, locator, build_config, act_map, exclude or (), allow_missing
    )
    if base:
        selection = add_base_corpus(selection, base, build_config)
        if has_nothing_to_append(selection):
            logger.info("Nothing to append: %s already has these files", directory)
            return base.manifest
    if sample and not selection.is_synthetic:
        raise GalaxyError("--sample would add made-up dialogs to a real corpus")
    if not selection.stored:
        guard.check_file_names(
            {item.source.name: [file.relative_path for file in item.files] for item in selection.inputs}
        )

    with lock_output_directory(directory) as work_directory:
        if base and Manifest.read(directory) != base.manifest:
            raise GalaxyError(f"--append: another build has just changed {directory}; run the command again")
        held_out = HeldOutSignatures(selection, build_config.get_read_config(), work_directory)
        is_small_input = _estimate_input_bytes(selection, held_out.pending_inputs) < _MIN_PARALLEL_INPUT_BYTES
        with executor_config.start(is_small_input) as executor, create_progress(not quiet) as progress:
            runner = TaskRunner(work_directory, executor, progress)
            built_sources, benchmark_entries = run_pipeline(runner, selection, held_out, build_config)
        locations = {
            name: hash_input_location(path, directory) for name, path in requested_sources.items() if path
        }
        manifest, shard_files = build_manifest(
            corpus,
            selection,
            built_sources,
            benchmark_entries,
            held_out.write_excluded_shards(),
            locations,
            build_config,
        )
        if not base:
            guard.check_manifest(manifest, shard_files)
        publish_corpus(directory, manifest, shard_files)
        if report:
            write_report(Corpus(directory, manifest, {shard.path for shard in manifest.shards}))
        if keep_work:
            # The write tasks cannot be reused: their shards have moved into the corpus.
            runner.retained_directories -= {
                result.directory for source in built_sources for result in source.write_results
            }
        else:
            runner.retained_directories.clear()
        runner.remove_unused()
    if runner.reused_count:
        logger.info("Reused %d finished tasks", runner.reused_count)
    return manifest


def get_output_directory(corpus: CorpusName, out: PathLike | None) -> Path:
    return Path("data", corpus) if out is None else Path(out)


def _bind_corpus[**P](
    build: Callable[Concatenate[CorpusName, P], Manifest], corpus: CorpusName
) -> Callable[P, Manifest]:
    """Bind the first argument of `build`. Unlike a `partial`, the result has a name, and works with `help`."""

    @wraps(build, assigned=("__module__", "__doc__"))
    def bound(*args: P.args, **kwargs: P.kwargs) -> Manifest:
        return build(corpus, *args, **kwargs)

    signature = inspect.signature(build)
    bound.__name__ = bound.__qualname__ = f"build_{corpus}"
    bound.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])  # type: ignore[attr-defined]
    return bound


build_unida = _bind_corpus(build_corpus, "unida")
build_undial = _bind_corpus(build_corpus, "undial")


def _download_sources(
    sources: list[SourceSpec], requested_names: Collection[str], allow_missing: bool, quiet: bool
) -> None:
    """Download the missing `sources`. A failure is an error if the build requires the source, else a warning."""
    if not sources:
        return
    from galaxy_data.pipeline.source_downloads import download_missing_sources  # `requests` is slow to import.

    failures = download_missing_sources(sources, get_raw_directory(), quiet)
    requires_all = not (requested_names or allow_missing)
    if any(requires_all or name in requested_names for name in failures):
        raise GalaxyError("\n".join(failures.values()))
    if not quiet:
        for message in failures.values():
            logger.warning("%s", message)


def _estimate_input_bytes(selection: SourceSelection, held_out_inputs: list[SourceInput]) -> int:
    files = (file for item in selection.inputs + held_out_inputs for file in item.files)
    shards = (shard for item in selection.stored for shard in item.select_shards("data"))
    return sum(map(estimate_uncompressed_size, files)) + sum(shard.size for shard in shards)
