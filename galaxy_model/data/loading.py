"""Loads corpora as datasets, excluding every training dialog that matches a held-out one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
from rich.progress import Progress

from galaxy_data.common.arrays import BoolArray, to_numpy
from galaxy_data.common.cache import compute_code_digest
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.leak_index import LeakIndex
from galaxy_data.corpus_format.manifest import Shard
from galaxy_data.corpus_format.turns import select_response_turns
from galaxy_model.data.datasets import ExampleDataset, IndexedShard, select_item_turns
from galaxy_model.data.examples import ExampleBuilder
from galaxy_model.data.tokenizer import DialogTokenizer
from galaxy_model.data.turn_index import index_turns, load_or_compute_batch

_TOKENIZER_TRAINING_TEXTS = 200_000


class ExclusionFilter:
    """Excludes whole `sources`, and the dialogs that match one in `signature_shards`."""

    def __init__(
        self, signature_shards: Sequence[tuple[Corpus, Shard]] = (), sources: frozenset[str] = frozenset()
    ) -> None:
        self._signature_shards, self.sources = signature_shards, sources
        self.cache_key = (compute_code_digest(), [shard.sha256 for _, shard in signature_shards])

    @cached_property
    def _leak_index(self) -> LeakIndex:
        return LeakIndex(pa.concat_batches([corpus.read_shard(shard) for corpus, shard in self._signature_shards]))

    def find_matches(self, corpus: Corpus, shard: Shard) -> BoolArray:
        """Return the mask of the dialogs in the data `shard` that match a signature."""
        if not self._signature_shards:
            return np.zeros(shard.rows, bool)
        return (
            self._leak_index.find_matches(
                corpus.read_shard(corpus.get_signature_shard(shard)), _get_leak_share(corpus)
            )
            >= 0
        )


def _get_leak_share(corpus: Corpus) -> float:
    return corpus.manifest.settings["dedup"]["leak_share"]


def select_held_out_signatures(
    corpora: Mapping[str, Corpus], corpus_name: str, excluded_sources: Collection[str] = ()
) -> list[tuple[Corpus, Shard]]:
    """Return the signature shards that the other corpora hold out, and all those of `excluded_sources`."""
    selected = []
    for name, corpus in corpora.items():
        shards = [
            shard for shard in corpus.manifest.select_shards("signatures") if shard.source in excluded_sources
        ]
        if name != corpus_name:
            shards += [shard for shard in corpus.manifest.select_held_out_signatures() if shard not in shards]
        selected += [(corpus, shard) for shard in shards]
    return selected


def load_example_dataset(
    corpus: Corpus,
    split: str,
    example_builder: ExampleBuilder,
    progress: Progress,
    exclusions: ExclusionFilter | None = None,
) -> ExampleDataset:
    exclusions = exclusions or ExclusionFilter()
    shards = [
        shard for shard in corpus.manifest.select_shards("data", split) if shard.source not in exclusions.sources
    ]
    tracked_shards = progress.track(shards, description=f"Indexing {corpus.manifest.corpus}, {split}")
    return ExampleDataset(
        [_load_shard(corpus, shard, example_builder.tokenizer, exclusions) for shard in tracked_shards],
        example_builder,
    )


def _load_shard(
    corpus: Corpus, shard: Shard, tokenizer: DialogTokenizer, exclusions: ExclusionFilter
) -> IndexedShard:
    source, leak_share = corpus.manifest.sources[shard.source], _get_leak_share(corpus)
    rows = pa.Table.from_batches(corpus.iterate_batches(shard))
    turns = load_or_compute_batch(shard.sha256, lambda: index_turns(corpus.read_shard(shard)))

    def index_responses() -> pa.RecordBatch:
        is_excluded, positions = exclusions.find_matches(corpus, shard), to_numpy(turns["position"])
        is_response = select_response_turns(positions, to_numpy(turns["speaker"]) > 0, source.peers)
        is_response &= ~is_excluded[np.cumsum(positions == 0) - 1]
        metadata = {"excluded_dialogs": str(is_excluded.sum())}
        turn_lists = {
            name: pa.array([np.flatnonzero(mask).astype(np.uint32)], pa.list_(pa.uint32()))
            for name, mask in (("responses", is_response), ("items", select_item_turns(positions, is_response)))
        }
        return pa.record_batch(turn_lists, metadata=metadata)

    responses = load_or_compute_batch(
        (shard.sha256, source.peers, leak_share, exclusions.cache_key), index_responses
    )
    excluded_dialog_count = int(responses.schema.metadata[b"excluded_dialogs"])
    response_turns, item_turns = (to_numpy(column.values) for column in responses.columns)
    return IndexedShard(
        shard.source, source, turns, response_turns, item_turns, excluded_dialog_count, rows, tokenizer
    )


def iterate_training_texts(corpora: Sequence[Corpus], excluded_sources: frozenset[str]) -> Iterator[str]:
    """Yield a bounded number of turns from the start of each training shard, for training a tokenizer."""
    shards = [
        (corpus, shard)
        for corpus in corpora
        for shard in corpus.manifest.select_shards("data", "train")
        if shard.source not in excluded_sources
    ]
    for corpus, shard in shards:
        texts = next(corpus.iterate_batches(shard))["turns"].flatten().field("text")
        yield from texts[: _TOKENIZER_TRAINING_TEXTS // len(shards) + 1].to_pylist()
