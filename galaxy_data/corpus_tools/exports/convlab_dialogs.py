"""Converts stored dialogs to ConvLab-3's terms: intents with a domain, slot, value and span, and nested states."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from galaxy_data.config.domains import unify_domain
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_tools.exports.job import PREDICTION_COLUMNS

MENTION_INTENT = "mention"
"""The intent of a slot that has no act."""
SPECIAL_VALUES = frozenset({"", "dontcare", "?"})
"""The values that ConvLab-3 neither compares with a span nor allows among a slot's possible values."""
_READER_META_KEYS = ("convlab_id", "native_slots", "act_domains", "categorical_slots", "state_slots")
_DIALOGS_PER_SLICE = 256


class Act(NamedTuple):
    """An act without a value is what ConvLab-3 calls binary."""

    intent: str
    domain: str
    slot: str = ""
    value: str | None = None
    start: int | None = None
    end: int | None = None


class Turn(NamedTuple):
    speaker: str
    text: str
    acts: list[Act] | None
    state: dict[str, dict[str, str]] | None
    """The non-empty values, by domain and slot."""
    extra_fields: dict[str, Any]
    """The native acts and the predictions, under their column names."""


class NativeOntology:
    """What the reader recorded in `meta` of an imported dialog's ontology. It is empty for any other dialog."""

    def __init__(self, meta: dict[str, Any]) -> None:
        self.is_imported = "convlab_id" in meta
        meta = meta if self.is_imported else {}
        self.categorical_slots: dict[str, list[str]] = meta.get("categorical_slots", {})
        self.state_slots: dict[str, list[str]] = meta.get("state_slots", {})
        self.act_domains: dict[str, str] = meta.get("act_domains", {})
        self._slots: dict[str, str] = meta.get("native_slots", {})
        native_domains = set(meta.get("native_domains", ()))
        unified_domains = [unify_domain(name) for name in native_domains]
        # Two native domains with one unified name cannot be told apart.
        self._domains = {
            unified: native
            for unified, native in zip(unified_domains, native_domains, strict=True)
            if unified_domains.count(unified) == 1
        }
        for names_by_domain in (self.categorical_slots, self.state_slots):
            for domain in list(names_by_domain):
                if (exported_domain := self.get_domain(unify_domain(domain))) != domain:
                    names_by_domain.setdefault(exported_domain, []).extend(names_by_domain.pop(domain))

    def get_domain(self, stored_name: str) -> str:
        return self._domains.get(stored_name, stored_name)

    def get_slot(self, stored_name: str) -> str:
        return self._slots.get(stored_name, stored_name)


@dataclass
class Dialog:
    id: str
    domains: list[str]
    """The stored domains, followed by any other that an act with a value names."""
    meta: dict[str, Any]
    turns: list[Turn]
    native_ontology: NativeOntology


def convert_dialogs(batch: pa.RecordBatch) -> Iterator[Dialog]:
    """Yield the dialogs of `batch`. Only `_DIALOGS_PER_SLICE` of them are Python objects at a time."""
    for start in range(0, len(batch), _DIALOGS_PER_SLICE):
        yield from map(_convert_dialog, batch.slice(start, _DIALOGS_PER_SLICE).to_pylist())


def _convert_dialog(row: dict[str, Any]) -> Dialog:
    meta = json.loads(row["meta"])
    native_ontology = NativeOntology(meta)
    turns = [
        Turn(
            turn["speaker"],
            turn["text"],
            _convert_acts(turn, native_ontology),
            _convert_state(turn["state"], native_ontology),
            _get_extra_fields(row, index),
        )
        for index, turn in enumerate(row["turns"])
    ]
    domains = [native_ontology.get_domain(domain) for domain in row["domains"]]
    domains += [act.domain for turn in turns for act in turn.acts or () if act.value is not None]
    if native_ontology.is_imported:
        meta = {key: value for key, value in meta.items() if key not in (*_READER_META_KEYS, "native_domains")}
    return Dialog(row["id"], list(dict.fromkeys(domains)), meta, turns, native_ontology)


def _convert_acts(turn: dict[str, Any], native_ontology: NativeOntology) -> list[Act] | None:
    """Return one act per slot, and one per intent that has no slot. Return None if `turn` is not annotated."""
    if turn["acts"] is None and turn["slots"] is None:
        return None
    slot_intents, other_intents = _select_intents(turn)
    acts = [Act(intent, native_ontology.act_domains.get(intent, "")) for intent in other_intents]
    for intent, slot in zip(slot_intents, turn["slots"] or (), strict=True):
        value, start, end = slot["value"], slot["start"], slot["end"]
        if start is not None and value not in SPECIAL_VALUES:
            value = turn["text"][start:end]  # ConvLab-3 requires that a value equal its span.
        domain, name = native_ontology.get_domain(slot["domain"]), native_ontology.get_slot(slot["slot"])
        acts.append(Act(intent, domain, name, value, start, end))
    return acts


def _select_intents(turn: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the intent of each slot of `turn`, and its other intents.

    They are unified acts. A turn without any keeps its native labels, if each has at most one slot.
    """
    slots = turn["slots"] or ()
    if turn["acts"] is None and turn["native_acts"]:
        labels = [native_act.partition("(") for native_act in turn["native_acts"]]
        slot_labels = [label for label, parenthesis, _ in labels if parenthesis]
        if len(slot_labels) == len(slots):
            return slot_labels, [label for label, parenthesis, _ in labels if not parenthesis]
    slot_intents = [MENTION_INTENT if slot["act"] is None else ACTS[slot["act"]] for slot in slots]
    return slot_intents, [ACTS[act] for act in turn["acts"] or () if ACTS[act] not in slot_intents]


def _convert_state(
    values: list[dict[str, str]] | None, native_ontology: NativeOntology
) -> dict[str, dict[str, str]] | None:
    if values is None:
        return None
    state: dict[str, dict[str, str]] = {}
    for entry in values:
        slots = state.setdefault(native_ontology.get_domain(entry["domain"]), {})
        name, value = native_ontology.get_slot(entry["slot"]), entry["value"]
        # Two services of one domain may each have a value. ConvLab-3 separates alternatives with "|".
        slots[name] = value if slots.get(name, value) == value else f"{slots[name]}|{value}"
    return state


def _get_extra_fields(row: dict[str, Any], turn_index: int) -> dict[str, Any]:
    turn = row["turns"][turn_index]
    fields = {} if turn["acts"] is None else {"native_acts": turn["native_acts"]}
    for name in PREDICTION_COLUMNS:
        if name in row and (value := row[name][turn_index]) is not None:
            fields[name] = [ACTS[act] for act in value] if name.endswith("acts") else value
    return fields
