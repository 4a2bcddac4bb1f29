"""The registry of sources: one `corpora/<name>/source.toml` for each."""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from galaxy_data.common.base_config import BaseConfig
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.paths import CORPORA_DIRECTORY
from galaxy_data.config.cleaning import ProfileName

CorpusName = Literal["unida", "undial"]
Checksum = Annotated[str, Field(pattern="^(sha256:[0-9a-f]{64}|git-sha1:[0-9a-f]{40})$")]


class DownloadSpec(BaseConfig):
    megabytes: float = Field(description="Approximate size, shown before the download")
    mirrors: tuple[str, ...] = Field(min_length=1, description="Base URLs of `files`, tried in order")
    files: dict[
        Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")],
        Checksum | tuple[Checksum, ...] | Literal[""],
    ] = Field(description="Each file's path and known checksums; empty if none is published")
    archive: str | None = Field(default=None, description="URL of a ZIP with `files` under one root directory")
    dialogs: int | None = Field(
        default=None, description="Expected dialog count, verified if a checksum is missing"
    )
    min_dialogs: int | None = Field(
        default=None, description="Minimum dialog count, verified if the host regenerated its files"
    )

    def get_checksums(self, path: str) -> tuple[str, ...]:
        value = self.files[path] or ()
        return (value,) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _validate_verifiable(self) -> Self:
        if self.dialogs is None and not all(self.files.values()):
            raise ValueError("a file without a checksum needs the count of `dialogs`")
        return self


class PaperCounts(BaseConfig):
    dialogs: int
    utterances: int
    acts: int


class SourceSpec(BaseConfig):
    name: str
    title: str
    corpus: CorpusName | None = Field(default=None, description="Unset for a benchmark that is only checked")
    order: int = Field(description="Of two duplicates in one split, the lower order is kept")
    reader: str = Field(description="A module of galaxy_data.readers")
    licence: str
    citation: str
    homepage: str
    profile: ProfileName = Field(default="task", description="Noise filters; labeled sources have none")
    held_out: float = Field(default=0.05, description="Share of validation, and of test, in a hash split")
    benchmark: bool = Field(default=False, description="Its held-out dialogs are kept out of all training")
    overlaps: tuple[str, ...] = Field(
        default=(), description="Sources that share dialogs with it; each is checked against the other"
    )
    optional: bool = Field(default=False, description="A build succeeds without it")
    peers: bool = Field(default=False, description="It has no system side, so any turn can be a response")
    contains_pii: bool = Field(
        default=False, alias="real_people", description="It contains real PII, which is masked"
    )
    templated: bool = Field(
        default=False, description="Its dialogs are generated from templates, so distinct ones are similar"
    )
    redistributable: bool = Field(default=False, description="Its license allows redistribution")
    paper: PaperCounts | None = Field(default=None, description="Its row in the GALAXY paper's table")
    download: DownloadSpec | None = None
    manual: str | None = Field(default=None, description="Download instructions, if it has no direct URL")

    @property
    def uses_repair(self) -> bool:
        """Whether texts keep their layout and are repaired, and near-duplicates must be equivalent."""
        return self.profile == "repair"

    @property
    def sample_directory(self) -> Path:
        return CORPORA_DIRECTORY / self.name / "sample"


def load_catalog() -> dict[str, SourceSpec]:
    return _read_catalog(Path(os.environ.get("GALAXY_DATA_CATALOGUE") or CORPORA_DIRECTORY))


@cache
def _read_catalog(directory: Path) -> dict[str, SourceSpec]:
    sources = [SourceSpec.from_toml(path) for path in directory.glob("*/source.toml")]
    if not sources:
        raise GalaxyError(f"{directory} holds no <name>/source.toml")
    return {source.name: source for source in sorted(sources, key=lambda source: source.order)}
