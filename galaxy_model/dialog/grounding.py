"""Fills a model's reply from the database, and replaces it where it would say something false."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from galaxy_data.corpus_format.lexicon import delexicalize_spans
from galaxy_data.corpus_format.reply_delexicalization import find_value_spans
from galaxy_data.corpus_format.reply_patterns import (
    NEGATION_PATTERN,
    PLACEHOLDER_PATTERN,
    claims_no_match,
    find_count_spans,
    is_question,
    split_sentences,
)
from galaxy_data.corpus_format.task_dialogs import DatabaseTable
from galaxy_data.corpus_format.task_tables import parse_number
from galaxy_model.dialog.database import DONT_CARE_VALUES
from galaxy_model.dialog.discussion import Discussion, Row, get_name_slot
from galaxy_model.dialog.sentences import MAX_LISTED_ROWS, Sentence, SentenceWriter, get_cell
from galaxy_model.dialog.target_codec import Exchange

_NAME_SLOTS = ("name", "id")
_MAX_UNASKED_ROWS = 3
"""A replaced count is followed by the names of at most this many matches, unless the model listed names."""
_SYNTHETIC_TAXI_VALUES = {"car": "blue saloon (made up)", "phone": "01632 960123 (made up)"}
_CONFIRMATION = re.compile(
    r"\[value_reference\]|(?<!fully )(?<! be )(?<!it )\b(?:booked|reserved|purchased|ordered)\b|\ball set\b"
    r"|\b(?:booking|reservation|order|purchase)\b.*\b(?:success|confirmed|complete|placed|made|went through)"
    r"|\b(?:was|been) able to (?:book|reserve|order|get)|\b(?:made|placed) (?:\w+ )?(?:booking|reservation|order)"
    r"|\b(?:have|got) (?:it|that) (?:booked|reserved)|\badded .* (?:cart|basket)"
)
_DELEGATION = re.compile(
    r"(?i)\b(?:any(?:one)? (?:of|one|will|is)|either|whichever|one of th|you (?:choose|pick|decide)"
    r"|suggest|recommend|(?:choose|pick) one|no preference)|(?:n['’]?t|not) (?:matter|care|mind)"
)
_COURTESY = re.compile(r"\b(?:thank|enjoy|welcome|bye|goodbye|have an? \w+ (?:day|time|trip)|feel free)")
_SEVERAL = re.compile(
    r"(?<!how )\b(?:several|many|multiple|numerous|plenty|few|lots|a (?:lot|number|couple|variety) of)\b"
    r"(?! (?:minute|moment|second|day|question|thank))"
)
_SINGLE = re.compile(
    r"\b(?:the only|(?:only|just) (?:have |found )?(?:one|1)|(?:there is|there's|have|found) (?:one|1))\b(?! more)"
)
_BOTH = r"\bboth\b(?!.* and )"
_PLURAL_SUBJECT = re.compile(rf"\b(?:there are|are all|all (?:of|are)|they all|some)\b|{_BOTH}")
_EXISTENCE = re.compile(r"^(?:yes\W+)?(?:there (?:is|are)|(?:i|we) (?:do )?(?:have|found)) (?:an?|some)\b")
_NEXT_ROW_CUE = re.compile(r"\b(?:also|another|other|second|while|or|alternatively)\b")
_ALTERNATIVE = re.compile(r"\b(?:other|others|else|more|another)\b")


class _FalseClaimError(Exception):
    """A sentence cannot be filled so that it is true."""


def fill_without_table(exchange: Exchange) -> list[Sentence]:
    """Fill a reply for a domain that has no table, from the user's constraints alone."""
    return [
        Sentence(template, [_get_state_value(exchange, slot) for slot in PLACEHOLDER_PATTERN.findall(template)])
        for template in split_sentences(exchange.response)
    ]


def _get_state_value(exchange: Exchange, slot: str) -> str:
    if slot == "reference":
        return f"{zlib.crc32(repr(exchange.state).encode()):08X} (made up: nothing is booked)"
    value = exchange.state.get(exchange.domain, {}).get(slot)
    if value and value not in DONT_CARE_VALUES:
        return value
    return (exchange.domain == "taxi" and _SYNTHETIC_TAXI_VALUES.get(slot)) or f"(unknown {slot})"


