"""Classifies how each dialog ends, from its tagged acts."""

from typing import NamedTuple

import numpy as np

from galaxy_data.common.arrays import IntArray
from galaxy_data.corpus_tools.report.tags.turns import TaggedTurns


class Outcome(NamedTuple):
    name: str
    label: str
    definition: str


OUTCOMES = (
    Outcome("success", "success", "The agent reported that the task was done (notify_success)."),
    Outcome(
        "failure",
        "failure",
        "The agent reported that it failed or that nothing was found (notify_failure), and made no offer or "
        "proposal in a later turn.",
    ),
    Outcome(
        "not_understood",
        "not understood",
        "In its last turn, goodbyes aside, either side did not understand or asked to hear it again "
        "(dont_understand, repeat).",
    ),
    Outcome("unstated", "no stated outcome", "None of these, as when a question was simply answered."),
)


def classify_outcomes(turns: TaggedTurns) -> IntArray:
    """Return each dialog's index in `OUTCOMES`. The latest evidence decides; within a turn, the lowest index."""
    success_indices = turns.find_last(turns.is_system & turns.has_any_act("notify_success"))
    failure_indices = turns.find_last(turns.is_system & turns.has_any_act("notify_failure"))
    offer_indices = turns.find_last(turns.is_system & turns.has_any_act("offer", "propose"))
    failure_indices[offer_indices > failure_indices] = -1

    is_confused = turns.has_any_act("dont_understand", "repeat")
    is_farewell = turns.has_any_act("bye") & ~is_confused
    final_indices = np.stack(
        [turns.find_last(mask & ~is_farewell) for mask in (turns.is_system, ~turns.is_system)]
    )
    confusion_indices = np.where(is_confused[final_indices], final_indices, -1).max(axis=0)

    evidence_indices = np.stack([success_indices, failure_indices, confusion_indices])
    return np.where(evidence_indices.max(axis=0) < 0, len(OUTCOMES) - 1, evidence_indices.argmax(axis=0))
