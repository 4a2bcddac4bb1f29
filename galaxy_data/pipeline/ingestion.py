"""Schedules the first stages of a build: archive extraction, read and clean."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from galaxy_data.common.arrays import batch_by_size
from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.config.build import MIB, ReadConfig
from galaxy_data.config.logs import DISABLED
from galaxy_data.executors.runner import TaskRunner
from galaxy_data.executors.tasks import Task, TaskResult
from galaxy_data.inputs.archives import extract_archive, merge_extracted_files, select_archives
from galaxy_data.inputs.files import ARCHIVE_SUFFIX, InputFile, list_unmatched_paths
from galaxy_data.inputs.input_reader import LineCount
from galaxy_data.pipeline.selection import SourceInput
from galaxy_data.pipeline.stages.chunks import split_key_space
from galaxy_data.pipeline.stages.clean import CleanResult, clean_dialogs, clean_posts
from galaxy_data.pipeline.stages.read import ReadResult, read_jobs
from galaxy_data.readers.base import ReadJob, load_reader

_TYPICAL_COMPRESSION_RATIO = 8
_HIGH_MEMORY_ZSTD_BYTES = 64 * MIB
_CHUNKS_PER_PARTITION = 4


@dataclass
class IngestedSource:
    input: SourceInput
    checksums: dict[str, str] = field(default_factory=dict)
    """The checksum of each input file, by relative path."""
    skipped_counts: Counter[str] = field(default_factory=Counter)
    """The number of utterances that the reader skipped, by reason."""
    clean_results: list[TaskResult[CleanResult]] = field(default_factory=list)
    unread_files: list[str] = field(default_factory=list)
    """For a user's own logs, the relative paths of the files that were not read."""

    @property
    def unstored_counts(self) -> Counter[str]:
        """The number of utterances, by reason, that are dropped without an entry in the rejects."""
        return sum((Counter(task.result.non_turn_counts) for task in self.clean_results), self.skipped_counts)

    @property
    def dialog_count(self) -> int:
        """The number of dialogs read."""
        return sum(task.result.dialog_count for task in self.clean_results)


def ingest_sources(
    runner: TaskRunner, inputs: list[SourceInput], config: ReadConfig, signature_only: Collection[str] = ()
) -> list[IngestedSource]:
    """Extract, read and clean each of `inputs`. A source without utterances raises `GalaxyError`.

    The sources named in `signature_only` may be read without their slots and states.
    """
    sources = [IngestedSource(item) for item in inputs]
    source_files = _extract_archives(runner, sources, config)
    read_tasks = [
        _plan_read_tasks(item, files, config, item.source.name not in signature_only)
        for item, files in zip(inputs, source_files, strict=True)
    ]
    clean_tasks = []
    for ingested, read_results in zip(sources, runner.run_groups("Reading", read_tasks), strict=True):
        _record_read_results(ingested, [task.result for task in read_results], config)
        clean_tasks.append(
            _set_task_source(ingested.input, _plan_clean_tasks(ingested.input, read_results, config))
        )
    for ingested, clean_results in zip(sources, runner.run_groups("Cleaning", clean_tasks), strict=True):
        ingested.clean_results = clean_results
        if not any(task.result.utterance_count for task in clean_results):
            qualifier = " that match the selection" if ingested.skipped_counts else ""
            if ingested.unread_files:
                qualifier += f". Not read: {', '.join(sorted(ingested.unread_files)[:10])}"
            raise GalaxyError(
                f"{ingested.input.source.name}: {ingested.input.root} contains no utterances{qualifier}"
            )
    return sources


def estimate_uncompressed_size(file: InputFile) -> int:
    """Estimate the bytes of `file` after decompression, to size tasks."""
    is_compressed = file.compression or ARCHIVE_SUFFIX.search(file.relative_path)
    return file.size * (_TYPICAL_COMPRESSION_RATIO if is_compressed else 1)


def _set_task_source[T](item: SourceInput, tasks: Iterable[Task[T]]) -> list[Task[T]]:
    """Make the errors of `tasks` name the source."""
    return [replace(task, source=item.source.name) for task in tasks]


