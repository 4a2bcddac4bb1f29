"""The public function `verify`."""

from collections import Counter, defaultdict
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    find_run_starts,
    flatten_list_array,
    get_segment_positions,
    match_value,
    to_numpy,
)
from galaxy_data.common.errors import GalaxyError, prefix_errors, translate_os_errors
from galaxy_data.common.hashing import hash_strings
from galaxy_data.common.paths import PathLike
from galaxy_data.common.terminal import create_progress
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS
from galaxy_data.corpus_format.card import format_card_configs
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.leak_index import LeakIndex
from galaxy_data.corpus_format.manifest import Manifest, Shard, compute_fingerprint, get_shard_prefix
from galaxy_data.corpus_format.schemas import REJECT_SCHEMA, SIGNATURE_SCHEMA, get_dialog_schema
from galaxy_data.readers.logs.message_table import NON_TURN_REASONS


@translate_os_errors()
def verify(corpus: PathLike, *others: PathLike, quiet: bool = False) -> Manifest:
    """Check a corpus's checksums, schemas, ids, speakers and counts, and return its manifest.

    Args:
        corpus: The corpus directory.
        others: More corpora to check. No training dialog of one may match a held-out dialog of another.
        quiet: Show no progress bar.

    Raises:
        GalaxyError: On the first failed check.
    """
    corpora = [Corpus.open(directory) for directory in (corpus, *others)]
    for input_corpus in corpora:
        _check_corpus(input_corpus, quiet)
    if leaks := [message for pair in permutations(corpora, 2) for message in _describe_leaks(*pair)]:
        advice = "Pass the corpora to one build, each as --source NAME=CORPUS, to drop those training dialogs"
        raise GalaxyError("\n".join([*leaks, advice]))
    return corpora[0].manifest


def _describe_leaks(training: Corpus, held_out: Corpus) -> list[str]:
    """Return a message for each source with training dialogs that match held-out dialogs of `held_out`."""
    held_out_shards = held_out.manifest.select_held_out_signatures()
    if not held_out_shards:
        return []
    index = LeakIndex(pa.concat_batches([held_out.read_shard(shard) for shard in held_out_shards]))
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for shard in training.manifest.select_shards("signatures", "train"):
        signatures = training.read_shard(shard)
        matches = index.find_matches(signatures, training.manifest.settings["dedup"]["leak_share"])
        if len(rows := np.flatnonzero(matches >= 0)):
            counts[shard.source] += len(rows)
            examples.setdefault(shard.source, f"{signatures['id'][rows[0]]} and {index.ids[matches[rows[0]]]}")
    return [
        f"{training.directory}: {count:,} of the training dialogs of {source} match held-out ones of "
        f"{held_out.directory}, such as {examples[source]}"
        for source, count in counts.items()
    ]


def _check_corpus(input_corpus: Corpus, quiet: bool) -> None:
    manifest, id_hashes = input_corpus.manifest, []
    counts_by_source: dict[str, Counter[str]] = defaultdict(Counter)
    expected_schemas = {
        "data": get_dialog_schema(manifest.predicted_by is not None, manifest.tagged_by is not None),
        "rejects": REJECT_SCHEMA,
        "signatures": SIGNATURE_SCHEMA,
        "excluded": SIGNATURE_SCHEMA,
    }
    with create_progress(not quiet) as progress:
        for shard in progress.track(manifest.shards, description="Verifying"):
            batches = list(input_corpus.iterate_batches(shard))
            with prefix_errors(input_corpus.directory / shard.path):
                row_count = sum(map(len, batches))
                _require(row_count == shard.rows, f"{row_count:,} rows found, {shard.rows:,} in the manifest")
                for batch in batches:
                    _require(
                        batch.schema == expected_schemas[shard.kind], f"its schema is not that of {shard.kind}"
                    )
                    _check_rows(batch, shard)
                    counts_by_source[shard.source] += _count_rows(batch, shard)
                    if shard.kind == "data":
                        id_hashes.append(hash_strings(batch["id"]))
    with prefix_errors(input_corpus.directory):
        _require(find_run_starts(np.sort(np.concatenate(id_hashes))).all(), "two dialogs have the same id")
        _check_counts(manifest, counts_by_source)
        _check_shard_list(input_corpus)


