"""Inform, Success and BLEU on a user's corpus and tables."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from galaxy_data.corpus_format.reply_patterns import PLACEHOLDER_PATTERN
from galaxy_data.corpus_format.task_dialogs import DONT_CARE, TaskDialog, TaskSplit
from galaxy_data.corpus_format.task_tables import Table, load_tables
from galaxy_data.corpus_format.task_text import tokenize_treebank
from galaxy_model.scoring.legacy_bleu import compute_legacy_bleu
from galaxy_model.scoring.predictions import AlignedPredictions, Prediction


class _Outcome(NamedTuple):
    inform: bool
    success: bool


def score_table_task(pairs: AlignedPredictions, task_split: TaskSplit) -> dict[str, Any]:
    """Return the metrics as percentages. `inform`, `success` and `combined` are None if there is no request."""
    scores = score_offers(pairs, load_tables(task_split.database))
    texts = [
        (tokenize_treebank(prediction.response), tokenize_treebank(turn.response))
        for dialog, predictions in pairs
        for turn, prediction in zip(dialog.turns, predictions, strict=False)
    ]
    bleu = round(compute_legacy_bleu(*zip(*texts, strict=True)), 2)
    request_count = scores.pop("requests")
    combined = round((scores["inform"] + scores["success"]) / 2 + bleu, 2) if request_count else None
    return scores | {
        "bleu": bleu,
        "combined": combined,
        "requests": request_count,
        "references": task_split.references,
    }


def score_offers(pairs: AlignedPredictions, tables: Mapping[str, Table]) -> dict[str, Any]:
    """Return `inform` and `success` as percentages of `requests`.

    A request is a dialog's last gold constraints on one table that some row satisfies. It is informed if the row
    that the bot names last satisfies them. That row is the first match of the predicted state, or the row named
    before while it still matches, as in `chat`. It succeeds if the bot also gives each of the goal's requests.
    """
    outcomes = [
        outcome for dialog, predictions in pairs for outcome in _evaluate_dialog(dialog, predictions, tables)
    ]
    return {
        name: round(100 * sum(getattr(outcome, name) for outcome in outcomes) / len(outcomes), 2)
        if outcomes
        else None
        for name in _Outcome._fields
    } | {"requests": len(outcomes)}


def _evaluate_dialog(
    dialog: TaskDialog, predictions: list[Prediction], tables: Mapping[str, Table]
) -> Iterator[_Outcome]:
    for domain, table in tables.items():
        queries = (turn.state.get(domain, {}) for turn in reversed(dialog.turns))
        constrained = (
            query for query in queries if any(query.get(slot, DONT_CARE) != DONT_CARE for slot in table.columns)
        )
        if not (expected_indices := next(filter(None, map(table.find_indices, constrained)), None)):
            continue
        named_index, given_slots = None, set[str]()
        for prediction in predictions:
            if (prediction.active_domains or [domain])[-1] == domain:
                given_slots.update(slots := PLACEHOLDER_PATTERN.findall(prediction.response))
                indices = table.find_indices((prediction.state or {}).get(domain, {}))
                if "name" in slots and indices and named_index not in indices:
                    named_index = indices[0]
        requests = dialog.goal[domain].requests if domain in dialog.goal else []
        is_informed = named_index in expected_indices
        yield _Outcome(is_informed, is_informed and given_slots.issuperset(requests))
