"""Tracks which rows of a table a conversation is about, from the bot's offers and the user's picks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from galaxy_data.corpus_format.table_matching import FUNCTION_WORDS, TableMatcher
from galaxy_data.corpus_format.task_dialogs import DatabaseTable
from galaxy_data.corpus_format.task_tables import split_words

Row = dict[str, str]
_INDEX_BY_ORDINAL = {
    **{word: index for index, word in enumerate(("first", "second", "third", "fourth", "fifth"))},
    **{word: index for index, word in enumerate(("1st", "2nd", "3rd", "4th", "5th"))},
    "former": 0,
    "latter": -1,
    "last": -1,
}
_ORDINALS = "|".join(_INDEX_BY_ORDINAL)
_REJECTION = re.compile(
    r"(?i)(?:\bnot|n['’]t (?:want|like)|\b(?:other|rather) than|\binstead of|\bexcept) (?:the )?$"
)
_ALTERNATIVE_REQUEST = re.compile(
    r"(?i)\b(?:another|others?|alternatives?|(?:something|somewhere|anything|anywhere|what) else|different)\b"
)


def get_name_slot(matcher: TableMatcher) -> str:
    """Return the column that names a row. A benchmark's trains have an id, and its hospital has departments."""
    columns = matcher.table.columns
    return next((slot for slot in ("name", "trainid") if slot in columns), next(iter(columns)))


@dataclass
class Discussion:
    matcher: TableMatcher
    constraints: dict[str, str] = field(default_factory=dict)
    subjects: DatabaseTable = field(default_factory=list)
    """The rows that "it" may stand for: those named last, narrowed by the user."""
    listed: DatabaseTable = field(default_factory=list)
    """The rows of the latest reply that named several, which "the second one" indexes."""
    offered: DatabaseTable = field(default_factory=list)
    """Every row that has been named."""
    is_picked: bool = False
    """Whether the latest user turn picked `subjects`."""
    wants_alternative: bool = False
    has_new_constraints: bool = False

    def add_user_turn(self, text: str, constraints: dict[str, str], matches: DatabaseTable) -> DatabaseTable:
        """Update the subjects. Return `matches`, or the rows that the user picked if they are not among them."""
        self.has_new_constraints, self.constraints = constraints != self.constraints, constraints
        if self.has_new_constraints:
            self.subjects = [row for row in self.subjects if row in matches]
        picked, rejected = self._find_referenced_rows(text, matches)
        # The model may have resolved a short name that the matcher does not know.
        name_words = set(split_words(constraints.get("name", ""))) - FUNCTION_WORDS - self.matcher.domain_words
        if not (picked or rejected) and len(matches) == 1 and name_words.intersection(split_words(text)):
            picked = matches
        if not picked and len(self.subjects) > 1 and rejected:
            picked = [row for row in self.subjects if row not in rejected]
        self.is_picked = bool(picked)
        self.wants_alternative = not picked and bool(
            rejected or (self.offered and _ALTERNATIVE_REQUEST.search(text))
        )
        self.subjects = picked or [row for row in self.subjects if row not in rejected]
        self.offered += [row for row in rejected if row not in self.offered]
        return matches if all(row in matches for row in self.subjects) else self.subjects

    def add_reply(self, named_rows: DatabaseTable) -> None:
        self.subjects = named_rows or self.subjects
        self.offered += [row for row in named_rows if row not in self.offered]
        if len(named_rows) > 1:
            self.listed = named_rows

    def _find_referenced_rows(self, text: str, matches: DatabaseTable) -> tuple[DatabaseTable, DatabaseTable]:
        """Return the rows that `text` picks and those that it rejects, by name, by ordinal or by a value."""
        table, name_slot = self.matcher.table, get_name_slot(self.matcher)
        references: list[tuple[int, DatabaseTable]] = []
        value_matches = self.matcher.find_values(text)
        for match in value_matches:
            if name := match.values.get(name_slot):
                rows = [table.rows[index] for index in table.find_indices({name_slot: name})]
                narrowed = _intersect_rows(rows, self.subjects) or _intersect_rows(rows, matches)
                references.append((match.start, narrowed or rows))
        nouns = "|".join(["one", "option", "choice", "place", *map(re.escape, self.matcher.domain_words)])
        pattern = (
            rf"(?i)(?:\bthe|^\W*) ?\b({_ORDINALS})(?= ?(?:$|[.,!?]|(?:{nouns}|please|is|sounds|for|then|you)\b))"
            rf"|\b({_ORDINALS}) (?:{nouns})\b|\b(?:option|number) ([1-5])\b"
        )
        for ordinal in re.finditer(pattern, text):
            word = (ordinal[1] or ordinal[2] or ordinal[3]).lower()
            index = _INDEX_BY_ORDINAL[word] if not word.isdecimal() else int(word) - 1
            is_opening_adverb = re.match(r"(?i)\W*first,", text) and not ordinal.start()
            if -len(self.listed) <= index < len(self.listed) and not is_opening_adverb:
                references.append((ordinal.start(), [self.listed[index]]))
        if len(self.listed) == 2 and len(self.subjects) == 1 and (other := re.search(r"(?i)\bthe other\b", text)):
            references.append((other.start(), [row for row in self.listed if row not in self.subjects]))
        if not references and len(self.subjects) > 1 and "?" not in text:
            for match in value_matches:
                slot, value = next(iter(match.values.items()))
                rows = [table.rows[index] for index in table.find_indices({slot: value})]
                if len(described := _intersect_rows(self.subjects, rows)) == 1:
                    references.append((match.start, described))
        picked: DatabaseTable = []
        rejected: DatabaseTable = []
        for start, rows in references:
            target = rejected if _REJECTION.search(text, 0, start) else picked
            target += [row for row in rows if row not in target]
        return picked, rejected


def _intersect_rows(rows: DatabaseTable, other_rows: Iterable[Row]) -> DatabaseTable:
    identities = set(map(id, other_rows))
    return [row for row in rows if id(row) in identities]
