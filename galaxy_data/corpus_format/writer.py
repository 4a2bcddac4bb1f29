"""Writing Arrow stream files, one for each kind of shard and split."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.corpus_format.manifest import Shard, ShardKind, compute_fingerprint, get_shard_prefix

_ROWS_PER_BATCH = 4096


@dataclass
class WrittenShard:
    name: str
    kind: ShardKind
    split: str | None
    rows: int = 0
    size: int = 0
    sha256: str = ""


class ShardWriter(ExitStack):
    """A context manager. The sizes and checksums in `shards` are set when it exits."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory
        self._streams: dict[str, tuple[WrittenShard, Any]] = {}

    @property
    def shards(self) -> list[WrittenShard]:
        return [shard for _, (shard, _) in sorted(self._streams.items())]

    def add(self, kind: ShardKind, split: str | None, batch: pa.RecordBatch) -> None:
        """Append `batch` to the shard of `kind` and `split`, opening it on first use."""
        name = f"{kind}-{split}.arrow"
        if name not in self._streams:
            shard = WrittenShard(name, kind, split)
            self.callback(self._record_size_and_checksum, shard)
            sink = self.enter_context(pa.OSFile(str(self._directory / name), "wb"))
            self._streams[name] = shard, self.enter_context(pa.ipc.new_stream(sink, batch.schema))
        shard, stream = self._streams[name]
        stream.write_table(pa.table(batch), max_chunksize=_ROWS_PER_BATCH)
        shard.rows += len(batch)

    def _record_size_and_checksum(self, shard: WrittenShard) -> None:
        path = self._directory / shard.name
        shard.sha256, shard.size = compute_file_checksum(path), path.stat().st_size


def assign_shard_paths(written_shards: list[tuple[str, WrittenShard]]) -> tuple[str, list[Shard]]:
    """Return the corpus fingerprint and the manifest entries for pairs of source name and written shard."""
    fingerprint = compute_fingerprint(shard.sha256 for _, shard in written_shards)
    shard_counts: Counter[str] = Counter()
    shards = []
    for source, shard in written_shards:
        prefix = get_shard_prefix(shard.kind, shard.split, fingerprint)
        fields = {name: value for name, value in vars(shard).items() if name != "name"}
        shards.append(Shard(path=f"{prefix}{shard_counts[prefix]:05d}.arrow", source=source, **fields))
        shard_counts[prefix] += 1
    return fingerprint, shards
