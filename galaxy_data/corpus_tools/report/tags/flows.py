"""Reduces each dialog to a flow: the main acts of its first and last exchange, and its outcome."""

import numpy as np
import pandas as pd

from galaxy_data.common.arrays import IntArray
from galaxy_data.corpus_tools.report.tags.turns import TaggedTurns

# In order of precedence, from the most specific act to the most general. Courtesies are never a main act.
MAIN_ACT_LABELS = {
    "notify_success": "reports success",
    "notify_failure": "reports failure",
    "dont_understand": "does not understand",
    "repeat": "asks to repeat",
    "select": "gives a choice",
    "offer": "offers an option",
    "propose": "suggests an action",
    "expl-confirm": "checks a detail",
    "request": "asks a question",
    "reqalts": "asks for more",
    "direct": "gives an instruction",
    "not_sure": "does not know",
    "negate": "says no",
    "affirm": "says yes",
    "inform": "gives information",
    "impl-confirm": "repeats a detail",
}
STEP_LABELS = (*MAIN_ACT_LABELS.values(), "(no such turn)")
NO_STEP = len(MAIN_ACT_LABELS)
STAGE_TITLES = {
    "opening": "Customer opens",
    "first_reply": "Agent replies",
    "last_prompt": "… later, the customer",
    "last_reply": "Agent's last step",
}
FLOW_COLUMNS = [*STAGE_TITLES, "outcome"]


def find_flow_steps(turns: TaggedTurns) -> dict[str, IntArray]:
    """Return, for each stage, each dialog's index in `STEP_LABELS`. No turn serves in two stages."""
    # A system turn's `reqalts` is the closing courtesy "Anything else?".
    conditions = [
        turns.has_any_act(act) & ~turns.is_system if act == "reqalts" else turns.has_any_act(act)
        for act in MAIN_ACT_LABELS
    ]
    steps = np.select(conditions, list(np.arange(NO_STEP, dtype=np.int8)), np.int8(NO_STEP))
    is_user_step, is_system_step = (steps != NO_STEP) & ~turns.is_system, (steps != NO_STEP) & turns.is_system

    opening = turns.find_first(is_user_step)
    first_reply = turns.find_first(is_system_step & (turns.indices > turns.broadcast_to_turns(opening)))
    is_later = turns.indices > turns.broadcast_to_turns(np.maximum(opening, first_reply))
    last_reply = turns.find_last(is_system_step & is_later)
    prompt_limit = np.where(last_reply < 0, len(steps), last_reply)
    last_prompt = turns.find_last(
        is_user_step & is_later & (turns.indices < turns.broadcast_to_turns(prompt_limit))
    )

    padded_steps = np.append(steps, np.int8(NO_STEP))  # The turn index -1 selects NO_STEP.
    stage_indices = (opening, first_reply, last_prompt, last_reply)
    return {stage: padded_steps[indices] for stage, indices in zip(STAGE_TITLES, stage_indices, strict=True)}


def count_flows(dialogs: pd.DataFrame) -> pd.DataFrame:
    """Return the distinct `FLOW_COLUMNS` of `dialogs` with their `dialog_count`, the most frequent first."""
    counts = dialogs.groupby(FLOW_COLUMNS).size().sort_values(ascending=False, kind="stable")
    return counts.reset_index(name="dialog_count")