class ReplyGrounder:
    """Grounds one reply. `discussion` already includes the user's turn, and `matches` are in order of offer."""

    def __init__(self, exchange: Exchange, matches: DatabaseTable, discussion: Discussion) -> None:
        self._exchange, self._matches, self._discussion = exchange, matches, discussion
        self._matcher, self._table = discussion.matcher, discussion.matcher.table
        self._writer = SentenceWriter(self._matcher)
        self._subjects = discussion.subjects
        self._is_delegated = bool(_DELEGATION.search(exchange.user))
        if self._is_delegated and len(self._subjects) > 1 and not discussion.is_picked:
            self._subjects = self._subjects[:1] if exchange.response.count("[value_name]") == 1 else self._subjects
        self._templates = list(map(self._delexicalize_literals, split_sentences(exchange.response)))
        # The rows that the reply's names stand for, in order.
        if discussion.is_picked:
            self._candidates = self._subjects
        elif discussion.wants_alternative:
            self._candidates, self._subjects = [row for row in matches if row not in discussion.offered], []
        else:
            self._candidates = self._subjects + [row for row in matches if row not in self._subjects]

    def ground(self) -> list[Sentence]:
        has_claims = any(map(self._has_claim, self._templates))
        if not self._matches and (has_claims or self._discussion.has_new_constraints):
            constraints = {
                slot: value
                for slot, value in self._discussion.constraints.items()
                if slot in self._table.columns and value not in DONT_CARE_VALUES
            }
            return [self._writer.write_no_match(constraints), Sentence("would you like something else?")]
        if not has_claims:
            return fill_without_table(self._exchange)
        text = " ".join(self._templates)
        if not self._candidates:
            if self._list_name_slots(text) or any(map(self._claims_no_match, self._templates)):
                return [self._writer.write_no_alternative()]
            self._candidates, self._subjects = self._matches, self._discussion.subjects
        if any(map(self._confirms_booking, self._templates)) and (question := self._ask_before_booking()):
            return [question]
        with suppress(_FalseClaimError):
            return self._fill_templates(self._subjects)
        # The details of a row that nobody has named become true once the reply names it.
        if not (self._subjects or self._is_about_all(text)):
            offer = [] if self._list_name_slots(text) else [self._writer.write_offer(self._candidates[0])]
            with suppress(_FalseClaimError):
                return offer + self._fill_templates(self._candidates[:1])
        return self._write_fallback()

    def _delexicalize_literals(self, template: str) -> str:
        """Turn the values and counts that the model spelled out into placeholders, to check them too."""
        template = re.sub(r"\[value_address\](?:,? \[value_address\])+", "[value_address]", template)
        has_placeholder = bool(PLACEHOLDER_PATTERN.search(template))
        text = PLACEHOLDER_PATTERN.sub(lambda match: "\0" * len(match[0]), template)
        is_claim = has_placeholder or not (is_question(template) or _COURTESY.search(template))
        name_slot = get_name_slot(self._matcher)
        spans = [
            (start, end, "name" if slot == name_slot else slot)
            for start, end, slot in find_value_spans(self._matcher, text, self._discussion.constraints)
            if (is_claim or slot == name_slot)
            and text[start:end].removesuffix("s") not in self._matcher.domain_words
        ]
        template = delexicalize_spans(template, spans)
        return delexicalize_spans(template, find_count_spans(template, self._matcher.domain_words))

    def _get_column(self, slot: str) -> str | None:
        """Return the column behind a placeholder, or None if it is a name or has no column."""
        column = "entrancefee" if slot == "price" and "price" not in self._table.columns else slot
        return column if column in self._table.columns and slot not in _NAME_SLOTS else None

    @staticmethod
    def _list_name_slots(template: str) -> list[str]:
        return [slot for slot in PLACEHOLDER_PATTERN.findall(template) if slot in _NAME_SLOTS]

    def _list_columns(self, template: str) -> list[str]:
        columns = filter(None, map(self._get_column, PLACEHOLDER_PATTERN.findall(template)))
        return [*columns, *self._find_boolean_claims(template)]

    def _find_boolean_claims(self, template: str) -> dict[str, str]:
        """Return the yes-or-no columns that a statement such as "it has no parking" gives a value."""
        clauses = (
            [] if is_question(template) else re.split(r",| but | and ", PLACEHOLDER_PATTERN.sub("", template))
        )
        return {
            slot: "no" if NEGATION_PATTERN.search(clause) else "yes"
            for clause in clauses
            for slot in self._matcher.find_cued_slots(clause)
            if self._table.kinds[slot] == "boolean"
        }

    def _claims_no_match(self, template: str) -> bool:
        return not is_question(template) and claims_no_match(template, self._matcher.domain_words)

    def _confirms_booking(self, template: str) -> bool:
        is_denied = NEGATION_PATTERN.search(template.replace("no problem", "")) or "unsuccess" in template
        return "[value_reference]" in template or bool(
            _CONFIRMATION.search(template) and not is_question(template) and not is_denied
        )

    def _has_claim(self, template: str) -> bool:
        is_statement = not is_question(template) and not _COURTESY.search(template)
        return bool(
            "[value_choice]" in template
            or self._list_name_slots(template)
            or self._list_columns(template)
            or self._claims_no_match(template)
            or self._confirms_booking(template)
            or (is_statement and any(pattern.search(template) for pattern in (_SEVERAL, _SINGLE, _EXISTENCE)))
        )

    def _ask_before_booking(self) -> Sentence | None:
        """Return the question that must precede a confirmation, or None if the row is settled and named."""
        options = self._subjects or self._candidates
        if len(options) > 1 and not self._is_delegated:
            return self._writer.write_booking_question(options)
        if len(self._subjects) != 1 and not any(map(self._list_name_slots, self._templates)):
            return self._writer.write_booking_question(options[:1])
        self._candidates = self._subjects = options[:1]
        return None

    def _fill_templates(self, rows: DatabaseTable) -> list[Sentence]:
        """`rows` are those that a sentence talks about until the reply names others."""
        sentences, named_rows, filled_columns = list[Sentence](), list[Row](), set[str]()
        for template in self._templates:
            columns, name_count = self._list_columns(template), len(self._list_name_slots(template))
            if name_count:
                is_next_row = (
                    name_count > 1 or _NEXT_ROW_CUE.search(template) or filled_columns.intersection(columns)
                )
                start = max(len(named_rows) - (not is_next_row), 0)
                if len(rows := self._candidates[start : start + name_count]) < name_count:
                    raise _FalseClaimError
                named_rows[start:] = rows
            filled_columns.update(columns)
            self._check_wording(template, rows)
            sentences.append(Sentence(template, self._fill_values(template, rows), rows if name_count else ()))
        is_counted = any("[value_choice]" in template for template in self._templates)
        is_partial_list = 1 < len(named_rows) != len(self._matches)
        # Giving the details of one of two rows would settle a choice that is the user's.
        preempts_choice = len(self._subjects) > len(named_rows) == 1 and filled_columns
        if (is_counted and is_partial_list) or preempts_choice:
            raise _FalseClaimError
        return sentences

    def _check_wording(self, template: str, rows: DatabaseTable) -> None:
        """Raise _FalseClaimError if words other than the placeholders make `template` false of `rows`."""
        match_count, choice_count = len(self._matches), template.count("[value_choice]")
        if choice_count > (match_count > 1) or self._claims_no_match(template):
            raise _FalseClaimError
        if is_question(template):
            return
        # A placeholder is filled with the row's own value, so a sentence that denies it is false.
        denies_value = (
            any(map(self._get_column, PLACEHOLDER_PATTERN.findall(template)))
            and NEGATION_PATTERN.search(template.removeprefix("no,"))
            and not re.search("book|reserv", template)
        )
        has_false_quantifier = (_SEVERAL if match_count == 1 else _SINGLE).search(template) or (
            re.search(_BOTH, template) and len(rows or self._matches) != 2
        )
        has_false_boolean = any(
            self._table.split_cell(slot, row.get(slot, "")) != [claimed]
            for slot, claimed in self._find_boolean_claims(template).items()
            for row in (self._matches if choice_count or not rows else rows)
        )
        if denies_value or has_false_quantifier or has_false_boolean:
            raise _FalseClaimError

    def _fill_values(self, template: str, rows: DatabaseTable) -> list[str]:
        """`rows` are those that `template` names, or else those that it continues to talk about."""
        placeholders = list(PLACEHOLDER_PATTERN.finditer(template))
        totals, seen = (
            Counter("name" if match[1] in _NAME_SLOTS else match[1] for match in placeholders),
            Counter[str](),
        )
        is_about_all = (
            "choice" in totals or _SEVERAL.search(template) or (not rows and _PLURAL_SUBJECT.search(template))
        )
        values = []
        for match in placeholders:
            slot = "name" if match[1] in _NAME_SLOTS else match[1]
            index, column, before = seen[slot], self._get_column(slot), template[: match.start()]
            seen[slot] += 1
            is_bound = slot in self._discussion.constraints and re.search(r"\b(?:after|before|by) $", before)
            if slot == "name":
                values.append(self._writer.format_name(rows[index]))
            elif slot == "choice":
                values.append(str(len(self._matches)))
            elif column is None or (is_bound and slot in ("leave", "arrive")):
                values.append(_get_state_value(self._exchange, slot))
            elif totals[slot] == totals["name"] and not (is_about_all and not seen["name"]):
                values.append(self._get_shared_cell([rows[index]], column, template))
            elif totals[slot] > 1 or (is_question(template) and not rows):
                # A list of options, as in "is it [value_area] or [value_area]?"
                scope = rows if len(rows) > 1 or totals["name"] else self._matches
                options = list(dict.fromkeys(filter(None, (get_cell(row, column) for row in scope))))
                if len(options) < totals[slot] or (
                    len(rows) == 1 and not is_about_all and not is_question(template)
                ):
                    raise _FalseClaimError
                if "choice" in totals and len(options) > totals[slot]:
                    raise _FalseClaimError
                values.append(options[index])
            else:
                is_general = not rows or (is_about_all and not seen["name"])
                values.append(self._get_shared_cell(self._matches if is_general else rows, column, template))
        return values

    def _get_shared_cell(self, rows: Sequence[Row], column: str, template: str) -> str:
        cells = {get_cell(row, column) for row in rows}
        if len(cells) != 1 or (cell := cells.pop()) is None:
            raise _FalseClaimError
        people = self._discussion.constraints.get("people", "")
        if column == "price" and "total" in template and parse_number(people) not in (None, 1):
            return f"{cell} per person"
        return cell

    def _write_fallback(self) -> list[Sentence]:
        """State in fixed wording what the reply was about. Its questions without a placeholder are kept."""
        claims = list(filter(self._has_claim, self._templates))
        text, discussion, writer = " ".join(claims), self._discussion, self._writer
        columns = list(dict.fromkeys(column for template in claims for column in self._list_columns(template)))
        name_count, match_count = len(self._list_name_slots(text)), len(self._matches)
        questions = [
            Sentence(template)
            for template in self._templates
            if is_question(template) and template not in claims and "[value_" not in template
        ]
        is_denial = any(map(self._claims_no_match, claims))
        if is_denial and _ALTERNATIVE.search(text) and match_count == len(self._subjects):
            sentences = [writer.write_no_alternative()]
        elif (is_denial or self._is_about_all(text)) and not (
            discussion.is_picked or discussion.wants_alternative
        ):
            if match_count <= (MAX_LISTED_ROWS if name_count > 1 else _MAX_UNASKED_ROWS):
                sentences = [writer.write_listing(match_count, self._candidates)]
            elif name_count > 1:
                sentences = [
                    writer.write_listing(match_count, self._candidates[: min(name_count, MAX_LISTED_ROWS)])
                ]
            else:
                sentences = [writer.write_listing(match_count, [])]
                if name_count or not questions:
                    sentences.append(writer.write_offer(self._candidates[0]))
        elif columns:
            rows = self._subjects[:MAX_LISTED_ROWS] or self._candidates[:1]
            sentences = [writer.write_facts(row, columns) for row in rows]
        else:
            sentences = [writer.write_offer(self._candidates[0])]
        if any(map(self._confirms_booking, claims)):
            facts = [writer.write_facts(self._subjects[0], columns)] if columns else []
            return [
                writer.write_confirmation(self._subjects[0], _get_state_value(self._exchange, "reference")),
                *facts,
            ]
        return sentences + questions

    def _is_about_all(self, text: str) -> bool:
        """Return whether `text` speaks of all the matches, and not of one row."""
        is_plural = len(self._list_name_slots(text)) > 1 or _PLURAL_SUBJECT.search(text)
        is_counting = "[value_choice]" in text or _SEVERAL.search(text) or _SINGLE.search(text)
        return bool(is_counting or (is_plural and not self._subjects))
