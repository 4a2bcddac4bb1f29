"""Byte streams that decompress and checksum a file in one pass."""

import bz2
import gzip
import hashlib
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any

from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.config.build import MIB, InputLimits
from galaxy_data.inputs.files import InputFile


def _open_zstd(raw_file: IO[bytes]) -> Any:
    from compression import zstd  # Not at module level: training imports this module on Python 3.12.

    # Pushshift dumps declare a 2 GiB window.
    return zstd.open(raw_file, options={zstd.DecompressionParameter.window_log_max: 31})


def _get_corruption_errors() -> tuple[type[Exception], ...]:
    from compression.zstd import ZstdError

    return EOFError, OSError, zlib.error, lzma.LZMAError, ZstdError, zipfile.BadZipFile, tarfile.TarError


_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": _open_zstd,
}


class _CallbackReader(io.RawIOBase):
    """A read-only stream that passes each block read from `stream` to `on_read`."""

    def __init__(self, stream: Any, on_read: Callable[[memoryview], object]) -> None:
        self._stream, self._on_read = stream, on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count = self._stream.readinto(buffer)
        self._on_read(memoryview(buffer)[:byte_count])
        return byte_count


class SpanStream:
    """The lines that start within the bytes `start` to `stop` of `file`. `digest` covers exactly that range."""

    def __init__(self, file: IO[bytes], start: int, stop: int) -> None:
        self._file, self._remaining = file, stop - start
        self.digest = hashlib.sha256()
        file.seek(max(start - 1, 0))
        last_bytes = file.read(1) if start else b"\n"
        while last_bytes and not last_bytes.endswith(b"\n") and self._remaining > 0:
            last_bytes = self.readline(MIB)

    def read(self, size: int) -> bytes:
        return self._consume(self._file.read(max(min(size, self._remaining), 0)))

    def readline(self, size: int) -> bytes:
        """Read to the end of the line, which may lie beyond `stop`."""
        return self._consume(self._file.readline(size))

    def _consume(self, data: bytes) -> bytes:
        self.digest.update(memoryview(data)[: max(self._remaining, 0)])
        self._remaining -= len(data)
        return data


class ExpansionGuard:
    """Rejects decompression bombs: files whose compression ratio exceeds `limits.expansion`."""

    def __init__(self, compressed_size: int, limits: InputLimits) -> None:
        self._max_ratio = limits.expansion
        self._remaining_bytes = max(compressed_size * limits.expansion, limits.free_expansion_mb * MIB)

    def consume(self, size: int) -> None:
        """Count `size` decompressed bytes, and raise GalaxyError if the total exceeds the limit."""
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise GalaxyError(f"decompresses to more than {self._max_ratio} times its size (limits.expansion)")


@contextmanager
def read_ahead(read_block: Callable[[], bytes]) -> Iterator[Iterator[bytes]]:
    """Yield the non-empty results of `read_block`. A thread reads the next while the caller parses the last."""

    def iterate_blocks() -> Iterator[bytes]:
        future = executor.submit(read_block)
        while block := future.result():
            future = executor.submit(read_block)
            yield block

    with ThreadPoolExecutor(1) as executor:
        yield iterate_blocks()


@contextmanager
def translate_corruption_errors(display_path: str) -> Iterator[None]:
    """Convert decompression and archive errors to a GalaxyError that names `display_path`."""
    with prefix_errors(display_path):
        try:
            yield
        except _get_corruption_errors() as error:
            if getattr(error, "errno", None):  # An OS error, such as a full disk, is not corruption.
                raise
            raise GalaxyError(f"the file is truncated or damaged ({error})") from None


@contextmanager
def open_stream(file: InputFile, limits: InputLimits, checksums: dict[str, str]) -> Iterator[IO[bytes]]:
    """Yield the decompressed bytes of `file`, and store its SHA-256 in `checksums` when the block ends."""
    digest = hashlib.sha256()
    with translate_corruption_errors(file.display_path), open(file.path, "rb", buffering=0) as raw_file:
        stream = io.BufferedReader(_CallbackReader(raw_file, digest.update))
        if file.compression:
            if not file.size:
                raise EOFError("it is empty")
            guard = ExpansionGuard(file.size, limits)
            decompressed = _DECOMPRESSORS[file.compression](stream)
            stream = io.BufferedReader(_CallbackReader(decompressed, lambda block: guard.consume(len(block))))
        yield stream
        # Read to EOF, to complete the digest and to verify a compressed stream's trailer.
        while not stream.closed and stream.read(2**16):
            pass
    checksums[file.relative_path] = digest.hexdigest()
