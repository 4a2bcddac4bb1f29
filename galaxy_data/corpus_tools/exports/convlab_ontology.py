"""Derives ConvLab-3's `ontology.json` from the dialogs of an export."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from galaxy_data.corpus_format.acts import ACT_DESCRIPTIONS, SPEAKERS
from galaxy_data.corpus_tools.exports.convlab_dialogs import MENTION_INTENT, SPECIAL_VALUES, Act, Dialog

ACT_TYPES = ("categorical", "non-categorical", "binary")
_MAX_INFERRED_VALUES = 20
"""A slot with more distinct values is not categorical, unless an imported ontology says so."""
_INTENT_DESCRIPTIONS = ACT_DESCRIPTIONS | {MENTION_INTENT: "Names a slot; its act is not annotated."}


@dataclass
class _SlotUsage:
    has_span: bool = False
    is_declared_categorical: bool = False
    is_declared_non_categorical: bool = False
    values: set[str] = field(default_factory=set)

    def add_value(self, value: str) -> None:
        if self.is_declared_categorical or len(self.values) <= _MAX_INFERRED_VALUES:
            self.values.update(part for part in value.split("|") if part.lower() not in SPECIAL_VALUES)

    @property
    def is_categorical(self) -> bool:
        """A categorical act has no span, and a categorical slot has at least one possible value."""
        if self.has_span or self.is_declared_non_categorical or not self.values:
            return False
        return self.is_declared_categorical or len(self.values) <= _MAX_INFERRED_VALUES


class Ontology:
    """The domains, slots, acts and state slots of the dialogs added so far."""

    def __init__(self) -> None:
        self._slots: defaultdict[str, defaultdict[str, _SlotUsage]] = defaultdict(lambda: defaultdict(_SlotUsage))
        self._act_speakers: defaultdict[tuple[str, str, str, bool], set[str]] = defaultdict(set)
        """By intent, domain, slot and whether the act has a value."""
        self._empty_state: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def add_domains(self, domains: list[str]) -> None:
        for domain in domains:
            self._slots.setdefault(domain, defaultdict(_SlotUsage))

    def add_dialog(self, dialog: Dialog) -> None:
        self.add_domains(dialog.domains)
        native_ontology = dialog.native_ontology
        for domain, names in native_ontology.state_slots.items():
            for name in names:
                self._add_state_value(domain, name, "")
        for turn in dialog.turns:
            for act in turn.acts or ():
                self._act_speakers[act.intent, act.domain, act.slot, act.value is not None].add(turn.speaker)
                if act.value is None:
                    continue
                usage = self._slots[act.domain][act.slot]
                usage.has_span |= act.start is not None
                if act.slot in native_ontology.categorical_slots.get(act.domain, ()):
                    usage.is_declared_categorical = True
                elif native_ontology.is_imported:
                    usage.is_declared_non_categorical = True
                usage.add_value(act.value)
            for domain, values in (turn.state or {}).items():
                for name, value in values.items():
                    self._add_state_value(domain, name, value)

    def _add_state_value(self, domain: str, slot: str, value: str) -> None:
        self._empty_state[domain][slot] = ""
        self._slots[domain][slot].add_value(value)

    def get_act_type(self, act: Act) -> str:
        """Return the element of `ACT_TYPES` that `act` is listed under."""
        if act.value is None:
            return "binary"
        return "categorical" if self._slots[act.domain][act.slot].is_categorical else "non-categorical"

    def fill_state(self, state: dict[str, dict[str, str]], domains: list[str]) -> dict[str, dict[str, str]]:
        """Return `state` with "" in every other state slot of its own domains and of `domains`."""
        return {
            domain: self._empty_state[domain] | state.get(domain, {})
            for domain in (*domains, *state)
            if domain in self._empty_state
        }

    def to_record(self) -> dict[str, Any]:
        """Return the content of `ontology.json`. ConvLab-3 stores each act as the `repr` of a dictionary."""
        acts: dict[str, list[str]] = {act_type: [] for act_type in ACT_TYPES}
        for (intent, domain, slot, has_value), speakers in sorted(self._act_speakers.items()):
            act = {speaker: speaker in speakers for speaker in SPEAKERS}
            acts[self.get_act_type(Act(intent, domain, slot, "" if has_value else None))].append(
                repr(act | {"intent": intent, "domain": domain, "slot": slot})
            )
        return {
            "domains": {
                domain: {
                    "description": _describe_name(domain),
                    "slots": {name: _format_slot(name, usage) for name, usage in sorted(slots.items())},
                }
                for domain, slots in sorted(self._slots.items())
            },
            "intents": {
                intent: {"description": _INTENT_DESCRIPTIONS.get(intent, _describe_name(intent))}
                for intent in sorted({intent for intent, *_ in self._act_speakers})
            },
            "state": self._empty_state,
            "dialogue_acts": acts,
        }


def _format_slot(name: str, usage: _SlotUsage) -> dict[str, Any]:
    return {
        "description": _describe_name(name),
        "is_categorical": usage.is_categorical,
        "possible_values": sorted(usage.values) if usage.is_categorical else [],
    }


def _describe_name(name: str) -> str:
    """A corpus stores no descriptions, so a name's description is its words."""
    return name.replace("_", " ")
