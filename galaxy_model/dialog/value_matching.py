"""Finds, in a user's text, the values of the columns that users search by, across all tables of a database."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Self

from galaxy_data.corpus_format.table_matching import TableMatcher
from galaxy_data.corpus_format.task_dialogs import DatabaseTable, DialogState
from galaxy_data.corpus_format.task_tables import Column, Table
from galaxy_model.dialog.database import DONT_CARE_VALUES

NAME_SLOT = "name"
_TEXT_CACHE_SIZE = 2**14
_TRUTH_VALUES = ("yes", "no")


class SlotValue(NamedTuple):
    domain: str
    slot: str
    value: str


class Mention(NamedTuple):
    start: int
    end: int
    slot_values: tuple[SlotValue, ...]
    """Everything that the text from `start` to `end` may stand for."""


class ValueMatcher:
    def __init__(self, slot_values: Iterable[SlotValue]) -> None:
        """Values without a letter, such as times, and truth values are ignored: their text names no slot."""
        self.slot_values = sorted(
            item
            for item in set(slot_values)
            if item.value not in (*DONT_CARE_VALUES, *_TRUTH_VALUES) and any(map(str.isalpha, item.value))
        )
        rows: defaultdict[str, DatabaseTable] = defaultdict(list)
        for domain, slot, value in self.slot_values:
            rows[domain].append({slot: value})
        self._matchers = {}
        for domain, table in rows.items():
            slots = dict.fromkeys(slot for row in table for slot in row)
            self._matchers[domain] = TableMatcher(
                Table(domain, table, [Column(domain, slot, slot) for slot in slots])
            )
        self.find_mentions = lru_cache(_TEXT_CACHE_SIZE)(self._find_mentions)

    @classmethod
    def from_tables(cls, tables: Mapping[str, DatabaseTable], searchable_slots: Mapping[str, list[str]]) -> Self:
        return cls(
            SlotValue(domain, slot, row[slot].lower())
            for domain, slots in searchable_slots.items()
            for row in tables.get(domain, ())
            for slot in slots
            if slot in row
        )

    def resolve_state(self, state: DialogState) -> DialogState:
        """Return `state` with each value that stands for a known one of its slot in the known spelling."""
        return {
            domain: {slot: self._resolve_value(domain, slot, value) for slot, value in slots.items()}
            for domain, slots in state.items()
        }

    def find_meanings(self, value: str) -> tuple[SlotValue, ...]:
        """Return the known values that the whole of `value` stands for."""
        mentions = self.find_mentions(value)
        return mentions[0].slot_values if mentions and mentions[0][:2] == (0, len(value)) else ()

    def _resolve_value(self, domain: str, slot: str, value: str) -> str:
        return next((item.value for item in self.find_meanings(value) if item[:2] == (domain, slot)), value)

    def _find_mentions(self, text: str) -> list[Mention]:
        """Return the mentions in order. Of overlapping ones, the longest is kept."""
        values_by_span: defaultdict[tuple[int, int], list[SlotValue]] = defaultdict(list)
        for domain, matcher in self._matchers.items():
            for match in matcher.find_values(text):
                values_by_span[match.start, match.end] += (
                    SlotValue(domain, *pair) for pair in match.values.items()
                )
        mentions: list[Mention] = []
        for start, end in sorted(values_by_span, key=lambda span: span[0] - span[1]):
            if all(end <= other.start or other.end <= start for other in mentions):
                mentions.append(Mention(start, end, tuple(values_by_span[start, end])))
        return sorted(mentions)


def iterate_state_values(states: Iterable[DialogState]) -> Iterator[SlotValue]:
    for state in states:
        for domain, slots in state.items():
            yield from (SlotValue(domain, slot, value) for slot, value in slots.items())


def find_searchable_slots(
    tables: Mapping[str, DatabaseTable], states: Iterable[DialogState]
) -> dict[str, list[str]]:
    """Return, for each table, the columns that some state constrains."""
    used_slots = {(domain, slot) for domain, slot, _ in iterate_state_values(states)}
    return {
        domain: sorted({column for row in table for column in row if (domain, column) in used_slots})
        for domain, table in tables.items()
    }
