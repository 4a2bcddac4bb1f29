"""Arrow stream files that hold one record batch."""

from pathlib import Path

import pyarrow as pa

from galaxy_data.common.filesystem import replace_atomically


def write_batch(sink: pa.NativeFile, batch: pa.RecordBatch) -> None:
    """Write `batch` to `sink` as a complete Arrow stream."""
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)


def save_batch(path: Path, batch: pa.RecordBatch) -> None:
    """Write `batch` to `path` atomically."""
    with replace_atomically(path, concurrent=True) as temporary_path, pa.OSFile(str(temporary_path), "wb") as sink:
        write_batch(sink, batch)


def load_batch(path: Path) -> pa.RecordBatch:
    """Memory-map the batch at `path`, so that only the accessed pages are read."""
    return pa.ipc.open_stream(pa.memory_map(str(path))).read_next_batch()
