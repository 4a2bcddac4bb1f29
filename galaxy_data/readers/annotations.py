"""The slots and states that readers attach to turns, with native domain and slot names."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import pyarrow as pa
from msgspec import Meta

from galaxy_data.readers.span_alignment import find_unique_span

type StateValue = tuple[str, str, str]
"""A domain, a slot and its value."""
SpanIndex = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
"""A span bound in a source record. One that is outside its text gives a null span."""
VALUE_SEPARATOR = "|"
"""Joins the alternative values of one state slot."""


class Slot(NamedTuple):
    native_act_index: int | None
    """The index, in the turn's `native_acts`, of the act that has this slot as an argument."""
    domain: str
    slot: str
    value: str | None = None
    start: int | None = None
    """With `end`, a character span of the reader's text."""
    end: int | None = None


RAW_SLOT_TYPE = pa.struct(
    {
        "native_act_index": pa.int32(),
        "domain": pa.string(),
        "slot": pa.string(),
        "value": pa.string(),
        "start": pa.int32(),
        "end": pa.int32(),
    }
)


def attach_spans(slots: list[Slot], spanned_slots: Iterable[Slot]) -> list[Slot]:
    """Give the span of each of `spanned_slots` to the first equal element of `slots` that has none.

    Elements are equal if their domain, slot and value are, and their act, where `spanned_slots` names one.
    A span without an equal element is appended. `slots` is modified and returned.
    """
    for spanned in spanned_slots:
        act_index, domain, name, value, start, end = spanned
        unspanned_fields = (domain, name, value, None, None)
        for index, slot in enumerate(slots):
            if slot.slot == name and slot[1:] == unspanned_fields and act_index in (None, slot.native_act_index):
                slots[index] = Slot(slot.native_act_index, domain, name, value, start, end)
                break
        else:
            slots.append(spanned)
    return slots


def infer_missing_spans(text: str, slots: list[Slot]) -> list[Slot]:
    """Give a span to each value that `text` mentions exactly once, unless it lies within another slot's span.

    `slots` is modified and returned.
    """
    inferred_indices = []
    for index, (act_index, domain, name, value, start, _) in enumerate(slots):
        if value and start is None and (span := find_unique_span(text, value)):
            slots[index] = Slot(act_index, domain, name, value, *span)
            inferred_indices.append(index)
    if inferred_indices and len(slots) > 1:
        for index in [index for index in inferred_indices if _lies_within_other_span(slots[index], slots)]:
            slots[index] = slots[index]._replace(start=None, end=None)
    return slots


def _lies_within_other_span(slot: Slot, slots: list[Slot]) -> bool:
    """Return whether the span of `slot` lies within that of a slot with another name or value."""
    _, _, name, value, start, end = slot
    assert start is not None and end is not None
    for _, _, other_name, other_value, other_start, other_end in slots:
        if (
            other_end
            and end <= other_end
            and (other_start or 0) <= start
            and (other_name != name or other_value != value)
        ):
            return True
    return False