def _extract_archives(
    runner: TaskRunner, sources: list[IngestedSource], config: ReadConfig
) -> list[list[InputFile]]:
    """Return each source's files, with archives replaced by their members. Record the archives' checksums."""
    task_groups = []
    for ingested in sources:
        pattern = load_reader(ingested.input.source.reader).files
        archives = select_archives(ingested.input.files)
        tasks = [Task.create(extract_archive, archive, pattern, config.limits) for archive in archives]
        task_groups.append(_set_task_source(ingested.input, tasks))
    source_files = []
    for ingested, results in zip(sources, runner.run_groups("Unpacking", task_groups), strict=True):
        for task in results:
            ingested.checksums |= task.result.checksums
        if load_reader(ingested.input.source.reader).reports_unread_files:
            ingested.unread_files += list_unmatched_paths(ingested.input.root, ingested.input.files)
            ingested.unread_files += [
                relative_path for task in results for relative_path in task.result.unmatched_paths
            ]
        extracted_archives = [(task.directory, task.result) for task in results]
        source_files.append(merge_extracted_files(ingested.input.files, extracted_archives))
    return source_files


def _plan_read_tasks(
    item: SourceInput, files: list[InputFile], config: ReadConfig, reads_annotations: bool
) -> list[Task[ReadResult]]:
    """Batch small files into one task, and split large, uncompressed, line-delimited files by byte range."""
    reader = load_reader(item.source.reader)
    if item.source.reader == "logs" and not (item.rules.profile or item.rules.act_map):
        # An `--exclude` set contributes only its text, so it need not have the other columns that options name.
        unused_options = {"acts_column": None, "order_column": None, "split_column": DISABLED, "meta_columns": ()}
        config = config.model_copy(update={"logs": config.logs.model_copy(update=unused_options)})
    task_bytes = 2 * config.partition_bytes
    jobs: list[ReadJob] = []
    with prefix_errors(item.source.name):
        for job in reader.plan(files) if files else ():
            size = job.file.size
            if size > task_bytes and not job.file.compression and reader.is_line_delimited(job.file):
                starts = range(0, size, task_bytes)
                jobs += [replace(job, span=(start, min(start + task_bytes, size))) for start in starts]
            else:
                jobs.append(job)
        if not jobs:
            raise GalaxyError(f"{item.root} has none of its files: expected {reader.expected_files}")

    tasks = []
    for batch in batch_by_size(jobs, _estimate_job_size, task_bytes):
        high_memory = any(
            job.file.compression == "zst" and job.file.size > _HIGH_MEMORY_ZSTD_BYTES for job in batch
        )
        tasks.append(
            replace(
                Task.create(read_jobs, item.source.reader, batch, config, reads_annotations),
                high_memory=high_memory,
            )
        )
    return _set_task_source(item, tasks)


def _estimate_job_size(job: ReadJob) -> int:
    return job.span[1] - job.span[0] if job.span else estimate_uncompressed_size(job.file)


def _record_read_results(ingested: IngestedSource, results: list[ReadResult], config: ReadConfig) -> None:
    """Add `results` to `ingested`, and check each file's total against `config.limits.malformed_share`."""
    line_counts: dict[str, LineCount] = defaultdict(LineCount)
    for result in results:
        ingested.checksums |= result.checksums
        ingested.unread_files += result.unread_files
        ingested.skipped_counts.update(result.skipped_counts)
        for display_path, line_count in result.line_counts.items():
            line_counts[display_path].add(line_count)
    for display_path, line_count in line_counts.items():
        with prefix_errors(ingested.input.source.name), prefix_errors(display_path):
            line_count.check_malformed_share(config.limits.malformed_share)


def _plan_clean_tasks(
    item: SourceInput, read_results: list[TaskResult[ReadResult]], config: ReadConfig
) -> Iterator[Task[CleanResult]]:
    """Yield one task for each key range of the posts, then one for each chunk of dialogs."""
    post_paths = [task.directory / name for task in read_results for name in task.result.post_chunks]
    if post_paths:
        post_bytes = sum(task.result.post_bytes for task in read_results)
        for key_range in split_key_space(math.ceil(post_bytes / (_CHUNKS_PER_PARTITION * config.partition_bytes))):
            yield Task.create(clean_posts, post_paths, key_range, config.partition_bytes, item.rules)
    for task in read_results:
        for name in task.result.dialog_chunks:
            yield Task.create(clean_dialogs, task.directory / name, item.rules)
