"""File access for readers: JSON documents and line records, with size limits and checksums."""

import codecs
import io
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
from pydantic import TypeAdapter, ValidationError

from galaxy_data.common.errors import GalaxyError, format_validation_error, prefix_errors
from galaxy_data.config.build import MIB, ReadConfig
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.projection import get_projection_decoder
from galaxy_data.inputs.streams import SpanStream, open_stream, read_ahead

ByteRange = tuple[int, int]
_BLOCK_BYTES = MIB
_EARLY_ABORT_MALFORMED_LINES = 1000
"""Reading stops early once more lines than this, and more than half of all lines, are malformed."""


class LineBlock(NamedTuple):
    data: bytes
    line_numbers: range
    location: str
    """`location.format(line_number)` identifies a line in error messages."""


@dataclass
class LineCount:
    total_count: int = 0
    malformed_count: int = 0
    first_error: str = ""

    def add(self, other: "LineCount") -> None:
        self.total_count += other.total_count
        self.malformed_count += other.malformed_count
        self.first_error = self.first_error or other.first_error

    def check_malformed_share(self, max_malformed_fraction: float) -> None:
        """Raise GalaxyError if more than `max_malformed_fraction` of the lines are malformed."""
        if self.malformed_count > max_malformed_fraction * self.total_count:
            raise GalaxyError(
                f"{self.malformed_count:,} of {self.total_count:,} lines are malformed, more than the "
                f"{max_malformed_fraction * 100:g}% allowed (limits.malformed_share). "
                f"The first is {self.first_error}"
            )


def make_encoding_error(line_number: int, encoding: str) -> GalaxyError:
    return GalaxyError(
        f"line {line_number} is not {encoding.removesuffix('-sig').upper()} text. Save the file "
        "as UTF-8 or, for your own data, name its encoding, as in --encoding cp1252 or utf-16"
    )


