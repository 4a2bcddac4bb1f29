"""Tells a journey's start from its end by the words before a place or a time. A small model often swaps them."""

import re
from collections.abc import Iterable, Iterator

from galaxy_model.dialog.value_matching import Mention, SlotValue

TIME_PATTERN = re.compile(r"\b\d\d?:\d\d\b")
OPPOSITE_SLOTS = {"departure": "destination", "destination": "departure", "leave": "arrive", "arrive": "leave"}
_LEAVE, _ARRIVE = r"(?:leav|depart)\w*", r"arriv\w*"
# The first pattern that matches the end of the preceding text decides. None means that it is ambiguous.
_PLACE_CUES = (
    (rf"from|out of|{_LEAVE}", "departure"),
    (rf"(?:in)?to|{_LEAVE}(?: \w+)? for|{_ARRIVE} (?:in|at)", "destination"),
)
_TIME_CUES = (
    (rf"{_ARRIVE}(?: \w+){{0,3}} after|{_LEAVE}(?: \w+){{1,3}} (?:by|before)(?<!arrive by)", None),
    (rf"after|{_LEAVE} (?:at|by|around)", "leave"),
    (rf"by|{_ARRIVE}(?: \w+){{0,3}} (?:at|before|around|later than)", "arrive"),
)


def find_journey_values(text: str, domain: str, mentions: Iterable[Mention]) -> Iterator[SlotValue]:
    """Yield the places among `mentions`, and the times in `text`, whose slot the preceding words settle."""
    for mention in mentions:
        slot = _find_cued_slot(text[: mention.start], _PLACE_CUES)
        yield from (item for item in mention.slot_values if item[:2] == (domain, slot))
    for match in TIME_PATTERN.finditer(text):
        is_24_hour = not re.match(r"(?i) ?p\.?m", text[match.end() :])
        if is_24_hour and (slot := _find_cued_slot(text[: match.start()], _TIME_CUES)):
            yield SlotValue(domain, slot, match[0].zfill(5))


def _find_cued_slot(preceding_text: str, cues: Iterable[tuple[str, str | None]]) -> str | None:
    return next((slot for cue, slot in cues if re.search(rf"(?i)\b(?:{cue}) +$", preceding_text[-80:])), None)
