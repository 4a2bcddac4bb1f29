"""`manifest.json`: a corpus's inputs, settings and shards, and its kept and dropped utterance counts."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.stored_records import StoredRecord, parse_stored_record

FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"
SPLITS = ("train", "validation", "test")
ShardKind = Literal["data", "rejects", "signatures", "excluded"]


def compute_fingerprint(checksums: Iterable[str]) -> str:
    return hashlib.sha256("".join(checksums).encode()).hexdigest()


def get_shard_prefix(kind: ShardKind, split: str | None, fingerprint: str) -> str:
    # The fingerprint in the card's file patterns invalidates the `datasets` cache after a rebuild.
    return f"{kind}/{split or kind}-{fingerprint[:12]}-"


class DialogCounts(StoredRecord):
    read: int
    written: int


class UtteranceCounts(StoredRecord):
    read: int
    kept: int
    written: int
    dropped: dict[str, int]

    @model_validator(mode="after")
    def _check_totals(self) -> Self:
        if self.read != self.kept + sum(self.dropped.values()):
            raise ValueError("read must equal kept plus the sum of dropped")
        return self


class AnnotationShares(StoredRecord):
    """The shares of turns whose `acts`, `slots` and `state` are not null, and of turns with at least one span."""

    acts: float
    slots: float
    spans: float
    state: float


class SourceEntry(StoredRecord):
    title: str
    licence: str
    citation: str
    redistributable: bool
    peers: bool
    dialogs: DialogCounts
    utterances: UtteranceCounts
    splits: dict[str, int]
    act_coverage: dict[str, list[str]] | None
    """For each speaker, the acts that the source's labels can express."""
    annotation_shares: dict[str, dict[str, AnnotationShares]] = {}
    """By split and speaker. Empty in format 1."""
    inputs: dict[str, str]
    """SHA-256 of each file read."""
    input_location: str | None = None
    """A hash of the PATH of `--source NAME=PATH`, relative to the corpus, if all inputs had the same one."""
    unread_files: list[str] = []
    """The files of a user's directory or archive that were not read."""
    masked: dict[str, int] = {}
    """For each kind of detail, the placeholders that were put into the rows and the rejects."""


class BenchmarkEntry(StoredRecord):
    checked: bool
    held_out_dialogs: int = 0
    found_in_train: dict[str, int] = {}
    """For each source, its training dialogs that matched. All of them were dropped."""


class Shard(StoredRecord):
    path: str = Field(pattern=r"^[a-z]+/[\w-]+\.arrow$")
    kind: ShardKind
    split: str | None
    source: str
    rows: int
    size: int
    sha256: str


class Manifest(StoredRecord):
    generator: Literal["galaxy-data"]
    format_version: int
    corpus: str
    fingerprint: str
    is_synthetic: bool = Field(alias="made_up")
    """Built from the bundled samples."""
    acts: list[str]
    settings: dict[str, Any]
    splits: dict[str, int]
    sources: dict[str, SourceEntry]
    left_out: dict[str, str]
    benchmarks: dict[str, BenchmarkEntry]
    shards: list[Shard]
    predicted_by: str | None = None
    """After `label`: the SHA-256 of the weights behind the columns `predicted_acts` and `gates`."""
    tagged_by: str | None = None
    """After `tag`: the SHA-256 of the weights behind `tagged_acts` and `tagged_act_probabilities`."""

    @classmethod
    def read(cls, directory: Path) -> "Manifest":
        if not is_corpus_directory(directory):
            raise GalaxyError(f"{directory} is not a corpus: make one with build-unida or build-undial")
        path = directory / MANIFEST_FILE
        return parse_stored_record(cls, path.read_bytes(), path, FORMAT_VERSION)

    @property
    def restricted_sources(self) -> list[str]:
        """The names of the sources whose terms do not permit redistribution."""
        return [name for name, source in self.sources.items() if not (source.redistributable or self.is_synthetic)]

    def select_shards(self, kind: ShardKind, *splits: str, source: str | None = None) -> list[Shard]:
        """Return the shards of `kind`, restricted to `splits` and `source` if they are given."""
        return [
            shard
            for shard in self.shards
            if shard.kind == kind and (not splits or shard.split in splits) and source in (None, shard.source)
        ]

    def select_held_out_signatures(self) -> list[Shard]:
        """Return the signatures of what no training may see: validation, test, and the sets of `--exclude`."""
        return self.select_shards("signatures", "validation", "test") + self.select_shards("excluded")


class _ManifestHeader(StoredRecord):
    generator: Literal["galaxy-data"]
    format_version: int


def is_corpus_directory(directory: Path) -> bool:
    """Return whether `directory` has a galaxy-data manifest of any format version."""
    try:
        _ManifestHeader.model_validate_json((directory / MANIFEST_FILE).read_bytes())
    except (OSError, ValidationError):
        return False
    return True
