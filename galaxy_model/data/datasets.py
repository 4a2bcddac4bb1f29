"""Datasets that build examples on demand from shards, and the samplers that draw from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import BoolArray, IntArray, lengths_to_offsets, to_numpy
from galaxy_data.common.hashing import combine_hashes, mix_hashes
from galaxy_data.corpus_format.acts import SPEAKERS, acts_to_bitmask
from galaxy_data.corpus_format.manifest import SourceEntry
from galaxy_model.data.examples import Example, ExampleBuilder
from galaxy_model.data.tokenizer import DialogTokenizer
from galaxy_model.data.turn_index import UNLABELED

_MAX_NEGATIVE_DRAWS = 8
_FEISTEL_ROUNDS = 4
MAX_ITEM_RESPONSES = 16


class IndexedShard:
    """One memory-mapped shard. A turn is tokenized when it is sampled: a short run reads few of them."""

    def __init__(
        self,
        source_name: str,
        source: SourceEntry,
        turns: pa.RecordBatch,
        response_turns: IntArray,
        item_turns: IntArray,
        excluded_dialog_count: int,
        rows: pa.Table,
        tokenizer: DialogTokenizer,
    ) -> None:
        """`item_turns` are the first of each run of responses that one pass under the turn mask trains on."""
        self.item_turns, self.excluded_dialog_count, self.rows = item_turns, excluded_dialog_count, rows
        self.source = source
        self.source_name, self.response_turns = source_name, response_turns
        self._texts = pa.chunked_array(
            [chunk.flatten().field("text") for chunk in rows["turns"].chunks], pa.string()
        )
        self._tokenizer = tokenizer
        self._positions, self._speakers = to_numpy(turns["position"]), to_numpy(turns["speaker"])
        self._act_bitmasks = to_numpy(turns["act_bitmask"])
        coverage = source.act_coverage or {}
        self._coverage_bitmasks = [acts_to_bitmask(coverage.get(speaker, ())) for speaker in SPEAKERS]

    def encode_turns(self, start: int, stop: int) -> list[IntArray]:
        return self._tokenizer.encode(self._texts[start:stop].to_pylist())

    def find_included_rows(self) -> IntArray:
        """Return the rows of the dialogs that have a response and are not excluded."""
        return np.unique(np.searchsorted(np.flatnonzero(self._positions == 0), self.item_turns, "right") - 1)

    def get_item_responses(self, first_turn: int) -> range:
        """Return the turns of the run that starts with `first_turn`."""
        position = self._positions[first_turn]
        max_length = 2 * MAX_ITEM_RESPONSES - position % (2 * MAX_ITEM_RESPONSES)
        is_next_dialog = np.append(self._positions[first_turn : first_turn + max_length] == 0, True)
        return range(first_turn, first_turn + int(is_next_dialog.argmax()), 2)

    def count_earlier_turns(self, turn: int) -> int:
        return int(self._positions[turn])

    def get_labels(self, turn: int) -> tuple[int, int]:
        """Return the bitmasks of the turn's acts and of the acts that its source can express."""
        act_bitmask = int(self._act_bitmasks[turn])
        return (0, 0) if act_bitmask == UNLABELED else (act_bitmask, self._coverage_bitmasks[self._speakers[turn]])


@dataclass
class ExampleDataset:
    """One example for each response turn of `shards`."""

    shards: list[IndexedShard]
    example_builder: ExampleBuilder

    def __post_init__(self) -> None:
        self._offsets = lengths_to_offsets([len(shard.response_turns) for shard in self.shards])
        self._item_offsets = lengths_to_offsets([len(shard.item_turns) for shard in self.shards])

    def __len__(self) -> int:
        return int(self._offsets[-1])

    @property
    def item_count(self) -> int:
        return int(self._item_offsets[-1]) if self.example_builder.is_turn_causal else len(self)

    def build_item(self, index: int, rng: np.random.Generator) -> list[Example]:
        if not self.example_builder.is_turn_causal:
            return [self.build_example(index, 1, rng)]
        shard_index, index = locate_in_segments(self._item_offsets, index)
        shard = self.shards[shard_index]
        return self._build_examples(shard, shard.get_item_responses(int(shard.item_turns[index])), 1, rng)

    def build_example(self, index: int, negative_count: int, rng: np.random.Generator) -> Example:
        shard, turn = self._locate_turn(index)
        return self._build_examples(shard, range(turn, turn + 1), negative_count, rng)[0]

    def _build_examples(
        self, shard: IndexedShard, turns: range, negative_count: int, rng: np.random.Generator
    ) -> list[Example]:
        first_index = min(
            shard.count_earlier_turns(turns.start), self.example_builder.context_config.context_turns
        )
        utterances = shard.encode_turns(turns.start - first_index, turns[-1] + 1)
        candidates = [
            [response, *(self._sample_negative(response, rng) for _ in range(negative_count))]
            for response in utterances[first_index::2]
        ]
        examples = self.example_builder.build_examples(utterances, first_index, candidates)
        for example, turn in zip(examples, turns, strict=True):
            example.act_bitmask, example.coverage_bitmask = shard.get_labels(turn)
            example.source = shard.source_name
        return examples

    def sample_examples(self, count: int, negative_count: int = 1, start: int = 0) -> list[Example]:
        """Return items `start` to `count` of a fixed permutation, so that all runs see the same sample."""
        rng = np.random.default_rng(0)
        indices = permute_indices(np.arange(start, min(count, len(self))), len(self), 0)
        return [self.build_example(index, negative_count, rng) for index in indices]

    def _locate_turn(self, index: int) -> tuple[IndexedShard, int]:
        shard_index, index = locate_in_segments(self._offsets, index)
        return self.shards[shard_index], int(self.shards[shard_index].response_turns[index])

    def _sample_negative(self, response: IntArray, rng: np.random.Generator) -> IntArray:
        for _ in range(_MAX_NEGATIVE_DRAWS):
            shard, turn = self._locate_turn(int(rng.integers(len(self))))
            (negative,) = shard.encode_turns(turn, turn + 1)
            if not np.array_equal(negative, response):
                break
        return negative


