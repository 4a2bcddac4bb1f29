"""The read stage: parses a source's input into chunks of dialogs, or of posts that the clean stage assembles."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrow_io import save_batch
from galaxy_data.common.hashing import hash_strings
from galaxy_data.config.build import ReadConfig
from galaxy_data.inputs.input_reader import InputReader, LineCount
from galaxy_data.readers.base import RAW_DIALOG_SCHEMA, USER, Dialog, Reader, ReadJob, Turn, load_reader

_DIALOGS_PER_BATCH = 512


@dataclass
class ReadResult:
    dialog_chunks: list[str] = field(default_factory=list)
    """File names of chunks of `RAW_DIALOG_SCHEMA`."""
    post_chunks: list[str] = field(default_factory=list)
    """File names of chunks in the reader's own schema, sorted stably by `key`: a key range is a slice of each."""
    post_bytes: int = 0
    checksums: dict[str, str] = field(default_factory=dict)
    line_counts: dict[str, LineCount] = field(default_factory=dict)
    skipped_counts: dict[str, int] = field(default_factory=dict)
    unread_files: list[str] = field(default_factory=list)


def read_jobs(
    output_directory: Path, reader_name: str, jobs: list[ReadJob], config: ReadConfig, reads_annotations: bool
) -> ReadResult:
    """Run `jobs` with the reader `reader_name`, and write chunks of about `config.partition_bytes`."""
    input_reader = InputReader(config, reads_annotations)
    result = ReadResult(
        checksums=input_reader.checksums,
        line_counts=input_reader.line_counts,
        skipped_counts=input_reader.skipped_counts,
        unread_files=input_reader.unread_files,
    )

    def write_chunk(batches: list[pa.RecordBatch], is_dialog_batch: bool) -> None:
        chunk = pa.concat_batches(batches)
        batches.clear()
        name = f"{len(result.dialog_chunks) + len(result.post_chunks)}.arrow"
        if not is_dialog_batch:
            keys = hash_strings(chunk["group"])
            chunk = chunk.append_column("key", pa.array(keys)).take(np.argsort(keys, kind="stable"))
            result.post_bytes += chunk.nbytes
        (result.dialog_chunks if is_dialog_batch else result.post_chunks).append(name)
        save_batch(output_directory / name, chunk)

    # A thread writes each chunk while the next is parsed: large dumps are read by only half of the workers.
    with ThreadPoolExecutor(1) as writer:
        pending_write = writer.submit(lambda: None)
        for batches, is_dialog_batch in _group_into_chunks(
            _read_batches(load_reader(reader_name), input_reader, jobs), config.partition_bytes
        ):
            pending_write.result()
            pending_write = writer.submit(write_chunk, batches, is_dialog_batch)
        pending_write.result()
    return result


def _group_into_chunks(
    batches: Iterator[pa.RecordBatch], chunk_bytes: int
) -> Iterator[tuple[list[pa.RecordBatch], bool]]:
    """Yield the batches of each chunk, and whether they hold dialogs or posts, whose schemas differ."""
    buffers: dict[bool, list[pa.RecordBatch]] = {True: [], False: []}
    buffered_bytes = dict.fromkeys(buffers, 0)
    for batch in batches:
        is_dialog_batch = batch.schema == RAW_DIALOG_SCHEMA
        buffers[is_dialog_batch].append(batch)
        buffered_bytes[is_dialog_batch] += batch.nbytes
        if buffered_bytes[is_dialog_batch] >= chunk_bytes:
            yield buffers[is_dialog_batch], is_dialog_batch
            buffers[is_dialog_batch], buffered_bytes[is_dialog_batch] = [], 0
    yield from ((buffer, is_dialog_batch) for is_dialog_batch, buffer in buffers.items() if buffer)


def _read_batches(reader: Reader, input_reader: InputReader, jobs: list[ReadJob]) -> Iterator[pa.RecordBatch]:
    dialogs: list[Dialog] = []
    display_paths: list[str] = []
    for job in jobs:
        for item in reader.read(input_reader, job):
            if isinstance(item, Dialog):
                dialogs.append(item)
                display_paths.append(job.file.display_path)
            elif len(item):
                yield item
            if len(dialogs) == _DIALOGS_PER_BATCH:
                yield _make_dialog_batch(dialogs, display_paths)
                dialogs, display_paths = [], []
    for relative_path, location in input_reader.malformed_lines:
        dialogs.append(Dialog(relative_path, None, [Turn(USER, "", location, reason="malformed")]))
        display_paths.append(relative_path)
    if dialogs:
        yield _make_dialog_batch(dialogs, display_paths)


def _make_dialog_batch(dialogs: list[Dialog], display_paths: list[str]) -> pa.RecordBatch:
    return pa.record_batch([*zip(*dialogs, strict=True), display_paths], schema=RAW_DIALOG_SCHEMA)
