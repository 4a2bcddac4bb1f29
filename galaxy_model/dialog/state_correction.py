"""Corrects a generated state against the user's words and the database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from rapidfuzz.distance import Levenshtein

from galaxy_data.corpus_format.reply_patterns import NEGATION_PATTERN
from galaxy_data.corpus_format.task_dialogs import DONT_CARE, DialogState, drop_empty_domains
from galaxy_data.corpus_format.task_tables import parse_number, split_words
from galaxy_data.corpus_format.user_mentions import find_indifferent_slots, find_mentions
from galaxy_model.dialog.journeys import OPPOSITE_SLOTS, TIME_PATTERN, find_journey_values
from galaxy_model.dialog.target_codec import Exchange, TargetCodec, get_latest_state
from galaxy_model.dialog.value_matching import Mention, SlotValue, iterate_state_values


class StateCorrector:
    def __init__(self, codec: TargetCodec, searchable_slots: Mapping[str, list[str]]) -> None:
        self._database, self._value_matcher = codec.database, codec.value_matcher
        self._searchable_slots = searchable_slots

    def correct_state(self, history: Sequence[Exchange], exchange: Exchange) -> Exchange:
        """Undo the changes that the user's turn does not support, and add the values in it that were missed."""
        previous, text = get_latest_state(history), exchange.user
        state = {domain: dict(slots) for domain, slots in exchange.state.items()}
        changes = set(iterate_state_values([state])) - set(iterate_state_values([previous]))
        for item in sorted(changes):
            domain, slot, value = item
            state[domain][slot] = _correct_time(value, text)
            if slot in self._searchable_slots.get(domain, ()) and not self._is_supported(item, text, previous):
                changes.remove(item)
                del state[domain][slot]
                if previous_value := previous.get(domain, {}).get(slot):
                    state[domain][slot] = previous_value
        if exchange.domain in self._database.table_matchers:
            slots = state.setdefault(exchange.domain, {})
            self._set_journey_values(exchange.domain, slots, text, previous.get(exchange.domain, {}))
            self._add_text_values(exchange.domain, slots, text, changes)
            self._add_cued_values(exchange.domain, slots, text, changes)
            # "A hotel" may name the domain and not the type, so it never causes a failed search.
            relaxed = {slot: value for slot, value in slots.items() if value != exchange.domain}
            find_rows = partial(self._database.find_rows, exchange.domain)
            if relaxed != slots and not find_rows(slots) and find_rows(relaxed):
                state[exchange.domain] = relaxed
        return replace(exchange, state=drop_empty_domains(state))

    def _is_supported(self, change: SlotValue, text: str, previous: DialogState) -> bool:
        domain, slot, value = change
        matcher, previous_slots = self._database.table_matchers[domain], previous.get(domain, {})
        if value == DONT_CARE:
            # A bare "it doesn't matter" withdraws an earlier constraint only if the search has failed.
            return (
                slot not in previous_slots
                or bool(find_indifferent_slots(matcher, text, [slot], ()))
                or not self._database.find_rows(domain, previous_slots)
            )
        if matcher.table.kinds[slot] == "number" and value.isdecimal():
            return value in text or float(value) in map(parse_number, split_words(text))
        meanings = self._value_matcher.find_meanings(value)
        return not meanings or change in meanings

    def _set_journey_values(
        self, domain: str, slots: dict[str, str], text: str, previous_slots: dict[str, str]
    ) -> None:
        """Put each place and time into the slot that its cue names, and take it out of the opposite one."""
        for _, slot, value in find_journey_values(text, domain, self._value_matcher.find_mentions(text)):
            if slot in self._searchable_slots.get(domain, ()):
                slots[slot], opposite = value, OPPOSITE_SLOTS[slot]
                if slots.get(opposite, "").zfill(len(value)) == value:
                    del slots[opposite]
                    if previous_slots.get(opposite, value) != value:
                        slots[opposite] = previous_slots[opposite]

    def _add_text_values(self, domain: str, slots: dict[str, str], text: str, changes: set[SlotValue]) -> None:
        """Add to `slots` each unused mention that fits only one slot, if some row then matches."""
        mentions = self._value_matcher.find_mentions(text)
        mentioned = {item for mention in mentions for item in mention.slot_values}
        for mention in mentions:
            # A slot is settled once it holds a value that this turn mentions.
            settled_slots = {slot for slot, value in slots.items() if (domain, slot, value) in mentioned}
            options = [item for item in mention.slot_values if item.domain == domain]
            if any(slots.get(item.slot) == item.value for item in options) or changes & {*mention.slot_values}:
                continue
            options = [item for item in options if item.slot not in settled_slots and item.value != domain]
            if len(options) > 1:
                options = [item for item in options if item.slot not in slots]
            if len(options) == 1 and not _is_negated(text, mention):
                _, slot, value = options[0]
                if self._database.find_rows(domain, slots | {slot: value}):
                    slots[slot] = value

    def _add_cued_values(self, domain: str, slots: dict[str, str], text: str, changes: set[SlotValue]) -> None:
        """Set the number and yes-or-no slots that `text` states, as in "four stars" or "no parking"."""
        matcher = self._database.table_matchers[domain]
        cued_slots = [
            slot for slot in self._searchable_slots.get(domain, ()) if matcher.table.kinds[slot] != "text"
        ]
        changed_slots = {item.slot for item in changes if item.domain == domain}
        for _, _, slot, value, is_rejected in find_mentions(matcher, text, cued_slots):
            candidate = {slot: value} if slot in changed_slots else slots | {slot: value}
            if not is_rejected and self._database.find_rows(domain, candidate):
                slots[slot] = value


def _correct_time(value: str, text: str) -> str:
    """Replace a time by the most similar one in `text`, if that has any."""
    times = [time.zfill(5) for time in TIME_PATTERN.findall(text)]
    if (
        not (times and TIME_PATTERN.fullmatch(value))
        or value.zfill(5) in times
        or re.search(r"(?i)\d ?p\.?m", text)
    ):
        return value
    return min(times, key=lambda time: Levenshtein.distance(time, value))


def _is_negated(text: str, mention: Mention) -> bool:
    """Return whether the clause of `mention` has a negation before it."""
    return bool(NEGATION_PATTERN.search(re.split(r"[.,;!?]", text[: mention.start])[-1]))
