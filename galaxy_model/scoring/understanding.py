"""Turn-level accuracy of predicted dialog states and active domains."""

from galaxy_data.corpus_format.task_dialogs import DatabaseTable, DialogState, TaskDialog
from galaxy_model.dialog.database import Database
from galaxy_model.dialog.target_codec import build_gold_exchanges
from galaxy_model.dialog.value_matching import ValueMatcher, find_searchable_slots
from galaxy_model.dialog.values import normalize_dialog_state
from galaxy_model.scoring.predictions import AlignedPredictions


def score_understanding(pairs: AlignedPredictions, database: dict[str, DatabaseTable]) -> dict[str, float]:
    """Return `joint_goal_accuracy` if all turns have states, and `domain_accuracy` if all have domains, in %.

    A state is right if it has exactly the gold (domain, slot, value) triples, `dontcare` included, after both are
    normalized to the spellings of the scorer and `database`. A gold name that the user has not said is optional,
    because a delexicalized history lacks it. Published figures require that name, so they are not comparable.
    A domain is right if the last predicted active domain is the last gold one, whose table is queried.
    """
    tables, gold_states = Database(database).tables, (turn.state for dialog, _ in pairs for turn in dialog.turns)
    matcher = ValueMatcher.from_tables(tables, find_searchable_slots(tables, gold_states))
    state_matches, domain_matches = [], []
    for dialog, predictions in pairs:
        gold_exchanges = build_gold_exchanges(dialog, matcher)
        for turn, gold, prediction in zip(dialog.turns, gold_exchanges, predictions, strict=False):
            if prediction.state is not None:
                required, allowed, predicted = (
                    _flatten_state(dialog, item.state or {}, matcher) for item in (gold, turn, prediction)
                )
                state_matches.append(required <= predicted <= allowed | required)
            if prediction.active_domains is not None:
                domain_matches.append(prediction.active_domains[-1:] == turn.domains[-1:])
    turn_count = sum(len(predictions) for _, predictions in pairs)
    return {
        name: round(100 * sum(matches) / turn_count, 2)
        for name, matches in (("joint_goal_accuracy", state_matches), ("domain_accuracy", domain_matches))
        if len(matches) == turn_count > 0
    }


def _flatten_state(dialog: TaskDialog, state: DialogState, matcher: ValueMatcher) -> set[tuple[str, str, str]]:
    return {
        # Decoding changes the spaces around punctuation, which a query on a user's table ignores.
        (domain, slot, value if dialog.is_benchmark else value.replace(" ", ""))
        for domain, slots in matcher.resolve_state(normalize_dialog_state(dialog, state)).items()
        for slot, value in slots.items()
    }
