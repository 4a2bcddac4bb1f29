"""A user's database tables: their column descriptions, and exact queries on them."""

import operator
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Literal

import msgspec

from galaxy_data.corpus_format.task_dialogs import DONT_CARE, DatabaseTable

CURRENCY_SYMBOLS = "$€£¥₹"
COLUMNS_TABLE = "_columns"
"""The key under which a user's database describes its columns, one per row. A benchmark's database lacks it."""
NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()
TOKEN_PATTERN = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?|[^\W\d_]+[+#]*|&")
COMPARISONS = {"under": operator.lt, "over": operator.gt, "at most": operator.le, "at least": operator.ge}
_QUANTITY_PATTERN = re.compile(
    rf"(?:[{CURRENCY_SYMBOLS}]|[a-z]{{3}} )? ?(-?(?!0\d)\d+(?:[.,]\d+)*) ?(?:[{CURRENCY_SYMBOLS}%]|[a-z]{{1,7}})?",
    re.IGNORECASE,
)
_BOOLEANS = dict.fromkeys(["yes", "true", "y"], "yes") | dict.fromkeys(["no", "false", "n"], "no")
_CODE_SLOTS = ("name", "phone", "postcode", "address")
_WORD_SPELLINGS = {"&": "and", "gray": "grey", "st": "street", "saint": "street", "rd": "road", "ave": "avenue"}


class Column(msgspec.Struct):
    """All fields are strings, so that a column can be stored as a row of `COLUMNS_TABLE`."""

    domain: str
    header: str
    slot: str
    role: Literal["name", "search", "detail", "constant"] = "detail"
    """`name` identifies a row, users filter by `search`, only agents give a `detail`; a `constant` is neither."""
    cue_words: str = ""
    """Space-separated words by which a turn refers to the column, such as "price" in "any price range"."""


@lru_cache(2**16)
def normalize_word(word: str) -> str:
    """Fold letter case, accents, common abbreviations, and British and American spellings."""
    word = "".join(
        char for char in unicodedata.normalize("NFKD", word.casefold()) if not "\u0300" <= char <= "\u036f"
    )
    return _WORD_SPELLINGS.get(word) or re.sub(r"(?<=\w{3})our$", "or", re.sub(r"(?<=\w[tb])re$", "er", word))


def split_words(text: str) -> list[str]:
    return [normalize_word(word) for word in TOKEN_PATTERN.findall(text)]


def compute_value_key(value: str) -> str:
    """Return a key that is equal for spellings such as "C.B 2, 1 A.B" and "cb21ab"."""
    return "".join(split_words(value)) or value.strip()


def parse_number(text: str) -> float | None:
    """Parse "30", "$1,299.00", "29,99 €" or "three". Return None for other text, and for a leading zero."""
    if text.lower() in NUMBER_WORDS:
        return NUMBER_WORDS.index(text.lower())
    if not (match := _QUANTITY_PATTERN.fullmatch(text.strip())):
        return None
    digits = match[1]
    if re.fullmatch(r"-?[\d.]+,\d\d?", digits):
        digits = digits.replace(".", "").replace(",", ".")
    return float(digits.replace(",", "")) if digits.count(".") < 2 else None


class Table:
    """The rows of one domain. A constraint matches a cell with the same key, number or truth value."""

    def __init__(self, domain: str, rows: DatabaseTable, columns: Sequence[Column]) -> None:
        self.domain, self.rows, self.columns = domain, rows, {column.slot: column for column in columns}
        self._find_matching_indices = lru_cache(4096)(self._compute_matching_indices)
        self._indexes: dict[str, dict[str, set[int]]] = {}

    def list_slots(self, *roles: str) -> list[str]:
        return [slot for slot, column in self.columns.items() if column.role in roles]

    @cached_property
    def distinct_cells(self) -> dict[str, list[str]]:
        return {
            slot: list(dict.fromkeys(cell for row in self.rows if (cell := row.get(slot)) not in (None, "", "?")))
            for slot in self.columns
        }

    @cached_property
    def kinds(self) -> dict[str, Literal["text", "number", "boolean"]]:
        kinds: dict[str, Literal["text", "number", "boolean"]] = dict.fromkeys(self.columns, "text")
        for slot, cells in self.distinct_cells.items():
            if cells and slot not in _CODE_SLOTS:
                if all(cell.lower() in _BOOLEANS for cell in cells):
                    kinds[slot] = "boolean"
                elif sum(parse_number(cell) is not None for cell in cells) >= 0.8 * len(cells):
                    kinds[slot] = "number"
        return kinds

    def split_cell(self, slot: str, cell: str) -> list[str]:
        """Return the lowercase values in `cell`: "Red, blue" has two, and "TRUE" is "yes"."""
        cell = cell.lower()
        if self.kinds[slot] == "boolean":
            return [_BOOLEANS.get(cell, cell)]
        if self.kinds[slot] == "number" or slot in _CODE_SLOTS:
            return [cell]
        parts = [part.strip() for part in re.split(r"[,;|]", cell) if part.strip()]
        return parts if all(part.count(" ") < 3 for part in parts) else [cell]

    def find_indices(self, constraints: Mapping[str, str]) -> list[int]:
        """Return the indices of the matching rows, ignoring `dontcare` and slots without a column."""
        index_sets = [
            self._find_matching_indices(slot, value)
            for slot, value in constraints.items()
            if slot in self.columns and value != DONT_CARE
        ]
        return sorted(set.intersection(*index_sets)) if index_sets else list(range(len(self.rows)))

    def _compute_matching_indices(self, slot: str, constraint: str) -> set[int]:
        if slot not in self._indexes:
            self._indexes[slot] = defaultdict(set)
            for row_index, row in enumerate(self.rows):
                for value in {cell := row.get(slot, ""), *self.split_cell(slot, cell)} - {""}:
                    key = value if self.kinds[slot] == "number" else _compute_match_key(value)
                    self._indexes[slot][key].add(row_index)
        index = self._indexes[slot]
        if self.kinds[slot] != "number":
            return index.get(_compute_match_key(constraint), set())
        prefix = next((prefix for prefix in COMPARISONS if constraint.startswith(prefix)), "")
        if (bound := parse_number(re.sub(r"(?<=\d) ?([.,]) ?", r"\1", constraint[len(prefix) :].strip()))) is None:
            return index.get(constraint, set())
        compare = COMPARISONS.get(prefix, operator.eq)
        numbers = ((parse_number(cell), indices) for cell, indices in index.items())
        return set().union(
            *(indices for number, indices in numbers if number is not None and compare(number, bound))
        )


def _compute_match_key(value: str) -> str:
    key = compute_value_key(re.sub(r"(?i)^the (?=\w)", "", value))
    return key.removesuffix("s") if len(key) > 3 else key


def load_tables(database: Mapping[str, DatabaseTable]) -> dict[str, Table]:
    """Return the table of each domain. Without `COLUMNS_TABLE`, every slot but `name` is a detail column."""
    columns = msgspec.convert(database.get(COLUMNS_TABLE, []), list[Column]) or [
        Column(domain, slot, slot, "name" if slot == "name" else "detail")
        for domain, rows in database.items()
        for slot in dict.fromkeys(slot for row in rows for slot in row)
    ]
    return {
        domain: Table(domain, rows, [column for column in columns if column.domain == domain])
        for domain, rows in database.items()
        if rows and domain != COLUMNS_TABLE
    }


def dump_tables(tables: Mapping[str, Table]) -> dict[str, DatabaseTable]:
    """Invert `load_tables`."""
    columns = [column for table in tables.values() for column in table.columns.values()]
    return {domain: table.rows for domain, table in tables.items()} | {COLUMNS_TABLE: msgspec.to_builtins(columns)}
