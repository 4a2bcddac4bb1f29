"""Pre-training examples with fine-tuning's target, from the dialogs of a corpus that have slots or states."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from galaxy_data.common.arrays import lengths_to_offsets
from galaxy_data.corpus_format.acts import acts_to_bitmask
from galaxy_data.corpus_format.manifest import SourceEntry
from galaxy_data.corpus_format.task_conversion import convert_dialog
from galaxy_model.data.datasets import MAX_ITEM_RESPONSES, IndexedShard, locate_in_segments, permute_indices
from galaxy_model.data.examples import Example, ExampleBuilder
from galaxy_model.dialog.database import Database
from galaxy_model.dialog.target_codec import NO_LOOKUP_TOKEN, Exchange, TargetCodec
from galaxy_model.dialog.value_matching import ValueMatcher, iterate_state_values
from galaxy_model.training.task_dataset import GoldDialog

_VOCABULARY_SAMPLE_SIZE = 400
_MIN_SPAN_SHARE = 0.1
# In fine-tuning only the values of the database have hints, so here some values go without.
_HINT_PROBABILITY = 0.8
_FAILURE_ACT = "notify_failure"


def has_task_annotations(source: SourceEntry) -> bool:
    """Return whether `source` marks the values of both speakers, so that its responses can be delexicalized."""
    shares = source.annotation_shares.get("train", {}).values()
    return bool(shares) and not source.peers and all(speaker.spans >= _MIN_SPAN_SHARE for speaker in shares)


class AnnotatedDialogs:
    """The dialogs of one source, converted on demand."""

    def __init__(self, shards: Sequence[IndexedShard]) -> None:
        self.shards, self._rows = shards, [shard.find_included_rows() for shard in shards]
        self._offsets = lengths_to_offsets(list(map(len, self._rows)))

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def load_dialog(self, index: int) -> GoldDialog:
        shard_index, index = locate_in_segments(self._offsets, index)
        (row,) = self.shards[shard_index].rows.slice(self._rows[shard_index][index], 1).to_pylist()
        dialog = convert_dialog(row)
        dialog.turns = dialog.turns[:MAX_ITEM_RESPONSES]
        return GoldDialog.from_dialog(dialog, ValueMatcher(()))

    def sample_exchanges(self) -> list[Exchange]:
        """Return the exchanges of a fixed sample. A slot or act that they lack is spelled out as plain text."""
        indices = permute_indices(np.arange(min(len(self), _VOCABULARY_SAMPLE_SIZE)), len(self), 0)
        return [exchange for index in indices for exchange in self.load_dialog(index).exchanges]


class AnnotatedDataset:
    """An `ItemDataset` whose items are the `dialogs`."""

    def __init__(self, dialogs: AnnotatedDialogs, example_builder: ExampleBuilder, has_hints: bool) -> None:
        self._dialogs, self._has_hints, self.item_count = dialogs, has_hints, len(dialogs)
        self._codec = TargetCodec(example_builder, Database({}), ValueMatcher(()))
        self._source_name, source = dialogs.shards[0].source_name, dialogs.shards[0].source
        self._coverage_bitmask = acts_to_bitmask((source.act_coverage or {}).get("system", ()))

    def __len__(self) -> int:
        return sum(len(shard.response_turns) for shard in self._dialogs.shards)

    def build_item(self, index: int, rng: np.random.Generator) -> list[Example]:
        dialog, other = map(self._dialogs.load_dialog, (index, int(rng.integers(self.item_count))))
        values = sorted(set(iterate_state_values(exchange.state for exchange in dialog.exchanges)))
        matcher = ValueMatcher(value for value in values if self._has_hints and rng.random() < _HINT_PROBABILITY)
        negatives = rng.choice([exchange.response for exchange in other.exchanges], len(dialog.exchanges)).tolist()
        examples = replace(self._codec, value_matcher=matcher).build_examples(
            _add_result_tokens(dialog.exchanges, rng), 0, negatives
        )
        dialog.set_labels(examples, 0, self._coverage_bitmask)
        for example in examples:
            example.source = self._source_name
        return examples


def _add_result_tokens(exchanges: Sequence[Exchange], rng: np.random.Generator) -> list[Exchange]:
    """A corpus has no database, so give each exchange a lookup result that agrees with its response."""
    results, match_token = [], f"[db_{rng.integers(1, 4)}]"
    for exchange in exchanges:
        slots = exchange.state.get(exchange.domain)
        if not slots:
            token = NO_LOOKUP_TOKEN
        elif _FAILURE_ACT in exchange.acts:
            token = "[db_0]"
        else:
            token = "[db_1]" if "name" in slots else match_token
        results.append(replace(exchange, result_token=token))
    return results
