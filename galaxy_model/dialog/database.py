"""Queries on a task's database: exact on a user's tables, and by the MultiWOZ scorer's rules on a benchmark's."""

import re
from functools import cache, cached_property, lru_cache

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein

from galaxy_data.common.arrays import BoolArray, IntArray
from galaxy_data.corpus_format.table_matching import TableMatcher
from galaxy_data.corpus_format.task_dialogs import DatabaseTable
from galaxy_data.corpus_format.task_tables import COLUMNS_TABLE, load_tables
from galaxy_model.dialog.values import normalize_value

DONT_CARE_VALUES = ("dontcare", "not mentioned", "don't care", "dont care", "do n't care", "do not care")
_UNKNOWN_VALUE = "?"
_FUZZY_SLOTS = ("name", "food", "departure", "destination")
_MIN_SIMILARITY_PERCENT = 90
_ROW_MASK_CACHE_SIZE = 4096


class Database:
    """One table for each domain. A table is a list of rows, and a row maps slots to values."""

    def __init__(self, tables: dict[str, DatabaseTable]) -> None:
        self.is_benchmark = COLUMNS_TABLE not in tables
        self.described_tables = load_tables(tables)
        self.tables = {domain: table.rows for domain, table in self.described_tables.items()}
        self._get_row_mask = lru_cache(_ROW_MASK_CACHE_SIZE)(self._compute_row_mask)
        self._get_encoded_column = cache(self._encode_column)

    @cached_property
    def table_matchers(self) -> dict[str, TableMatcher]:
        return {domain: TableMatcher(table) for domain, table in self.described_tables.items()}

    def find_rows(self, domain: str, constraints: dict[str, str]) -> DatabaseTable:
        """Return the rows that satisfy `constraints`, ignoring don't-care values and slots without a column."""
        table = self.tables.get(domain, [])
        if table and not self.is_benchmark:
            return [table[index] for index in self.described_tables[domain].find_indices(constraints)]
        row_mask = np.ones(len(table), bool)
        for slot, value in constraints.items():
            if table and slot in table[0] and value not in DONT_CARE_VALUES:
                row_mask &= self._get_row_mask(domain, slot, normalize_value(slot, value))
        return [table[index] for index in np.flatnonzero(row_mask).tolist()]

    def find_ids(self, domain: str, constraints: dict[str, str]) -> set[str]:
        if domain in self.tables and not self.is_benchmark:
            return set(map(str, self.described_tables[domain].find_indices(constraints)))
        return {row.get("trainid") or row.get("id", "") for row in self.find_rows(domain, constraints)}

    def _encode_column(self, domain: str, slot: str) -> tuple[list[str], IntArray]:
        """Dictionary-encode a column: return its unique values, and each row's index into them."""
        values, value_indices = np.unique([row.get(slot, "") for row in self.tables[domain]], return_inverse=True)
        return values.tolist(), value_indices

    def _compute_row_mask(self, domain: str, slot: str, constraint: str) -> BoolArray:
        values, value_indices = self._get_encoded_column(domain, slot)
        return np.array([_satisfies_constraint(slot, value, constraint) for value in values])[value_indices]


def _satisfies_constraint(slot: str, value: str, constraint: str) -> bool:
    if value == _UNKNOWN_VALUE:
        return True
    if slot == "leave":
        return _parse_minutes(value) >= _parse_minutes(constraint)
    if slot == "arrive":
        return _parse_minutes(value) <= _parse_minutes(constraint)
    if slot in _FUZZY_SLOTS:
        return is_fuzzy_match(value, constraint)
    # Stored values need normalization too: the database has the misspelling "mutliple sports".
    return normalize_value(slot, value) == constraint


@cache
def _parse_minutes(time: str) -> int:
    """Convert "HH:MM" to minutes since midnight, and any other text to 0."""
    match = re.match(r"(\d\d):(\d\d)", time)
    return 60 * int(match[1]) + int(match[2]) if match else 0


def is_fuzzy_match(left: str, right: str) -> bool:
    """Return whether the shorter string is similar to a substring of the longer one.

    As in the published scores, only substrings aligned with a matching block are compared. rapidfuzz's
    `partial_ratio` compares all substrings, and would accept more pairs.
    """
    shorter, longer = sorted((left, right), key=len)
    starts = {max(block.b - block.a, 0) for block in Levenshtein.opcodes(shorter, longer).as_matching_blocks()}
    similarity = max(
        Indel.normalized_similarity(shorter, longer[start : start + len(shorter)]) for start in starts
    )
    return bool(shorter) and round(100 * similarity) >= _MIN_SIMILARITY_PERCENT