def locate_in_segments(offsets: IntArray, index: int) -> tuple[int, int]:
    """Return the segment that holds `index`, and the index within it."""
    segment = int(np.searchsorted(offsets, index, "right")) - 1
    return segment, index - int(offsets[segment])


def select_item_turns(positions: IntArray, is_response: BoolArray) -> BoolArray:
    """Return the mask of the responses that start an item: up to `MAX_ITEM_RESPONSES` of one speaker."""
    return is_response & ((positions % (2 * MAX_ITEM_RESPONSES) < 2) | ~np.roll(is_response, 2))


def permute_indices(positions: IntArray, size: int, seed: int) -> list[int]:
    """Return the items at `positions` of an infinite sequence of permutations of `range(size)`, one per epoch.

    No permutation is stored: a Feistel network permutes a power of four, and cycle walking restricts it to `size`.
    """
    epochs, indices = np.divmod(positions.astype(np.uint64), np.uint64(max(size, 1)))
    keys = combine_hashes(mix_hashes(np.array([seed], np.uint64)), epochs)
    half_bits = np.uint64((size.bit_length() + 1) // 2)
    low_mask = np.uint64(2 ** int(half_bits) - 1)
    pending = np.arange(len(indices))
    while len(pending):
        left, right = indices[pending] >> half_bits, indices[pending] & low_mask
        for round_index in range(_FEISTEL_ROUNDS):
            left, right = right, left ^ combine_hashes(keys[pending] + np.uint64(round_index), right) & low_mask
        indices[pending] = left << half_bits | right
        pending = pending[indices[pending] >= size]
    return indices.tolist()


class ItemDataset(Protocol):
    """Its items are what one pass can train on: single responses under UniLM's mask, else runs of them."""

    @property
    def item_count(self) -> int: ...

    def __len__(self) -> int:
        """Return the number of responses."""

    def build_item(self, index: int, rng: np.random.Generator) -> list[Example]: ...


@dataclass(frozen=True)
class MixtureSampler:
    """Draws whole items, so that each dataset gets its weight's share of the responses on average.

    A batch depends only on the step and the seed.
    """

    weighted_datasets: Sequence[tuple[ItemDataset, float]]
    """The weights are positive, and sum to 1."""

    def sample_batch(self, step: int, batch_size: int, seed: int) -> list[Example]:
        rng = np.random.default_rng([seed, step])
        starts, stops = self._count_items(step * batch_size), self._count_items((step + 1) * batch_size)
        # With items longer than `batch_size`, no item may start in this step.
        fallback_stops = [starts[0] + 1, *starts[1:]]
        return self._build_items(starts, stops, seed, rng) or self._build_items(starts, fallback_stops, seed, rng)

    def sample_examples(self, count: int) -> list[Example]:
        """Return about `count` examples, the same in every run."""
        examples = []
        for (dataset, _), item_count in zip(self.weighted_datasets, self._count_items(count), strict=True):
            rng, positions = np.random.default_rng(0), np.arange(min(item_count, dataset.item_count))
            for index in permute_indices(positions, dataset.item_count, 0):
                examples += dataset.build_item(index, rng)
        return examples

    def _build_items(
        self, starts: list[int], stops: list[int], seed: int, rng: np.random.Generator
    ) -> list[Example]:
        return [
            example
            for (dataset, _), start, stop in zip(self.weighted_datasets, starts, stops, strict=True)
            for index in permute_indices(np.arange(start, stop), dataset.item_count, seed)
            for example in dataset.build_item(index, rng)
        ]

    def _count_items(self, response_count: int) -> list[int]:
        """Return how many items of each dataset the first `response_count` responses consist of."""
        cumulative_weights = accumulate((weight for _, weight in self.weighted_datasets), initial=0.0)
        offsets = [int(response_count * weight + 0.5) for weight in cumulative_weights]
        return [
            -(-(stop - start) * dataset.item_count // len(dataset))
            for (dataset, _), (start, stop) in zip(self.weighted_datasets, pairwise(offsets), strict=True)
        ]
