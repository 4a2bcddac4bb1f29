"""Corpus statistics. Acts and rejects are counted in full; lengths are measured on a seeded sample."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import IntArray, flatten_list_array, get_segment_positions
from galaxy_data.common.words import HashedWords
from galaxy_data.corpus_format.acts import ACTS, expand_act_bitmasks
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.schemas import decode_dialogs, get_act_bitmasks

if TYPE_CHECKING:
    import pandas as pd

_DIALOG_SAMPLE_SIZE, _TURN_SAMPLE_SIZE = 500, 300
_EXAMPLES_PER_SOURCE, _REJECTS_PER_REASON = 2, 6


@dataclass
class SourceStatistics:
    turns_per_dialog: IntArray
    examples: list[dict[str, Any]]
    words_per_turn: IntArray
    acts: IntArray = field(default_factory=lambda: np.zeros(len(ACTS), int))
    """The number of turns that have each act."""
    labeled_turn_count: int = 0


@dataclass
class CorpusStatistics:
    sources: dict[str, SourceStatistics]
    act_transitions: IntArray
    """Element [i, j] counts the turns with act j that follow a turn with act i."""
    duplicate_counts: "pd.DataFrame"
    """The number of utterances of the row's source that were dropped as duplicates of the column's source."""
    reject_samples: dict[str, list[dict[str, Any]]]
    """A uniform sample of the rejects of each drop reason."""


def compute_statistics(corpus: Corpus) -> CorpusStatistics:
    sources, rng = {}, np.random.default_rng(0)
    for name in corpus.manifest.sources:
        if shards := corpus.manifest.select_shards("data", source=name):
            rows = corpus.sample_rows(shards, _DIALOG_SAMPLE_SIZE)
            turns, offsets = flatten_list_array(rows["turns"])
            texts = turns.field("text").take(rng.permutation(len(turns))[:_TURN_SAMPLE_SIZE])
            examples = rows.take(rng.permutation(len(rows))[:_EXAMPLES_PER_SOURCE])
            sources[name] = SourceStatistics(np.diff(offsets), decode_dialogs(examples), HashedWords(texts).counts)
    act_transitions = np.zeros((len(ACTS), len(ACTS)), int)
    if corpus.manifest.corpus == "unida":
        for shard, rows in corpus.iterate_all_batches(corpus.manifest.select_shards("data")):
            _accumulate_act_counts(rows, sources[shard.source], act_transitions)
    duplicate_counts, reject_samples = _summarize_rejects(corpus, rng)
    return CorpusStatistics(sources, act_transitions, duplicate_counts, reject_samples)


def _accumulate_act_counts(rows: pa.RecordBatch, source: SourceStatistics, act_transitions: IntArray) -> None:
    turns, offsets = flatten_list_array(rows["turns"])
    multi_hot = expand_act_bitmasks(get_act_bitmasks(turns)).astype(np.float32)
    reply_indices = np.flatnonzero(get_segment_positions(offsets) > 0)
    source.acts += multi_hot.sum(0).astype(int)
    source.labeled_turn_count += len(turns) - turns.field("acts").null_count
    act_transitions += (multi_hot[reply_indices - 1].T @ multi_hot[reply_indices]).astype(int)


def _summarize_rejects(
    corpus: Corpus, rng: np.random.Generator
) -> tuple["pd.DataFrame", dict[str, list[dict[str, Any]]]]:
    """Return `duplicate_counts` and `reject_samples`, reading one reject shard at a time."""
    import pandas as pd

    count_records, candidates = [], defaultdict(list)
    for shard in corpus.manifest.select_shards("rejects"):
        rejects = pa.Table.from_batches(corpus.iterate_batches(shard))
        originals = pc.list_element(pc.split_pattern(rejects["duplicate_of"].drop_null(), ":", max_splits=1), 0)
        count_records += [(shard.source, *item) for item in originals.to_pandas().value_counts().items()]
        # The rows with the smallest random keys are a uniform sample, however they are sharded.
        keys = pd.Series(rng.random(len(rejects))).groupby(rejects["reason"].to_pandas())
        for (reason, row_index), key in keys.nsmallest(_REJECTS_PER_REASON).items():
            candidates[reason].append((key, rejects.slice(row_index, 1).to_pylist()[0]))
    counts = pd.DataFrame(count_records, columns=["source", "original", "count"])
    duplicate_counts = counts.pivot_table("count", "source", "original", "sum", fill_value=0, sort=False)
    reject_samples = {
        reason: [reject for _, reject in sorted(entries, key=lambda entry: entry[0])[:_REJECTS_PER_REASON]]
        for reason, entries in sorted(candidates.items())
    }
    return duplicate_counts.sort_index(axis="columns"), reject_samples
