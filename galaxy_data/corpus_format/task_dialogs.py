"""The records of a task split. Slot names are lowercase without spaces; placeholders look like `[value_name]`."""

from msgspec import Struct

DialogState = dict[str, dict[str, str]]
"""For each domain, the value of each slot."""
DatabaseTable = list[dict[str, str]]
DONT_CARE = "dontcare"
GENERAL_DOMAIN = "general"
"""The active domain before a dialog has one."""


class TaskTurn(Struct):
    """A user utterance and the system's response to it."""

    user: str
    text: str
    """The system's utterance."""
    response: str
    """`text`, delexicalized."""
    state: DialogState
    domains: list[str]
    """The turn's active domains. The database is queried for the last one."""
    acts: list[str] = []
    unified_acts: int | None = None
    """A bitmask over `ACTS`."""
    reference: str | None = None
    """The BLEU reference, if it differs from `response`."""
    booked: list[str] = []
    """The domains that have a booking so far."""


class Goal(Struct):
    constraints: dict[str, str]
    requests: list[str]


class TaskDialog(Struct):
    id: str
    turns: list[TaskTurn]
    goal: dict[str, Goal] = {}
    is_benchmark: bool = True
    """Whether state values are normalized to the MultiWOZ scorer's spellings. A user's values never are."""


class TaskSplit(Struct):
    dialogs: list[TaskDialog]
    database: dict[str, DatabaseTable] = {}
    entities: dict[str, str] = {}
    """Maps each entity value to its slot, in the scorer's matching order."""
    references: str = "our own delexicalised responses"
    fingerprint: str = ""


def normalize_slot_name(name: str) -> str:
    normalized_name = name.lower().replace(" ", "")
    return {"leaveat": "leave", "arriveby": "arrive"}.get(normalized_name, normalized_name)


def find_changed_domains(before: DialogState, after: DialogState) -> list[str]:
    """Return the domains with a slot that is new or changed in `after`. Removed slots are ignored."""
    return [domain for domain, slots in after.items() if slots.items() - before.get(domain, {}).items()]


def drop_empty_domains(state: DialogState) -> DialogState:
    return {domain: slots for domain, slots in state.items() if slots}
