"""The examples of fine-tuning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from galaxy_data.corpus_format.task_dialogs import TaskDialog
from galaxy_model.data.datasets import permute_indices
from galaxy_model.data.examples import Example
from galaxy_model.dialog.target_codec import Exchange, TargetCodec, build_gold_exchanges
from galaxy_model.dialog.value_matching import ValueMatcher
from galaxy_model.dialog.value_swapping import ValueSwapper


@dataclass(frozen=True)
class GoldDialog:
    exchanges: list[Exchange]
    act_bitmasks: list[int | None]

    @classmethod
    def from_dialog(cls, dialog: TaskDialog, value_matcher: ValueMatcher) -> Self:
        return cls(build_gold_exchanges(dialog, value_matcher), [turn.unified_acts for turn in dialog.turns])

    def set_labels(self, examples: Sequence[Example], first_index: int, coverage_bitmask: int) -> None:
        for example, act_bitmask in zip(examples, self.act_bitmasks[first_index:], strict=False):
            if act_bitmask is not None:
                example.act_bitmask, example.coverage_bitmask = act_bitmask, coverage_bitmask


class TaskDataset:
    """Its items are whole dialogs under the turn mask, and single system turns under UniLM's."""

    def __init__(self, dialogs: Sequence[GoldDialog], codec: TargetCodec, coverage_bitmask: int) -> None:
        self._codec, self._swapper, self._coverage_bitmask = codec, ValueSwapper(codec), coverage_bitmask
        self._responses = [exchange.response for dialog in dialogs for exchange in dialog.exchanges]
        self._items = [(dialog, range(len(dialog.exchanges))) for dialog in dialogs]
        if not codec.example_builder.is_turn_causal:
            self._items = [(dialog, range(index, index + 1)) for dialog, turns in self._items for index in turns]

    def sample_batch(self, step: int, batch_size: int, seed: int, swap_share: float = 0) -> list[Example]:
        """Return whole items, with `batch_size` responses on average, or one item if that has more."""
        item_count, response_count = len(self._items), len(self._responses)
        start, stop = (max(count, count * batch_size * item_count // response_count) for count in (step, step + 1))
        items = [self._items[index] for index in permute_indices(np.arange(start, stop), item_count, seed)]
        rng = np.random.default_rng([seed, start])
        negative_indices = iter(rng.integers(response_count, size=sum(len(turns) for _, turns in items)).tolist())
        batch = []
        for dialog, turns in items:
            exchanges = dialog.exchanges
            if rng.random() < swap_share:
                exchanges = self._swapper.swap_values(exchanges, rng)
            negatives = [self._get_negative(next(negative_indices), exchanges[turn].response) for turn in turns]
            examples = self._codec.build_examples(exchanges, turns.start, negatives)
            dialog.set_labels(examples, turns.start, self._coverage_bitmask)
            batch += examples
        return batch

    def sample_examples(self, max_count: int) -> list[Example]:
        """Return the same sample in every run."""
        return self.sample_batch(0, min(max_count, len(self._responses)), 0) if self._responses else []

    def _get_negative(self, index: int, true_response: str) -> str:
        """Return the nearest response at or before `index` that differs from `true_response`, if there is one."""
        responses = (self._responses[index - offset] for offset in range(len(self._responses)))
        return next((response for response in responses if response != true_response), true_response)
