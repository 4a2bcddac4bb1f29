"""Normalization of state values to the standard MultiWOZ scorer's canonical spellings."""

import re
from functools import cache

from galaxy_data.corpus_format.task_dialogs import DialogState, TaskDialog, normalize_slot_name


def _build_alias_map(spellings: dict[str, str]) -> dict[str, str]:
    """Invert `spellings`, which maps each canonical value to its variants joined by "|"."""
    return {variant: value for value, variants in spellings.items() for variant in variants.split("|")}


_NAME_ALIASES = _build_alias_map(
    {
        "hotel du vin and bistro": "hotel du vin bistro",
        "the river bar steakhouse and grill": "the river bar and grill",
        "nandos": "nando's",
        "nandos city centre": "nandos in the city centre",
        "city center north b and b": "city center b and b",
        "acorn guest house": "acorn house",
        "bridge guest house": "bridge house",
        "caffe uno": "caffee uno|cafe uno",
        "rosas bed and breakfast": "rosa's",
        "restaurant two two": "restaurant called two two|restaurant 2 two|restaurant two 2|restaurant 2 2",
        "restaurant one seven": "restaurant 1 7|restaurant 17",
        "limehouse": "lime house",
        "cityroomz": "cityrooms",
        "whale of a time": "whale of time",
        "huntingdon marriott hotel": "huntingdon hotel",
        "express by holiday inn cambridge": "holiday inn exlpress, cambridge",
        "university arms hotel": "university hotel",
        "arbury lodge guesthouse": "arbury guesthouse|arbury guesthouse and lodge",
        "broughton house gallery": "broughton gallery",
        "scudamores punting co": "scudamores punt co",
        "cambridge university botanic gardens": "cambridge botanic gardens|"
        "the botanical gardens at cambridge university",
        "junction theatre": "the junction",
        "trinity college": "trinity street college",
        "christ's college": "christ college|christs",
        "whipple museum of the history of science": "history of science museum",
        "parkside swimming pool": "parkside pools",
        "cafe jello gallery": "cafe jello museum",
    }
)
_TYPE_ALIASES = {
    "swimming pool": "swimmingpool",
    "night club": "nightclub",
    "guest house": "guesthouse",
    "mutliple sports": "multiple sports",
}
_FOOD_ALIASES = _build_alias_map(
    {
        "mediterranean": "eriterean",
        "portuguese": "brazilian|portugese",
        "seafood": "sea food",
        "north american": "modern american|americas",
        "italian": "intalian|italain",
        "asian": "asian or oriental",
        "british": "english|brutish|bristish",
        "australian": "australasian",
        "gastropub": "gastropod",
        "european": "europeon",
    }
)
_TIME_BY_PATTERN = {
    "morning$": "08:00",
    "(noon|lunch|mid-day|around lunch time)$": "12:00",
    r"afternoon$|one o'clock p\.m": "13:00",
    r"ten o'clock a\.m": "10:00",
    "seven o'clock tomorrow evening$": "07:00",
    r"three forty five p\.m$": "15:45",
    r"one thirty p\.m\.$": "13:30",
    "six fourty five$": "06:45",
    "eight thirty$": "08:30",
}


def normalize_dialog_state(dialog: TaskDialog, state: DialogState) -> DialogState:
    """Return a copy of `state`, a gold or predicted state of `dialog`, normalized if that is a benchmark's."""
    return normalize_state(state) if dialog.is_benchmark else {domain: dict(state[domain]) for domain in state}


def normalize_state(state: DialogState) -> DialogState:
    return {
        domain: {
            normalize_slot_name(slot): normalize_value(normalize_slot_name(slot), value)
            for slot, value in slots.items()
        }
        for domain, slots in state.items()
    }


@cache
def normalize_value(slot: str, value: str) -> str:
    lowercase = value.strip().lower()
    match slot:
        case "name" | "departure" | "destination":
            lowercase = re.sub(" ?& ?", " and ", lowercase).replace(" '", "'")
            return _NAME_ALIASES.get(lowercase, lowercase)
        case "type":
            return _TYPE_ALIASES.get(value, value)
        case "parking" | "internet":
            return "yes" if value == "free" else value
        case "food":
            return _FOOD_ALIASES.get(lowercase, lowercase)
        case "arrive" | "leave" | "time":
            return _normalize_time(lowercase)
    return value


def _normalize_time(time: str) -> str:
    """Convert a lowercase `time` to "HH:MM" where possible, with the scorer's errors: "930" becomes "930:00"."""
    for pattern, canonical_time in _TIME_BY_PATTERN.items():
        if re.match(pattern, time):
            return canonical_time
    time = re.sub(r"^(by|after|afer)|(am|a\.m\.)$", "", time).strip()
    if pm_match := re.fullmatch(r"(\d+)(?::(\d+))? *(?:pm|p\.m\.)", time):
        return f"{int(pm_match[1]) + 12}:{pm_match[2] or '00'}"
    if not time:
        return "00:00"
    time = re.sub(r"[.,?]$", "", time)
    if time.isdecimal():
        return f"{time[:2]}:{time[2:]}" if len(time) == 4 else f"{time.zfill(2)}:00"
    if ":" in time:
        time = time.replace(" ", "")
    return f"0{time}" if re.fullmatch(r"\d:\d\d", time) else time
