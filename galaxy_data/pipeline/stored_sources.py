"""The sources of built corpora that are inputs of a build, through `--source NAME=CORPUS` or `--append`."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.build import BuildConfig
from galaxy_data.config.catalog import CorpusName, SourceSpec, load_catalog
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import Shard, ShardKind, SourceEntry, is_corpus_directory


class Precedence(IntEnum):
    """Of two dialogs with one id, the one with the higher precedence keeps it."""

    NEW = 0
    STORED = 1
    BASE = 2
    """In the corpus that is appended to. Such a row is also kept in preference to any other, held-out or not."""


@dataclass(frozen=True)
class StoredSource:
    """One source of `corpus`. Its rows are copied, and are neither cleaned nor compared with each other again."""

    corpus: Corpus
    source: SourceSpec
    option_name: str | None
    """The NAME of `--source NAME=CORPUS`, or None for the corpus that is appended to."""

    @property
    def entry(self) -> SourceEntry:
        return self.corpus.manifest.sources[self.source.name]

    @property
    def precedence(self) -> Precedence:
        return Precedence.STORED if self.option_name else Precedence.BASE

    def select_shards(self, kind: ShardKind) -> list[Shard]:
        return self.corpus.manifest.select_shards(kind, source=self.source.name)


def is_stored_corpus(path: Path | None) -> bool:
    return path is not None and is_corpus_directory(path)


def open_stored_sources(kind: CorpusName, name: str, path: Path, config: BuildConfig) -> list[StoredSource]:
    """Open `--source name=path`: only that source if `name` is in the catalog, and otherwise all."""
    corpus = Corpus.open(path.resolve())
    sources = list_stored_sources(corpus, name, config)
    if name in load_catalog():
        sources = [item for item in sources if item.source.name == name]
    if not sources:
        raise GalaxyError(
            f"--source {name}={path}: the corpus has only {', '.join(corpus.manifest.sources)}. "
            "A name that is not in the catalog selects all of them"
        )
    unlabeled_names = [item.source.name for item in sources if item.entry.act_coverage is None]
    if kind == "unida" and unlabeled_names:
        raise GalaxyError(f"--source {name}={path}: {unlabeled_names[0]} has no acts; use build-undial")
    return sources


def list_stored_sources(corpus: Corpus, option_name: str | None, config: BuildConfig) -> list[StoredSource]:
    return [
        StoredSource(corpus, load_catalog().get(name) or create_custom_source(name, config), option_name)
        for name in corpus.manifest.sources
    ]


def create_custom_source(name: str, config: BuildConfig) -> SourceSpec:
    """Describe a source that is not in the catalog."""
    return SourceSpec(
        name=name,
        title=name,
        order=0,
        reader="logs",
        licence="the builder's own data",
        citation="",
        homepage="",
        profile=config.logs.profile,
        held_out=config.logs.held_out,
        real_people=True,
        redistributable=True,
    )
