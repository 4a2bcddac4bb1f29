"""Read access to a stored corpus. Rows have the current schema, whatever the format version on disk."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.hashing import compute_file_checksum
from galaxy_data.corpus_format.manifest import Manifest, Shard
from galaxy_data.corpus_format.migration import upgrade_batch


@dataclass(frozen=True)
class Corpus:
    directory: Path
    manifest: Manifest
    verified_paths: set[str] = field(default_factory=set, compare=False, repr=False)
    """Paths of the shards whose checksums have been verified. They are not hashed again."""

    @classmethod
    def open(cls, directory: str | Path) -> "Corpus":
        path = Path(directory).expanduser()
        return cls(path, Manifest.read(path))

    def iterate_batches(self, shard: Shard) -> Iterator[pa.RecordBatch]:
        """Yield the memory-mapped batches of `shard`, after verifying its checksum and its UTF-8."""
        if shard.path not in self.verified_paths:
            with self.open_unverified(shard) as reader:
                if compute_file_checksum(self.directory / shard.path) != shard.sha256:
                    raise OSError("its checksum does not match the manifest")
                for batch in reader:
                    batch.validate(full=True)
            self.verified_paths.add(shard.path)
        # A second mapping, so that the pages that validation read do not stay resident.
        with self.open_unverified(shard) as reader:
            yield from reader

    @contextmanager
    def open_unverified(self, shard: Shard) -> Iterator[Iterable[pa.RecordBatch]]:
        """Open a shard without hashing it, for lookups. Decoding errors in the block become a GalaxyError."""
        path = self.directory / shard.path
        try:
            if path.stat().st_size != shard.size:
                raise OSError("its size does not match the manifest")
            yield map(upgrade_batch, pa.ipc.open_stream(pa.memory_map(str(path))))
        except (OSError, pa.ArrowInvalid, UnicodeDecodeError) as error:
            raise GalaxyError(f"{path} is missing or damaged ({error}); build the corpus again") from None

    def read_shard(self, shard: Shard) -> pa.RecordBatch:
        """Return all rows of `shard` as one batch."""
        return pa.concat_batches(list(self.iterate_batches(shard)))

    def iterate_all_batches(self, shards: Iterable[Shard]) -> Iterator[tuple[Shard, pa.RecordBatch]]:
        return ((shard, batch) for shard in shards for batch in self.iterate_batches(shard))

    def sample_rows(self, shards: list[Shard], sample_size: int) -> pa.RecordBatch:
        """Return a seeded sample of at most `sample_size` rows of `shards`, in stored order."""
        row_count, batch_start, sampled_batches = sum(shard.rows for shard in shards), 0, []
        row_indices = np.sort(
            np.random.default_rng(0).choice(row_count, min(sample_size, row_count), replace=False)
        )
        for _, batch in self.iterate_all_batches(shards):
            start, stop = np.searchsorted(row_indices, [batch_start, batch_start + len(batch)])
            if stop > start:
                sampled_batches.append(batch.take(row_indices[start:stop] - batch_start))
            batch_start += len(batch)
        return pa.concat_batches(sampled_batches)

    def get_signature_shard(self, shard: Shard) -> Shard:
        """Return the signature shard whose rows are aligned with those of the data shard `shard`."""
        return self.manifest.select_shards("signatures")[self.manifest.select_shards("data").index(shard)]
