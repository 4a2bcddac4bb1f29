"""The standard MultiWOZ scorer's response normalization: placeholder classes and Moses retokenization."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

_VENUE_DOMAINS = "restaurant hotel attraction"
# Placeholder class -> {comma-separated slot names: space-separated prefixes}. The prefix "-" means no prefix.
_SLOTS_BY_CLASS = {
    "NAME": {"name": f"- value {_VENUE_DOMAINS} hospital police"},
    "ADDRESS": {"address": f"- value {_VENUE_DOMAINS} hospital police"},
    "POST": {"postcode": f"- value {_VENUE_DOMAINS} hospital police"},
    "PHONE": {"phone": f"- value {_VENUE_DOMAINS} hospital police taxi"},
    "REFERENCE": {"ref": "-", "reference": f"- value {_VENUE_DOMAINS} train"},
    "AREA": {"area": f"- value {_VENUE_DOMAINS}"},
    "FOOD": {"food": "- value restaurant"},
    "DAY": {"day": "- value train", "bookday": "-"},
    "TYPE": {"type": f"- value {_VENUE_DOMAINS} taxi", "car": "- value taxi"},
    "TRAINID": {"trainid": "- train", "id": "- value train", "train": "-"},
    "ID": {"id": "restaurant attraction hospital"},
    "PLACE": {"departure,destination": "- value train taxi", "place": "value"},
    "DEPARTMENT": {"department": "- value hospital"},
    "INTERNET": {"internet": "- hotel"},
    "PARKING": {"parking": "- hotel"},
    "OPEN": {"openhours": "-"},
    "TIME": {
        "time": "- value",
        "booktime,arrive by,leave at": "-",
        "duration": "- value train",
        "arriveby,leaveat": "- train taxi",
        "arrive,leave": "value train",
    },
    "PRICE": {
        "price": "- value attraction train",
        "pricerange": f"- value {_VENUE_DOMAINS}",
        "entrancefee": "- attraction",
        "price range,entrance fee": "-",
    },
    "COUNT": {
        "stars": "- value hotel",
        "stay,people": "- value",
        "bookstay,bookpeople": "-",
        "choice": f"- value {_VENUE_DOMAINS} train",
        "count": "value",
    },
}
_CLASS_BY_PLACEHOLDER = {
    f"{prefix}_{name}".removeprefix("-_"): placeholder_class
    for placeholder_class, slots in _SLOTS_BY_CLASS.items()
    for names, prefixes in slots.items()
    for name in names.split(",")
    for prefix in prefixes.split()
}
_PLACEHOLDER_PATTERN = re.compile(r"\[([\w\s]+)\](?:es|s|-s|-es|)")


def normalize_placeholders(response: str) -> str:
    """Lowercase `response`, replace each known placeholder with its uppercase class, and remove unknown ones."""
    text = _PLACEHOLDER_PATTERN.sub(lambda match: _CLASS_BY_PLACEHOLDER.get(match[1], ""), response.lower())
    return text.replace("-s", "").replace("-ly", "")


def retokenize_with_moses(texts: Iterable[str]) -> list[str]:
    tokenizer, detokenizer = _load_moses()
    return [detokenizer.detokenize(tokenizer.tokenize(text)) for text in texts]


@cache
def _load_moses() -> tuple[Any, Any]:
    from sacremoses import MosesDetokenizer, MosesTokenizer

    return MosesTokenizer(lang="en"), MosesDetokenizer(lang="en")
