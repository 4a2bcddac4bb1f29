"""A seeded uniform sample of the turns of each speaker and tagged act, collected in one pass."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from galaxy_data.corpus_format.acts import ACTS, SPEAKERS
from galaxy_data.corpus_tools.report.tags.turns import TaggedTurns

_EXAMPLES_PER_ACT = 3
# More than are shown, because repeated texts are removed.
_CANDIDATES_PER_ACT = 12


class ExampleTurn(NamedTuple):
    dialog_id: str
    text: str
    probability: float


class ExampleSampler:
    """Gives each tag a random key, and keeps the tags with the smallest keys of each speaker and act."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._candidates: dict[int, list[tuple[float, ExampleTurn]]] = defaultdict(list)
        self._key_limits = np.ones(len(SPEAKERS) * len(ACTS))

    def add_batch(self, batch: pa.RecordBatch, turns: TaggedTurns) -> None:
        groups = turns.tag_groups
        keys = self._rng.random(len(groups))
        probabilities = batch["tagged_act_probabilities"].flatten().flatten()
        tag_indices = np.flatnonzero(keys < self._key_limits[groups])
        for group in np.unique(groups[tag_indices]).tolist():
            group_indices, candidates = tag_indices[groups[tag_indices] == group], self._candidates[group]
            for tag_index in group_indices[np.argsort(keys[group_indices])[:_CANDIDATES_PER_ACT]]:
                turn_index = np.searchsorted(turns.tag_offsets, tag_index, side="right") - 1
                dialog_id = batch["id"][np.searchsorted(turns.offsets, turn_index, side="right") - 1]
                values = (dialog_id, turns.texts[turn_index], probabilities[tag_index])
                candidates.append((keys[tag_index], ExampleTurn(*(value.as_py() for value in values))))
            candidates[:] = sorted(candidates)[:_CANDIDATES_PER_ACT]
            if len(candidates) == _CANDIDATES_PER_ACT:
                self._key_limits[group] = candidates[-1][0]

    def get_examples(self) -> dict[str, dict[str, list[ExampleTurn]]]:
        """Return examples with distinct texts, by act and speaker."""
        examples: dict[str, dict[str, list[ExampleTurn]]] = {act: {} for act in ACTS}
        for group, candidates in sorted(self._candidates.items()):
            speaker_index, act_index = divmod(group, len(ACTS))
            distinct_turns = {turn.text.casefold(): turn for _, turn in candidates}
            examples[ACTS[act_index]][SPEAKERS[speaker_index]] = list(distinct_turns.values())[:_EXAMPLES_PER_ACT]
        return examples
