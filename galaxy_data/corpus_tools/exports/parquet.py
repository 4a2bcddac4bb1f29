"""The formats `parquet` and `turns`: Parquet files, their act coverage and a card, laid out for the Hub."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.card import format_card_body, format_card_metadata
from galaxy_data.corpus_format.manifest import Manifest, SourceEntry, compute_fingerprint, get_shard_prefix
from galaxy_data.corpus_format.schemas import attach_features
from galaxy_data.corpus_tools.exports.contexts import MAX_CONTEXT_TURNS
from galaxy_data.corpus_tools.exports.job import ExportJob
from galaxy_data.corpus_tools.exports.turn_rows import convert_to_turn_rows

COVERAGE_FILE = "act_coverage.json"
_DIALOG_ROW_DESCRIPTION = "One row is one dialog."
_TURN_ROW_DESCRIPTION = (
    f"One row is one turn. `context` has up to {MAX_CONTEXT_TURNS} earlier turns, oldest first. `act_mask` has "
    "one boolean for each act, and is false where the source's labels cannot say whether the turn has that act."
)
_COVERAGE_NOTE = (
    f"`{COVERAGE_FILE}` lists, for each source and speaker, the acts that the source's labels can express. Any "
    "other act is unknown on that source's turns, not absent."
)

type BatchConverter = Callable[[pa.RecordBatch, SourceEntry], Iterable[pa.RecordBatch]]


def write_dialog_rows(job: ExportJob) -> Counter[str]:
    """Write the stored rows, and return the row count of each split."""
    return _write_dataset(job, _DIALOG_ROW_DESCRIPTION, lambda dialogs, _: [dialogs])


def write_turn_rows(job: ExportJob) -> Counter[str]:
    """Write one row per turn, and return the row count of each split."""
    return _write_dataset(job, _TURN_ROW_DESCRIPTION, convert_to_turn_rows)


def _write_dataset(job: ExportJob, row_description: str, convert_batch: BatchConverter) -> Counter[str]:
    """Write one Parquet file per shard. `row_description` describes the rows of `convert_batch` in the card."""
    coverage = _format_coverage(job.manifest)
    # `datasets` caches by directory name and file pattern, so the pattern must change whenever the rows do.
    fingerprint = compute_fingerprint(
        [row_description, coverage, *(shard.sha256 for shard in job.manifest.shards)]
    )
    row_counts: Counter[str] = Counter()
    (job.directory / "data").mkdir()
    for index, shard in enumerate(job.iterate_shards()):
        source = job.manifest.sources[shard.source]
        batches = chain.from_iterable(convert_batch(batch, source) for batch in job.corpus.iterate_batches(shard))
        first_batch = next(batches)
        path = job.directory / f"{get_shard_prefix('data', shard.split, fingerprint)}{index:05d}.parquet"
        with pq.ParquetWriter(path, attach_features(first_batch.schema)) as writer:
            for batch in chain([first_batch], batches):
                writer.write_batch(batch)
                row_counts[str(shard.split)] += len(batch)
    if any(source.act_coverage for source in job.manifest.sources.values()):
        job.write_text(COVERAGE_FILE, coverage)
        row_description += f"\n\n{_COVERAGE_NOTE}"
    metadata = format_card_metadata(job.manifest.model_copy(update={"fingerprint": fingerprint}), exported=True)
    job.write_text("README.md", f"{metadata}\n\n{format_card_body(job.manifest, row_description)}")
    return row_counts


def _format_coverage(manifest: Manifest) -> str:
    coverage = {name: source.act_coverage for name, source in manifest.sources.items()}
    return json.dumps({"acts": ACTS, "coverage": coverage}, indent=2) + "\n"