def _require(condition: object, message: str) -> None:
    if not condition:
        raise GalaxyError(message)


def _check_rows(batch: pa.RecordBatch, shard: Shard) -> None:
    """Check the `source` column and, in a data shard, the invariants of every dialog."""
    if shard.kind in ("data", "rejects"):
        _require(match_value(batch["source"], shard.source).all(), f"a row's source is not {shard.source!r}")
    if shard.kind != "data":
        return
    turns, offsets = flatten_list_array(batch["turns"])
    speaker_ids = to_numpy(pc.index_in(turns.field("speaker"), pa.array(SPEAKERS)).fill_null(-1))
    act_ids = to_numpy(turns.field("acts").flatten())
    _require((np.diff(offsets) >= 2).all(), "a dialog has fewer than two turns")
    _require(
        (speaker_ids >= 0).all() and (find_run_starts(speaker_ids) | (get_segment_positions(offsets) == 0)).all(),
        "speakers do not alternate",
    )
    _require((to_numpy(pc.binary_length(turns.field("text"))) > 0).all(), "a turn is empty")
    _require(((act_ids >= 0) & (act_ids < len(ACTS))).all(), f"an act id is outside 0 to {len(ACTS) - 1}")


def _count_rows(batch: pa.RecordBatch, shard: Shard) -> Counter[str]:
    """Count signatures by split, rejects by reason, or dialogs by split together with their totals."""
    if shard.kind == "excluded":
        return Counter()
    if shard.kind == "signatures":
        return Counter({f"{shard.split} signatures": len(batch)})
    if shard.kind == "rejects":
        return Counter(
            {entry["values"]: entry["counts"] for entry in pc.value_counts(batch["reason"]).to_pylist()}
        )
    turns, _ = flatten_list_array(batch["turns"])
    return Counter({str(shard.split): len(batch), "dialogs": len(batch), "turns": len(turns)})


def _check_counts(manifest: Manifest, counts_by_source: dict[str, Counter[str]]) -> None:
    for name, source in manifest.sources.items():
        actual = counts_by_source[name]
        expected = Counter(source.splits | source.utterances.dropped)
        expected.update({f"{split} signatures": row_count for split, row_count in source.splits.items()})
        expected.update(dialogs=source.dialogs.written, turns=source.utterances.written)
        for reason in ("filtered", *NON_TURN_REASONS):  # These are counted, but not stored as rejects.
            del expected[reason]
        for key in expected | actual:
            _require(
                actual[key] == expected[key],
                f"{name}, {key}: {actual[key]:,} found, {expected[key]:,} in the manifest",
            )
    for split, expected_count in manifest.splits.items():
        actual_count = sum(counts[split] for counts in counts_by_source.values())
        _require(
            actual_count == expected_count,
            f"{split}: {actual_count:,} dialogs found, {expected_count:,} in the manifest",
        )


def _check_shard_list(corpus: Corpus) -> None:
    """Check that the data files, the fingerprint and the dataset card agree with the manifest's shards."""
    manifest = corpus.manifest
    for split in manifest.splits:
        pattern = get_shard_prefix("data", split, manifest.fingerprint) + "*.arrow"
        expected_paths = {corpus.directory / shard.path for shard in manifest.select_shards("data", split)}
        _require(
            set(corpus.directory.glob(pattern)) == expected_paths,
            f"{pattern} matches a file that the manifest lacks",
        )
    _require(
        manifest.fingerprint == compute_fingerprint(shard.sha256 for shard in manifest.shards),
        "its fingerprint does not match the shard checksums",
    )
    card = (corpus.directory / "README.md").read_text(encoding="utf-8")
    _require(format_card_configs(manifest) in card, "README.md does not list the manifest's shards")
