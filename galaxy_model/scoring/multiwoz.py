"""MultiWOZ Inform, Success and BLEU, by the standard rules (Nekvinda and Dusek, 2021) or the paper's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any, NamedTuple

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.processes import start_worker_pool
from galaxy_data.corpus_format.task_dialogs import (
    DialogState,
    Goal,
    TaskDialog,
    TaskSplit,
    TaskTurn,
    drop_empty_domains,
    find_changed_domains,
)
from galaxy_data.corpus_format.task_text import tokenize_treebank
from galaxy_model.dialog.database import Database
from galaxy_model.dialog.values import normalize_state
from galaxy_model.scoring.legacy_bleu import compute_legacy_bleu
from galaxy_model.scoring.predictions import AlignedPredictions
from galaxy_model.scoring.responses import normalize_placeholders, retokenize_with_moses

# The values are placeholder classes, as `normalize_placeholders` writes them.
_OFFER_CLASS_BY_DOMAIN = {"restaurant": "NAME", "hotel": "NAME", "attraction": "NAME", "train": "TRAINID"}
_CONTACT_CLASS_BY_SLOT = {"phone": "PHONE", "address": "ADDRESS", "postcode": "POST"}
_TEXTS_PER_BATCH = 2000


@dataclass(frozen=True)
class _AlignedTurn:
    """A gold turn, with the normalized response, state and active domains that are scored for it."""

    gold: TaskTurn
    response: str
    state: DialogState
    domains: list[str]


class _Outcome(NamedTuple):
    inform: bool
    success: bool


def score_multiwoz(pairs: AlignedPredictions, task_split: TaskSplit, use_paper_rules: bool) -> dict[str, Any]:
    """Return the metrics as percentages, by the paper's rules if `use_paper_rules`, else the standard ones.

    If any prediction lacks a state, all turns use the gold states. If any lacks active domains, all are estimated.
    """
    if ids_without_goal := [dialog.id for dialog, _ in pairs if not dialog.goal]:
        raise GalaxyError(f"dialog {ids_without_goal[0]} has no goal in this copy of MultiWOZ")
    has_states = all(turn.state is not None for _, predictions in pairs for turn in predictions)
    has_domains = all(turn.active_domains is not None for _, predictions in pairs for turn in predictions)
    database = Database(task_split.database)
    outcomes: defaultdict[str, list[_Outcome]] = defaultdict(list)
    responses, references = [], []
    for dialog, predictions in pairs:
        gold_turns = dialog.turns[: len(predictions)]
        if has_states:
            states = [normalize_state(turn.state or {}) for turn in predictions]
        else:
            states = [normalize_state(_drop_dont_care_slots(turn.state)) for turn in gold_turns]
        if use_paper_rules:
            domains = [turn.domains for turn in gold_turns]
        elif has_domains:
            domains = [turn.active_domains or [] for turn in predictions]
        else:
            domains = list(_estimate_active_domains(states))
        dialog_responses = [normalize_placeholders(turn.response) for turn in predictions]
        responses += dialog_responses
        references += [
            normalize_placeholders(turn.response if use_paper_rules else turn.reference or turn.response)
            for turn in gold_turns
        ]
        turns = list(map(_AlignedTurn, gold_turns, dialog_responses, states, domains))
        for domain, outcome in _evaluate_dialog(dialog, turns, database, use_paper_rules).items():
            outcomes[domain].append(outcome)

    domain_rates = {domain: _compute_rates(outcomes[domain]) for domain in sorted(outcomes)}
    total_rates = domain_rates.pop("total")
    if use_paper_rules:
        bleu = compute_legacy_bleu(
            list(map(tokenize_treebank, responses)), list(map(tokenize_treebank, references))
        )
    else:
        bleu = _compute_standard_bleu(responses, references)
    return total_rates | {
        "bleu": round(bleu, 2),
        "combined": round(sum(total_rates.values()) / 2 + bleu, 2),
        "scorer": "paper: not comparable with the standard scorer" if use_paper_rules else "standard",
        "references": "our own delexicalised responses" if use_paper_rules else task_split.references,
        "states": "predicted" if has_states else "gold",
        "domains": domain_rates,
    }


def _compute_rates(outcomes: list[_Outcome]) -> dict[str, float]:
    return {
        "inform": round(100 * sum(outcome.inform for outcome in outcomes) / len(outcomes), 1),
        "success": round(100 * sum(outcome.success for outcome in outcomes) / len(outcomes), 1),
    }


def _compute_standard_bleu(responses: list[str], references: list[str]) -> float:
    from sacrebleu.metrics import BLEU

    unique_texts = list(dict.fromkeys(responses + references))
    batches = list(batched(unique_texts, _TEXTS_PER_BATCH))
    with start_worker_pool(2) as pool:
        results = (pool.map if len(batches) > 1 else map)(retokenize_with_moses, batches)
        retokenized = dict(zip(unique_texts, chain.from_iterable(results), strict=True))
    hypotheses = [retokenized[text] for text in responses]
    return BLEU(force=True).corpus_score(hypotheses, [[retokenized[text] for text in references]]).score


def _drop_dont_care_slots(state: DialogState) -> DialogState:
    return drop_empty_domains(
        {
            domain: {slot: value for slot, value in slots.items() if value != "dontcare"}
            for domain, slots in state.items()
        }
    )


def _estimate_active_domains(states: list[DialogState]) -> Iterator[list[str]]:
    """Yield at most one active domain for each turn, inferred from the changes between consecutive `states`."""
    active_domain: str | None = None
    previous_state: DialogState = {}
    previously_changed: list[str] = []
    for state in states:
        changed = find_changed_domains(previous_state, state)
        if changed and active_domain not in changed:
            active_domain = max(changed, key=lambda domain: len(state[domain]))
        elif not changed and len(previously_changed) > 1:
            active_domain = next(
                (domain for domain in previously_changed if domain in state and domain != active_domain),
                active_domain,
            )
        previous_state, previously_changed = state, changed
        yield [active_domain] if active_domain else []


def _evaluate_dialog(
    dialog: TaskDialog, turns: list[_AlignedTurn], database: Database, use_paper_rules: bool
) -> dict[str, _Outcome]:
    """Return the outcome for each domain of the goal, and for the whole dialog under the key "total"."""
    is_informed, is_answered = {}, {}
    for domain, goal in dialog.goal.items():
        domain_turns = [turn for turn in turns if domain in turn.domains]
        requested_classes = _get_requested_classes(domain, goal)
        offered_ids = _find_offered_ids(domain, domain_turns, database, use_paper_rules)
        if "name" in goal.constraints or domain not in _OFFER_CLASS_BY_DOMAIN:
            is_informed[domain] = True
        elif not offered_ids:
            is_informed[domain] = domain == "train" and "TRAINID" not in requested_classes
        else:
            goal_ids = database.find_ids(domain, goal.constraints)
            is_informed[domain] = bool(offered_ids & goal_ids) if use_paper_rules else offered_ids <= goal_ids
        is_answered[domain] = all(
            any(_answers_request(turn, placeholder_class, domain, use_paper_rules) for turn in domain_turns)
            for placeholder_class in requested_classes
        )
    all_informed = all(is_informed.values())
    outcomes = {
        domain: _Outcome(is_informed[domain], all_informed and is_answered[domain]) for domain in dialog.goal
    }
    return outcomes | {"total": _Outcome(all_informed, all_informed and all(is_answered.values()))}


def _get_requested_classes(domain: str, goal: Goal) -> set[str]:
    classes = ({"trainid": "TRAINID"} if domain == "train" else _CONTACT_CLASS_BY_SLOT) | {
        "reference": "REFERENCE"
    }
    return {classes[slot] for slot in goal.requests if slot in classes}


def _find_offered_ids(
    domain: str, turns: list[_AlignedTurn], database: Database, use_paper_rules: bool
) -> set[str]:
    """Return the ids of the database rows that count as offered after the last of `turns`."""
    offered_ids: set[str] = set()
    for turn in turns:
        if domain in _OFFER_CLASS_BY_DOMAIN and _OFFER_CLASS_BY_DOMAIN[domain] in turn.response:
            matching_ids = database.find_ids(domain, turn.state[domain]) if domain in turn.state else set()
            if use_paper_rules:
                is_new_offer = not matching_ids <= offered_ids
            else:
                is_new_offer = not offered_ids or not offered_ids <= matching_ids
            if is_new_offer:
                offered_ids = matching_ids
    return offered_ids


def _answers_request(turn: _AlignedTurn, placeholder_class: str, domain: str, use_paper_rules: bool) -> bool:
    """Return whether the response has `placeholder_class`. A reference also needs a booking in the gold turn."""
    if placeholder_class not in turn.response:
        return False
    if placeholder_class != "REFERENCE":
        return True
    if use_paper_rules:
        return "[value_reference]" in turn.gold.response or bool({"book", "offerbooked"} & set(turn.gold.acts))
    return domain in turn.gold.booked
