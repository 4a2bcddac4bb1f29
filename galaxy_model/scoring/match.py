"""Match, Success F1 and BLEU on In-Car and CamRest, computed as for the paper's table."""

import re
from collections.abc import Sequence
from typing import Any

from galaxy_data.corpus_format.task_dialogs import DialogState, TaskSplit, TaskTurn
from galaxy_data.corpus_format.task_text import singularize_words, tokenize_treebank
from galaxy_model.scoring.legacy_bleu import compute_legacy_bleu
from galaxy_model.scoring.predictions import AlignedPredictions, Prediction

_PLACEHOLDER_PATTERN = re.compile(r"\[value_([a-z]+)")
# In-Car only: substrings removed from state values, and values that need no counterpart in the other state.
_STOP_WORDS = (
    "good great quickest shortest route week fastest nearest next closest way mile activity restaurant appointment"
).split()
_OPTIONAL_VALUE_PATTERN = re.compile("temperature|week|est |quick|reminder|near")


def score_match(pairs: AlignedPredictions, task_split: TaskSplit, use_in_car_rules: bool) -> dict[str, Any]:
    """Return the metrics as percentages, by In-Car's rules if `use_in_car_rules` and otherwise CamRest's."""
    entities = task_split.entities
    compare_states = _compare_state_values if use_in_car_rules else _compare_state_slots
    responses, references, state_matches = [], [], []
    shared_slot_count = total_slot_count = 0
    for dialog, predictions in pairs:
        gold_turns = dialog.turns[: len(predictions)]
        dialog_responses = [_normalize_response(turn.response, entities, use_in_car_rules) for turn in predictions]
        dialog_references = [_normalize_response(turn.response, entities, use_in_car_rules) for turn in gold_turns]
        responses += dialog_responses
        references += dialog_references

        predicted_slots, gold_slots = (
            _find_provided_slots(dialog_responses),
            _find_provided_slots(dialog_references),
        )
        shared_slot_count += len(predicted_slots & gold_slots)
        total_slot_count += len(predicted_slots) + len(gold_slots)

        if (gold_state := _find_last_offer_state(gold_turns)) is not None:
            predicted_state = _find_last_offer_state(predictions)
            if predicted_state is None:
                predicted_state = predictions[-1].state or {}
            if (is_match := compare_states(predicted_state, gold_state, entities)) is not None:
                state_matches.append(is_match)

    match_rate = 100 * sum(state_matches) / max(len(state_matches), 1)
    success_f1 = 100 * 2 * shared_slot_count / max(total_slot_count, 1)
    bleu = compute_legacy_bleu(responses, references)
    return {
        "match": round(match_rate, 2),
        "success_f1": round(success_f1, 2),
        "bleu": round(bleu, 2),
        "combined": round((match_rate + success_f1) / 2 + bleu, 2),
        "references": task_split.references,
    }


def _normalize_response(response: str, entities: dict[str, str], singularize: bool) -> str:
    """Tokenize `response`, and replace each value of `entities` (value to slot) with its slot's placeholder."""
    text = tokenize_treebank(response)
    text = f"<start> {singularize_words(text) if singularize else text} <end>"
    for value, slot in entities.items():
        # The first occurrence inside a word ends the search for a value, as in the published scores.
        while (start := text.find(value)) > 0 and text[start - 1] == " ":
            text = f"{text[:start]}[value_{slot}]" + re.sub(r"^[^\W_]+", "", text[start + len(value) :])
    return text


def _find_provided_slots(responses: list[str]) -> set[str]:
    return set(_PLACEHOLDER_PATTERN.findall(" ".join(responses))) - {"name"}


def _find_last_offer_state(turns: Sequence[TaskTurn | Prediction]) -> DialogState | None:
    """Return the state of the last turn whose response has a placeholder, or None if no response has one."""
    return next((turn.state or {} for turn in reversed(turns) if _PLACEHOLDER_PATTERN.search(turn.response)), None)


def _compare_state_slots(predicted: DialogState, gold: DialogState, entities: dict[str, str]) -> bool | None:
    """CamRest: compare the slot-value pairs whose value is in `entities`. Return None if `gold` has none."""
    predicted_pairs, gold_pairs = (
        {(slot, value) for slots in state.values() for slot, value in slots.items() if value in entities}
        for state in (predicted, gold)
    )
    return predicted_pairs == gold_pairs if gold_pairs else None


def _compare_state_values(predicted: DialogState, gold: DialogState, entities: dict[str, str]) -> bool | None:
    """In-Car: compare the values that are in `entities`, ignoring slots. Return None if `gold` has none."""
    predicted_values, gold_values = (
        {_remove_stop_words(value) for slots in state.values() for value in slots.values()} & entities.keys()
        for state in (predicted, gold)
    )
    if not gold_values:
        return None
    return bool(predicted_values) and all(
        _OPTIONAL_VALUE_PATTERN.search(value) or any(_are_similar(value, candidate) for candidate in candidates)
        for values, candidates in ((predicted_values, gold_values), (gold_values, predicted_values))
        for value in values
    )


def _remove_stop_words(value: str) -> str:
    for word in _STOP_WORDS:
        value = value.replace(word, "").strip()
    return value


def _are_similar(left: str, right: str) -> bool:
    left_words, right_words = left.split(), right.split()
    return left in right or right in left or left_words[0] == right_words[0] or left_words[-1] == right_words[-1]