@cache
def _get_type_adapter(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(model)


@dataclass
class InputReader:
    """Opens input files, and accumulates their checksums and line counts for the manifest."""

    settings: ReadConfig
    reads_annotations: bool = True
    """False if only the dialogs' signatures are needed, so that a reader may skip slots and states."""
    checksums: dict[str, str] = field(default_factory=dict)
    line_counts: dict[str, LineCount] = field(default_factory=dict)
    malformed_lines: list[tuple[str, str]] = field(default_factory=list)
    """The file and line of each malformed line. Its text is never stored, because it may contain PII."""
    skipped_counts: Counter[str] = field(default_factory=Counter)
    """Counts, by reason, of the utterances that the user's selection excludes. They are not stored."""
    unread_files: list[str] = field(default_factory=list)
    """The relative paths of the files that turned out to hold no messages."""
    _line_set_cache: dict[str, frozenset[str]] = field(default_factory=dict)

    def open_binary(self, file: InputFile) -> Any:
        """Return a context manager for the decompressed bytes of `file`."""
        return open_stream(file, self.settings.limits, self.checksums)

    def read_document(self, file: InputFile) -> bytes:
        """Return the decompressed bytes of `file` without a UTF-8 byte order mark."""
        max_size = self.settings.limits.document_mb * MIB
        with self.open_binary(file) as stream:
            data = b"" if file.size > max_size else stream.read(max_size + 1 if file.compression else file.size)
            if max(file.size, len(data)) > max_size:
                raise GalaxyError(
                    f"a document must not exceed {max_size // MIB:,} MiB (limits.document_mb); "
                    "JSON lines may be of any size"
                )
        return data.removeprefix(codecs.BOM_UTF8)

    def read_json[T](self, file: InputFile, model: type[T], data: bytes | None = None) -> T:
        """Parse `data`, by default the contents of `file`, as JSON and validate it as `model`."""
        data, model_type = self.read_document(file) if data is None else data, cast(Hashable, model)
        with suppress(ValueError, RecursionError):
            return _get_type_adapter(model_type).validate_python(get_projection_decoder(model_type)(data))
        try:
            return _get_type_adapter(model_type).validate_json(data)  # Slower, but its errors give the line.
        except ValidationError as error:
            raise GalaxyError(f"{file.display_path}: {format_validation_error(error)}") from None

    @contextmanager
    def open_text(self, file: InputFile, encoding: str = "utf-8-sig") -> Iterator[Iterator[str]]:
        """Yield the lines of `file`, with their terminators. Errors in the block are prefixed with its path."""
        with self.open_binary(file) as stream:
            text_stream = io.TextIOWrapper(stream, encoding, newline="")
            yield self._iterate_text_lines(text_stream)
            text_stream.detach()

    def read_line_set(self, file: InputFile) -> frozenset[str]:
        """Return the non-empty lines of `file`. The result is cached, because many jobs share a split list."""
        if file.display_path not in self._line_set_cache:
            with self.open_text(file) as lines:
                entries = frozenset(line.strip(", \t\r\n") for line in lines)
            self._line_set_cache[file.display_path] = entries - {""}
        return self._line_set_cache[file.display_path]

    def _iterate_text_lines(self, text_stream: io.TextIOWrapper) -> Iterator[str]:
        max_size, line_number = self.settings.limits.record_mb * MIB, 0
        try:
            while line := text_stream.readline(max_size + 1):
                line_number += 1
                if len(line) > max_size:
                    raise self._make_line_length_error(f"line {line_number}")
                yield line
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line_number += error.object[: error.start].count(b"\n")
            raise make_encoding_error(line_number + 1, text_stream.encoding) from None

    def read_text(self, file: InputFile, encoding: str) -> str:
        """Return the whole text of `file`."""
        data = self.read_document(file)
        try:
            return data.decode(encoding)
        except UnicodeError as error:
            line_number = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise GalaxyError(f"{file.display_path}: {make_encoding_error(line_number, encoding)}") from None

    def _make_line_length_error(self, location: str) -> GalaxyError:
        return GalaxyError(f"{location} is longer than {self.settings.limits.record_mb} MiB (limits.record_mb)")

    def iterate_records[T](
        self,
        file: InputFile,
        span: ByteRange | None,
        parse: Callable[[bytes], T],
        parse_block: Callable[[bytes], list[T]] | None = None,
    ) -> Iterator[list[T]]:
        """Yield blocks of records, one record per line. A ValueError from `parse` marks a line as malformed.

        `parse_block` is a faster equivalent of `parse` on each line.
        """
        for block in self.iterate_line_blocks(file, span):
            records = []
            with suppress(ValueError, RecursionError, GalaxyError):
                data = block.data
                records = (
                    parse_block(data) if parse_block else list(map(parse, data.removesuffix(b"\n").split(b"\n")))
                )
            if len(records) != len(block.line_numbers):
                with prefix_errors(file.display_path):
                    records = [record for _, record in self.parse_lines_individually(file, block, parse)]
            self.count_valid_lines(file, len(records))
            yield records

    def iterate_line_blocks(self, file: InputFile, span: ByteRange | None) -> Iterator[LineBlock]:
        """Yield the bytes of `file`, or of the lines that start within `span`, in blocks of complete lines."""
        location = f"line {{}} after byte {span[0]:,}" if span and span[0] else "line {}"
        max_size, first_line_number = self.settings.limits.record_mb * MIB, 1

        def read_lines() -> bytes:
            data = stream.read(_BLOCK_BYTES)
            return data + stream.readline(max_size + 1) if data and not data.endswith(b"\n") else data

        with (
            self._open_span(file, span) if span else self.open_binary(file) as stream,
            read_ahead(read_lines) as blocks,
        ):
            for data in blocks:
                line_count = 1 + int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n")))
                if len(data) - (data.rfind(b"\n", 0, -1) + 1) > max_size:
                    raise self._make_line_length_error(location.format(first_line_number + line_count - 1))
                if first_line_number == 1:
                    data = data.removeprefix(codecs.BOM_UTF8)
                yield LineBlock(data, range(first_line_number, first_line_number + line_count), location)
                first_line_number += line_count
                counts = self.line_counts.setdefault(file.display_path, LineCount())
                if counts.malformed_count > max(_EARLY_ABORT_MALFORMED_LINES, counts.total_count // 2):
                    counts.check_malformed_share(self.settings.limits.malformed_share)

    def parse_lines_individually[T](
        self, file: InputFile, block: LineBlock, parse: Callable[[bytes], T]
    ) -> Iterator[tuple[int, T]]:
        """Yield the line number and record of each valid line of `block`, and record each malformed one."""
        for line_number, line in zip(block.line_numbers, block.data.split(b"\n"), strict=False):
            # Some dumps have runs of NUL bytes between records, and concatenated files have several BOMs.
            if line := line.strip(b" \t\r\0").removeprefix(codecs.BOM_UTF8):
                try:
                    yield line_number, parse(line)
                except GalaxyError as error:
                    raise GalaxyError(f"{block.location.format(line_number)}: {error}") from None
                except (ValueError, RecursionError) as error:
                    cause = format_validation_error(error) if isinstance(error, ValidationError) else str(error)
                    self.add_malformed_line(file, block.location.format(line_number), cause)

    def count_valid_lines(self, file: InputFile, count: int) -> None:
        self.line_counts.setdefault(file.display_path, LineCount()).total_count += count

    def add_malformed_line(self, file: InputFile, location: str, cause: str) -> None:
        self.line_counts.setdefault(file.display_path, LineCount()).add(LineCount(1, 1, f"{location}: {cause}"))
        self.malformed_lines.append((file.relative_path, location))

    @contextmanager
    def _open_span(self, file: InputFile, span: ByteRange) -> Iterator[SpanStream]:
        """Yield a stream of the lines that start within the byte range `span` of an uncompressed file."""
        start, stop = span
        with prefix_errors(file.display_path), open(file.path, "rb") as raw_file:
            stream = SpanStream(raw_file, start, stop)
            yield stream
            self.checksums[f"{file.relative_path}#bytes={start}-{stop - 1}"] = stream.digest.hexdigest()
