"""Infers from the training dialogs what each column of a user's table is for."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.domains import to_snake_case
from galaxy_data.corpus_format.reply_patterns import is_question, split_sentences
from galaxy_data.corpus_format.slot_names import to_token_name, unify_slot_name
from galaxy_data.corpus_format.table_matching import FUNCTION_WORDS, TableMatcher, list_word_forms
from galaxy_data.corpus_format.task_dialogs import TaskDialog
from galaxy_data.corpus_format.task_tables import Column, Table, split_words
from galaxy_data.corpus_format.task_text import singularize_words
from galaxy_data.corpus_format.user_mentions import find_asked_slots, find_mentions
from galaxy_data.task_data.files import UserTable

_RESERVED_SLOTS = ("choice", "reference", "id", "name")
"""Placeholders with a meaning of their own. A column of such a name gets the domain as a prefix."""
_DETAIL_SLOTS = ("phone", "postcode", "address", "email", "url", "description")
_NON_NAMES = ("", "total", "totals", "subtotal", "grand total", "sum")
_MIN_SEARCH_SHARE = 0.02
"""Of the dialogs with any constraint, this share must constrain a column for it to be a search column."""
_CUE_WINDOW_WORDS = 3
_MIN_CUE_COUNT, _MIN_CUE_SHARE, _MIN_CUE_PRECISION = 3, 0.1, 0.8


def describe_table(domain: str, user_table: UserTable, dialogs: Sequence[TaskDialog]) -> Table:
    """Return `user_table` keyed by slots, with the role and cue words of each column.

    The states of `dialogs` decide which columns are searched, where they have any; otherwise the users' turns do.
    """
    name_header = _choose_name_header(_create_table(domain, user_table, None), user_table, dialogs)
    # A row without a name cannot be offered. Spreadsheets often have one for units, and one for totals.
    named_rows = [row for row in user_table.rows if row.get(name_header, "").lower().strip(":") not in _NON_NAMES]
    table = _create_table(domain, user_table._replace(rows=named_rows), name_header)
    matcher = TableMatcher(table)
    candidates = [slot for slot in table.list_slots("detail") if slot not in _DETAIL_SLOTS]
    dialog_counts, mention_counts = Counter[str](), Counter[str]()
    following_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for dialog in dialogs:
        searched_slots, agent_values, asked_slots = set(), set[str](), list[str]()
        for turn in dialog.turns:
            for mention in find_mentions(matcher, turn.user, candidates, asked_slots):
                if mention.value not in agent_values:
                    searched_slots.add(mention.slot)
                mention_counts[mention.slot] += 1
                for word in _list_following_words(matcher, turn.user[mention.end :]):
                    following_counts[word][mention.slot] += 1
            asked_slots = find_asked_slots(matcher, turn.text, candidates)
            statements = " ".join(sentence for sentence in split_sentences(turn.text) if not is_question(sentence))
            agent_values.update(
                value for match in matcher.find_values(statements) for value in match.values.values()
            )
        annotated_slots = {slot for turn in dialog.turns for slot in turn.state.get(domain, ())}
        dialog_counts.update(annotated_slots or searched_slots)

    min_dialog_count = max(1, _MIN_SEARCH_SHARE * max(dialog_counts.values(), default=0))
    columns = []
    for slot, column in table.columns.items():
        if slot in candidates and dialog_counts[slot] >= min_dialog_count:
            min_count = max(_MIN_CUE_COUNT, _MIN_CUE_SHARE * mention_counts[slot])
            cue_words = [
                word
                for word, counts in following_counts.items()
                if counts[slot] >= max(min_count, _MIN_CUE_PRECISION * counts.total())
            ]
            column = replace(column, role="search", cue_words=" ".join(sorted(cue_words)))
        columns.append(column)
    return Table(domain, table.rows, columns)


def get_unified_slot(domain: str, header: str) -> str:
    """Return the slot under which a corpus's annotations would have the column `header`."""
    name = to_snake_case(header)
    return unify_slot_name("", domain, name) or to_token_name(name)


def _create_table(domain: str, user_table: UserTable, name_header: str | None) -> Table:
    columns: dict[str, Column] = {}
    # A header that is a unified name itself keeps it: `price` beside `cost`.
    for header in sorted(
        user_table.headers, key=lambda header: get_unified_slot(domain, header) != header.lower()
    ):
        own_name = to_token_name(to_snake_case(header))
        options = [get_unified_slot(domain, header), own_name, f"{domain}_{own_name}"]
        options.append(f"{own_name}_{user_table.headers.index(header) + 1}")
        taken_slots = {*_RESERVED_SLOTS, *(column.slot for column in columns.values())}
        column = Column(domain, header, next(slot for slot in options if slot not in taken_slots))
        if header == name_header:
            column = replace(column, slot="name", role="name")
        elif {row.get(header, "").lower() for row in user_table.rows} in ({domain}, {f"{domain}s"}):
            column = replace(column, role="constant")
        columns[header] = column
    rows = [{columns[header].slot: cell for header, cell in row.items()} for row in user_table.rows]
    return Table(domain, rows, [columns[header] for header in user_table.headers])


def _choose_name_header(table: Table, user_table: UserTable, dialogs: Sequence[TaskDialog]) -> str:
    """Prefer a header that says so; else take the nearly unique column that the most dialogs mention first."""
    columns = [column for column in table.columns.values() if column.slot not in _DETAIL_SLOTS]
    for pattern in ("name", f"{table.domain}_(name|title)|title"):
        for column in columns:
            if re.fullmatch(pattern, singularize_words(to_snake_case(column.header))):
                return column.header
    distinct_counts = {
        column.slot: len(table.distinct_cells[column.slot])
        for column in columns
        if table.kinds[column.slot] == "text"
    }
    candidates = [slot for slot, count in distinct_counts.items() if 2 * count > max(distinct_counts.values())]
    matcher, dialog_counts = TableMatcher(table), Counter[str]()
    for dialog in dialogs:
        user_values: set[str] = set()
        for turn in dialog.turns:
            user_values.update(
                value for match in matcher.find_values(turn.user) for value in match.values.values()
            )
            offers = [
                slot
                for match in matcher.find_values(turn.text)
                for slot, value in match.values.items()
                if slot in candidates and value not in user_values
            ]
            if offers:
                dialog_counts[max(offers, key=distinct_counts.__getitem__)] += 1
                break
    if not dialog_counts:
        raise GalaxyError(
            f"{user_table.path}: no column's values name a row in the agents' replies. "
            f"Rename the column that does to `name`; the header is {', '.join(user_table.headers)}"
        )
    return table.columns[max(candidates, key=lambda slot: dialog_counts[slot] * distinct_counts[slot])].header


def _list_following_words(matcher: TableMatcher, text: str) -> list[str]:
    """Return the content words at the start of `text`, up to a punctuation mark, a value or the domain's noun."""
    text = re.split(r"[.,;!?]|\b(?:and|in|that|with)\b", text[:80], maxsplit=1)[0]
    text = text[: next((match.start for match in matcher.find_values(text)), None)]
    words = []
    for word in split_words(text)[:_CUE_WINDOW_WORDS]:
        if not matcher.domain_words.isdisjoint(list_word_forms(word)):
            break
        if word not in FUNCTION_WORDS and word.isalpha():
            words.append(word)
    return words
