"""Replaces a table's values in an agent's reply with placeholders."""

import re
from collections.abc import Iterator

from galaxy_data.corpus_format.lexicon import Span, delexicalize_spans
from galaxy_data.corpus_format.reply_patterns import claims_no_match, find_count_spans
from galaxy_data.corpus_format.table_matching import TableMatcher, tokenize
from galaxy_data.corpus_format.task_tables import CURRENCY_SYMBOLS, Table, parse_number

_MASKED_NAME = re.compile(r",? ?<(?:name|user)>")
# Values in a spelling that the table lacks, or masked by the corpus build. Each applies if there is such a column.
_PATTERNS_BY_SLOT = {
    "phone": re.compile(r"<phone>|(?<![\w.])[+(]?\d(?:[ ()-]{0,2}\d){8,14}\b"),
    "email": re.compile(r"<email>|\b[\w.+-]+@\w[\w.-]+\w"),
    "url": re.compile(r"<url>|\bhttps?://\S+[\w/]"),
    "postcode": re.compile(r"(?i)\b[a-z]\.? ?[a-z]\.? ?\d\d?[ ,]{0,2}\d ?[a-z]\.? ?[a-z]\b"),
    "address": re.compile(
        r"(?i)\b\d+[a-z]?(?: ?- ?\d+)?,? (?:(?!(?:and|in|is|on|of|the) )[a-z.']+ ){1,3}"
        r"(?:street|st|road|rd|avenue|ave|lane|drive|way|square|boulevard|blvd)\b"
    ),
}
_CELL_PATTERNS = {
    # Not a plain number or a date.
    "phone": r"(?![1-9][\d.]*$|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./])[+(]?\d[\d ()./-]{6,}",
    "email": r"\S+@\S+",
    "url": r"(?:https?://|www\.)\S+",
}
_SAMPLED_CELL_COUNT = 5
_MAX_COMPARED_ROWS = 50


def delexicalize_reply(matcher: TableMatcher | None, text: str, constraints: dict[str, str]) -> str:
    """Replace values and row counts. `constraints` are the user's; `matcher` is None if no domain is active."""
    text = _MASKED_NAME.sub("", text).replace("[", "(").replace("]", ")")
    if matcher is None:
        return delexicalize_spans(text, ())
    table, spans = matcher.table, find_value_spans(matcher, text, constraints)
    if claims_no_match(text, matcher.domain_words):
        for slot, value in constraints.items():
            if table.kinds[slot] == "text":
                spans += [(*match.span(), slot) for match in re.finditer(rf"(?i)\b{re.escape(value)}\b", text)]
    response = delexicalize_spans(text, spans)
    return delexicalize_spans(response, find_count_spans(response, matcher.domain_words))


def find_value_spans(matcher: TableMatcher, text: str, constraints: dict[str, str]) -> list[Span]:
    """Return the spans of the table's values in `text`. Of overlapping spans, the first is to be preferred."""
    table, spans, names = matcher.table, list[Span](), []
    for match in matcher.find_values(text):
        slot = min(match.values, key=lambda slot: (constraints.get(slot) != match.values[slot], slot != "name"))
        spans.append((match.start, match.end, slot))
        names += [match.values["name"]] if slot == "name" else []
    for start, end, slot in _find_pattern_spans(table, text):
        # A pattern and a value may each cover a part of the same address.
        overlapping = [span for span in spans if span[2] == slot and span[0] < end and start < span[1]]
        spans.append(
            (
                min([start, *(span[0] for span in overlapping)]),
                max([end, *(span[1] for span in overlapping)]),
                slot,
            )
        )
    spans.sort(key=lambda span: span[0] - span[1])
    return [*spans, *_find_number_spans(matcher, text, names, constraints)]


def _find_pattern_spans(table: Table, text: str) -> Iterator[Span]:
    for kind, pattern in _PATTERNS_BY_SLOT.items():
        if (matches := list(pattern.finditer(text))) and (slot := _find_slot_of_kind(table, kind)):
            yield from ((*match.span(), slot) for match in matches)


def _find_slot_of_kind(table: Table, kind: str) -> str | None:
    """Return the slot named `kind`, or else the first whose cells look like one, as under the header `Tel.`."""
    if kind in table.columns:
        return kind
    for slot in table.list_slots("detail") if kind in _CELL_PATTERNS else ():
        cells = table.distinct_cells[slot][:_SAMPLED_CELL_COUNT]
        if cells and all(re.fullmatch(_CELL_PATTERNS[kind], cell) for cell in cells):
            return slot
    return None


def _find_number_spans(
    matcher: TableMatcher, text: str, names: list[str], constraints: dict[str, str]
) -> Iterator[Span]:
    """Yield the numbers that a cue word or a currency assigns to a column, or that a row under discussion has."""
    table, tokens = matcher.table, tokenize(text)
    slots = [slot for slot in table.list_slots("search", "detail") if table.kinds[slot] == "number"]
    if not slots:
        return
    queries = [{"name": name} for name in names] or [constraints]
    rows = [table.rows[index] for query in queries for index in table.find_indices(query)[:_MAX_COMPARED_ROWS]]
    count_starts = {start for start, _, _ in find_count_spans(text, matcher.domain_words)}
    for index, (word, start, end) in enumerate(tokens):
        is_part_of_word = re.search(r"\w:?$", text[max(start - 2, 0) : start]) or re.match(r":\d", text[end:])
        if (number := parse_number(word)) is None or start in count_starts or is_part_of_word:
            continue
        row_slots = [slot for slot in slots if any(parse_number(row.get(slot, "")) == number for row in rows)]
        cued_slots = [slot for slot in slots if matcher.has_adjacent_cue(slot, tokens, index, index + 1)]
        if "price" in slots and re.search(f"[{CURRENCY_SYMBOLS}]", text[max(start - 1, 0) : end + 2]):
            cued_slots.insert(0, "price")
        # A small number that happens to be in a row, as in "within 3 days", needs a cue word in the reply.
        if len(word) == 1 or word.isalpha():
            row_slots = [slot for slot in row_slots if word != "one" and slot in matcher.find_cued_slots(text)]
        if candidates := sorted(cued_slots, key=lambda slot: slot not in row_slots) or row_slots:
            yield start, end, candidates[0]
