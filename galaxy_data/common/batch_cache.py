"""Cached record batches. A CRC-32 follows the Arrow stream, so that a corrupt file is a cache miss."""

import zlib
from pathlib import Path

import pyarrow as pa

from galaxy_data.common.arrow_io import load_batch, write_batch
from galaxy_data.common.filesystem import replace_atomically

_CHECKSUM_BYTES = 4


def _compute_checksum(content: pa.Buffer) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def load_cached_batch(path: Path) -> pa.RecordBatch | None:
    """Memory-map the batch at `path`. Return None if the file is missing, unreadable or corrupt."""
    try:
        with pa.memory_map(str(path)) as file:
            content = file.read_buffer(max(file.size() - _CHECKSUM_BYTES, 0))
            is_intact = file.read() == _compute_checksum(content)
        return load_batch(path) if is_intact else None
    except (OSError, pa.ArrowInvalid):
        return None


def save_cached_batch(path: Path, batch: pa.RecordBatch) -> None:
    """Write `batch` and its checksum to `path`. Other processes may write the same cache entry."""
    path.parent.mkdir(parents=True, exist_ok=True)
    sink = pa.BufferOutputStream()
    write_batch(sink, batch)
    content = sink.getvalue()
    with replace_atomically(path, concurrent=True) as temporary_path, temporary_path.open("wb") as file:
        file.write(content)
        file.write(_compute_checksum(content))
