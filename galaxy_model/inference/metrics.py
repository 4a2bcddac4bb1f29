"""F1 of multi-label act predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from galaxy_data.common.arrays import BoolArray, IntArray
from galaxy_data.corpus_format.acts import ACTS

FloatArray = npt.NDArray[np.float32]
Threshold = float | FloatArray
"""One for all acts, or one for each."""
_CANDIDATE_THRESHOLDS = np.arange(5, 96, 1) / 100
# Thresholds for single acts are fitted on fewer labels, so they have a narrower and coarser range.
_CANDIDATE_ACT_THRESHOLDS = sorted(
    np.arange(25, 76, 5, dtype=np.float32) / 100, key=lambda value: abs(value - 0.5)
)


@dataclass(frozen=True)
class ActScores:
    """Arrays of shape [turns, acts]. Cells outside `label_mask`, which a source cannot express, are not scored."""

    probabilities: FloatArray
    labels: BoolArray
    label_mask: BoolArray

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        columns = zip(*((batch.probabilities, batch.labels, batch.label_mask) for batch in batches), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, rows: BoolArray) -> Self:
        return type(self)(self.probabilities[rows], self.labels[rows], self.label_mask[rows])

    def compute_micro_f1(self, threshold: Threshold) -> float:
        numerators, denominators = self._count_f1_terms(threshold)
        return int(numerators.sum()) / max(int(denominators.sum()), 1)

    def compute_f1_by_act(self, threshold: Threshold) -> dict[str, float]:
        """Return the F1 of each act that occurs in the labels."""
        numerators, denominators = self._count_f1_terms(threshold)
        occurring_acts = np.flatnonzero((self.labels & self.label_mask).any(0))
        return {ACTS[act]: float(numerators[act] / denominators[act]) for act in occurring_acts}

    def compute_macro_f1(self, threshold: Threshold) -> float:
        f1_by_act = self.compute_f1_by_act(threshold)
        return sum(f1_by_act.values()) / max(len(f1_by_act), 1)

    def summarize(self, sources: npt.NDArray[np.str_], threshold: Threshold) -> dict[str, Any]:
        """Return F1 overall, by act, and by source. `sources` has the source name of each turn."""
        by_source = {str(name): self[sources == name] for name in np.unique(sources[self.label_mask.any(1)])}
        return {
            "micro_f1": self.compute_micro_f1(threshold),
            "macro_f1": self.compute_macro_f1(threshold),
            "f1_by_act": self.compute_f1_by_act(threshold),
            "f1_by_source": {
                name: {
                    "micro_f1": scores.compute_micro_f1(threshold),
                    "macro_f1": scores.compute_macro_f1(threshold),
                }
                for name, scores in by_source.items()
            },
        }

    def find_best_threshold(self) -> float:
        """Return the threshold with the best micro-F1; of equal ones, the nearest to 0.5."""
        return float(
            max(_CANDIDATE_THRESHOLDS, key=lambda value: (self.compute_micro_f1(value), -abs(value - 0.5)))
        )

    def find_act_thresholds(self) -> FloatArray:
        """Return, for each act, the threshold with the best F1; of equal ones, the nearest to 0.5."""
        terms = [self._count_f1_terms(float(value)) for value in _CANDIDATE_ACT_THRESHOLDS]
        f1_scores = [numerators / denominators.clip(1) for numerators, denominators in terms]
        return np.array(_CANDIDATE_ACT_THRESHOLDS)[np.argmax(f1_scores, axis=0)]

    def _count_f1_terms(self, threshold: Threshold) -> tuple[IntArray, IntArray]:
        """Return, for each act, twice the true positives, and the predicted plus the labeled positives."""
        predicted, labels = (self.probabilities >= threshold) & self.label_mask, self.labels & self.label_mask
        return 2 * (predicted & labels).sum(0), predicted.sum(0) + labels.sum(0)
