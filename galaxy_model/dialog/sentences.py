"""The sentences of a reply: a delexicalized template with its values, and the templates that state table facts."""

import re
import string
from collections.abc import Sequence
from typing import NamedTuple

from galaxy_data.corpus_format.reply_patterns import PLACEHOLDER_PATTERN
from galaxy_data.corpus_format.table_matching import TableMatcher
from galaxy_data.corpus_format.task_dialogs import DatabaseTable
from galaxy_data.corpus_format.task_tables import CURRENCY_SYMBOLS
from galaxy_model.dialog.discussion import Row, get_name_slot

MAX_LISTED_ROWS = 5
SLOT_LABELS = {
    "pricerange": "price range",
    "phone": "phone number",
    "entrancefee": "entrance fee",
    "leave": "departure time",
    "arrive": "arrival time",
    "stars": "star rating",
    "reference": "reference number",
}


class Sentence(NamedTuple):
    template: str
    values: Sequence[str] = ()
    """One for each placeholder of `template`."""
    named_rows: Sequence[Row] = ()

    def format(self) -> str:
        """Fill in the values, and restore the capitals and articles that the model cannot know."""
        fragments = PLACEHOLDER_PATTERN.split(self.template)[::2]
        fragments = [re.sub(r"\bi\b(?!\.)", "I", fragment) for fragment in fragments]
        text = fragments[0]
        for value, following in zip(self.values, fragments[1:], strict=True):
            article = "an " if re.match(r"(?i)[aio]|e(?!u)", value) else "a "
            text = re.sub(r"(?i)\ban? $", article, text)
            if (symbol := text.rstrip()[-1:]) and symbol in CURRENCY_SYMBOLS:
                text, value = text.rstrip(), value.strip(f"{symbol} ")
            if (unit := re.search(r"(?<=\d) [a-zA-Z]+$", value)) and following.startswith(unit[0].lower()):
                value = value[: unit.start()]
            text += value + following
        # A value such as "iPad" or an email address keeps its case.
        starts_with_cased_value = not fragments[0] and self.values and re.search(r"[A-Z@/]", self.values[0])
        return text if starts_with_cased_value else text[:1].upper() + text[1:]


def get_cell(row: Row, slot: str) -> str | None:
    return None if row.get(slot) in (None, "", "?") else row[slot]


def _join_phrases(phrases: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


class SentenceWriter:
    """Writes sentences that are true by construction, for use where the model's own would not be."""

    def __init__(self, matcher: TableMatcher) -> None:
        self._table, self._name_slot = matcher.table, get_name_slot(matcher)
        self._noun = self._table.domain.replace("_", " ")
        self._name_placeholder = "[value_id]" if self._name_slot == "trainid" else "[value_name]"

    def format_name(self, row: Row) -> str:
        """Return the name of `row`, with the values that tell it from other rows of that name."""
        name, table = row.get(self._name_slot, ""), self._table
        if self._name_slot == "trainid":
            return name
        namesakes = [other for other in table.rows if other.get(self._name_slot) == name]
        name = string.capwords(name) if name.islower() else name
        slots = sorted(table.columns, key=lambda slot: table.columns[slot].role != "search")
        details = []
        for slot in slots:
            if slot in row and any(other.get(slot) != row[slot] for other in namesakes):
                details.append(
                    row[slot] if table.kinds[slot] == "text" else f"{self._get_label(slot)} {row[slot]}"
                )
                namesakes = [other for other in namesakes if other.get(slot) == row[slot]]
        return f"{name} ({', '.join(details)})" if details else name

    def write_no_match(self, constraints: dict[str, str]) -> Sentence:
        conditions = [f"{self._get_label(slot)} [value_{slot}]" for slot in constraints]
        return Sentence(
            f"sorry, there is no {self._noun} with {_join_phrases(conditions)}.", list(constraints.values())
        )

    def write_no_alternative(self) -> Sentence:
        return Sentence(f"sorry, there is no other {self._noun} that matches.")

    def write_listing(self, match_count: int, rows: DatabaseTable) -> Sentence:
        if match_count == 1:
            return self._write_names(f"i found one {self._noun}: {{}}.", rows)
        plural = re.sub(r"(?<=[^aeiou])ys$", "ies", re.sub(r"(s|x|ch|sh)s$", r"\1es", f"{self._noun}s"))
        if not rows:
            return Sentence(f"i found [value_choice] {plural}.", [str(match_count)])
        separator = ":" if len(rows) == match_count else ", including"
        sentence = self._write_names(f"i found [value_choice] {plural}{separator} {{}}.", rows)
        return sentence._replace(values=[str(match_count), *sentence.values])

    def write_offer(self, row: Row) -> Sentence:
        return self._write_names("i suggest {}.", [row])

    def write_confirmation(self, row: Row, reference: str) -> Sentence:
        sentence = self._write_names("{} is booked, with the reference [value_reference].", [row])
        return sentence._replace(values=[*sentence.values, reference])

    def write_booking_question(self, rows: DatabaseTable) -> Sentence:
        if len(rows) == 1:
            return self._write_names("would you like {}?", rows)
        is_complete = len(rows) <= MAX_LISTED_ROWS
        template = f"which {self._noun} would you like{':' if is_complete else ', for example'} {{}}?"
        return self._write_names(template, rows if is_complete else rows[:2], "or")

    def write_facts(self, row: Row, slots: Sequence[str]) -> Sentence:
        phrases, values = [], [self.format_name(row)]
        for slot in slots:
            label, cell = self._get_label(slot), get_cell(row, slot)
            if cell is None:
                phrases.append(f"the {label} is not listed")
            elif self._table.kinds[slot] == "boolean":
                phrases.append(f"{label}: {self._table.split_cell(slot, cell)[0]}")
            else:
                phrases.append(f"the {label} is [value_{slot}]")
                values.append(cell)
        return Sentence(f"for {self._name_placeholder}, {_join_phrases(phrases)}.", values, [row])

    def _write_names(self, template: str, rows: DatabaseTable, conjunction: str = "and") -> Sentence:
        names = _join_phrases([self._name_placeholder] * len(rows), conjunction)
        values = list(map(self.format_name, rows))
        if self._name_slot == "trainid" and len(rows) > 1:
            values = [f"{row['trainid']} ({row.get('leave')} to {row.get('arrive')})" for row in rows]
        return Sentence(template.format(names), values, rows)

    def _get_label(self, slot: str) -> str:
        header = self._table.columns[slot].header.lower()
        return SLOT_LABELS.get(header) or re.sub(r"[\[\]_]", " ", header).strip()
