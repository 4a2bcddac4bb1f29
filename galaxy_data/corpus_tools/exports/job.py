"""The input of every export writer."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from rich.progress import Progress

from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import Manifest, Shard
from galaxy_data.corpus_format.schemas import DIALOG_SCHEMA, get_dialog_schema

PREDICTION_COLUMNS = get_dialog_schema(is_labeled=True, is_tagged=True).names[len(DIALOG_SCHEMA) :]
"""The model-labelled dialog columns that `label` and `tag` add. Each has one element per turn."""


@dataclass(frozen=True)
class ExportJob:
    corpus: Corpus
    """Its manifest has only the selected data shards."""
    directory: Path
    """The empty staging directory that the writer fills."""
    output_name: str
    """The name of the directory that the files are published in."""
    progress: Progress
    quiet: bool

    @property
    def manifest(self) -> Manifest:
        return self.corpus.manifest

    def iterate_shards(self, description: str = "Exporting") -> Iterator[Shard]:
        """Yield the selected shards, split by split, and advance a progress bar."""
        shards = [shard for split in self.manifest.splits for shard in self.manifest.select_shards("data", split)]
        yield from self.progress.track(shards, description=description)

    def iterate_batches(self, description: str = "Exporting") -> Iterator[tuple[Shard, pa.RecordBatch]]:
        return self.corpus.iterate_all_batches(self.iterate_shards(description))

    def write_text(self, file_name: str, text: str) -> None:
        (self.directory / file_name).write_text(text, encoding="utf-8")
