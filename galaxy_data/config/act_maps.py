"""Declarative maps from a source's native acts to the 20 unified acts."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, Field, field_validator

from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    concat_ranges,
    flatten_list_array,
    get_segment_ids,
    get_segment_positions,
    lengths_to_offsets,
    match_regex,
    match_value,
    reduce_segments,
    to_numpy,
)
from galaxy_data.common.base_config import BaseConfig
from galaxy_data.common.paths import SCHEMAS_DIRECTORY
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS, Speaker, acts_to_bitmask

# PCRE's subroutine call. RE2 rejects this syntax, so it cannot be part of a plain pattern.
_PATTERN_REFERENCE = re.compile(r"(?<!\\)\(\?&(\w+)\)")


@cache
def load_shared_patterns() -> dict[str, str]:
    """Return the patterns that a map can reference as `(?&name)`. In the file, each is a list of alternatives."""
    table = tomllib.loads((SCHEMAS_DIRECTORY / "act_maps/shared/patterns.toml").read_text(encoding="utf-8"))
    return {name: "|".join(alternatives) for name, alternatives in table.items()}


def _expand_references(pattern: str) -> str:
    """Replace each `(?&name)` in `pattern` with that shared pattern, recursively."""

    def expand_reference(reference: re.Match[str]) -> str:
        shared_patterns = load_shared_patterns()
        if reference[1] not in shared_patterns:
            raise ValueError(f"{reference[1]!r} is not one of the shared patterns: {', '.join(shared_patterns)}")
        return f"(?:{_expand_references(shared_patterns[reference[1]])})"

    return _PATTERN_REFERENCE.sub(expand_reference, pattern)


def _validate_pattern(pattern: str) -> str:
    """Return `pattern` with its references expanded, so that task cache keys cover the shared patterns."""
    expanded = _expand_references(pattern)
    pc.match_substring_regex(pa.scalar(""), expanded)
    return expanded


Pattern = Annotated[str, AfterValidator(_validate_pattern)]


class ActConditions(BaseConfig):
    """Conditions on an utterance and its context. Patterns are RE2, unanchored and case-insensitive."""

    speaker: Speaker | None = None
    first_turn: bool | None = Field(default=None, description="Whether the utterance is the first of its dialog")
    turn_acts: Pattern | None = Field(default=None, description="Matches any native act of the utterance")
    previous_acts: Pattern | None = Field(
        default=None, description="Matches any native act of the previous utterance"
    )
    previous_text: Pattern | None = Field(default=None, description="Matches the previous utterance")
    text: Pattern | None = Field(default=None, description="Matches the utterance")


class ActAddition(ActConditions):
    """Adds `acts` to each labeled utterance that meets every condition, whatever its native acts give."""

    acts: tuple[str, ...] = Field(json_schema_extra={"items": {"enum": list(ACTS)}})
    unless: tuple[ActConditions, ...] = Field(default=(), description="Exceptions: none of them may be met")

    @field_validator("acts")
    @classmethod
    def _validate_acts(cls, acts: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [act for act in acts if act not in ACTS]:
            raise ValueError(f"{unknown[0]!r} is not one of the 20 acts: {', '.join(ACTS)}")
        return acts


class ActRule(ActAddition):
    """Gives `acts` to a native act that meets every condition. Its slots get the first of `acts`."""

    labels: tuple[str, ...] = Field(min_length=1, description="Native labels, in any letter case")
    arguments: Pattern | None = Field(default=None, description="Matches the act's arguments")
    new_value: tuple[str, ...] = Field(
        default=(), description="Slot names: one has a value that it had in no earlier utterance of the dialog"
    )


class UnmappedLabelError(Exception):
    def __init__(self, label: str, utterance_index: int) -> None:
        self.label, self.utterance_index = label, utterance_index


@dataclass(frozen=True)
class MappedActs:
    """Unified acts. Bit i of a bitmask is `ACTS[i]`; native acts are in the order of the flattened lists."""

    utterance_bitmasks: IntArray
    """For each utterance, the union of its native acts' bitmasks and the additions."""
    native_bitmasks: IntArray
    """For each native act, the acts of its rule."""
    slot_act_ids: IntArray
    """For each native act, the class id of its rule's first act, or -1 if the rule has no acts."""


class ActMap(BaseConfig):
    """For each native act, the first rule that matches is used. Then every addition that matches is applied."""

    rules: tuple[ActRule, ...] = Field(min_length=1)
    additions: tuple[ActAddition, ...] = ()

    @classmethod
    def load(cls, source: str) -> "ActMap":
        return cls.from_toml(SCHEMAS_DIRECTORY / "act_maps" / f"{source}.toml")

    def get_coverage(self, speaker: Speaker) -> list[str]:
        """Return the acts that this map can give to `speaker`."""
        entries = (*self.rules, *self.additions)
        reachable = {act for entry in entries if entry.speaker in (None, speaker) for act in entry.acts}
        return [act for act in ACTS if act in reachable]

    def apply(
        self, native_acts: pa.ListArray, speakers: pa.StringArray, texts: pa.StringArray, dialog_offsets: IntArray
    ) -> IntArray:
        """Return each utterance's unified acts as a bitmask. The parameters are those of `map_acts`."""
        return self.map_acts(native_acts, speakers, texts, dialog_offsets).utterance_bitmasks

    def map_acts(
        self, native_acts: pa.ListArray, speakers: pa.StringArray, texts: pa.StringArray, dialog_offsets: IntArray
    ) -> MappedActs:
        """Map the utterances of whole dialogs; `dialog_offsets` are the n + 1 bounds of n dialogs.

        An utterance whose `native_acts` is null is unlabeled and gets no act.
        Raises `UnmappedLabelError` for the first native act that no rule matches.
        """
        matcher = _Matcher(native_acts, speakers, texts, dialog_offsets)
        rule_indices = np.full(len(matcher.labels), -1)
        for rule_index, rule in enumerate(self.rules):
            rule_indices[matcher.select_native_acts(rule, rule_indices < 0)] = rule_index
        if (unmapped := np.flatnonzero(rule_indices < 0)).size:
            raise UnmappedLabelError(matcher.labels[unmapped[0]].as_py(), int(matcher.utterance_ids[unmapped[0]]))
        native_bitmasks = np.array([acts_to_bitmask(rule.acts) for rule in self.rules], np.uint32)[rule_indices]
        first_act_ids = np.array([ACTS.index(rule.acts[0]) if rule.acts else -1 for rule in self.rules], np.int8)

        utterance_bitmasks = reduce_segments(np.bitwise_or, native_bitmasks, matcher.act_offsets)
        is_labeled = to_numpy(native_acts.is_valid())
        for addition in self.additions:
            bitmask = np.uint32(acts_to_bitmask(addition.acts))
            candidates = np.flatnonzero(is_labeled & (utterance_bitmasks & bitmask != bitmask))
            utterance_bitmasks[candidates[matcher.match_entry(addition, candidates)]] |= bitmask
        return MappedActs(utterance_bitmasks, native_bitmasks, first_act_ids[rule_indices])


class _Matcher:
    """Evaluates conditions on a batch of dialogs. A pattern runs only on rows that met the earlier conditions."""

    def __init__(
        self, native_acts: pa.ListArray, speakers: pa.StringArray, texts: pa.StringArray, dialog_offsets: IntArray
    ) -> None:
        flat_acts, self.act_offsets = flatten_list_array(native_acts)
        self.utterance_ids = get_segment_ids(self.act_offsets)
        # Native acts repeat often, so each distinct one is parsed and matched once.
        encoded_acts = pc.dictionary_encode(flat_acts)
        self._distinct_acts, self._act_ids = encoded_acts.dictionary, to_numpy(encoded_acts.indices)
        parts = pc.extract_regex(self._distinct_acts, r"(?s)^(?P<label>[^(]*)\(?(?P<arguments>.*?)\)?$")
        self._distinct_arguments = parts.field("arguments")
        self.labels = pc.dictionary_encode(parts.field("label")).take(encoded_acts.indices)
        self._texts = texts
        self._dialog_ids = get_segment_ids(dialog_offsets)
        self._is_first = get_segment_positions(dialog_offsets) == 0
        self._is_speaker = {speaker: match_value(speakers, speaker) for speaker in SPEAKERS}

    def select_native_acts(self, rule: ActRule, is_candidate: BoolArray) -> IntArray:
        """Return the indices of the candidate native acts that `rule` matches."""
        labels = {label.lower() for label in rule.labels}
        is_listed = np.array([label.lower() in labels for label in self.labels.dictionary.to_pylist()], bool)
        indices = np.flatnonzero(is_candidate & is_listed[to_numpy(self.labels.indices)])
        if rule.arguments:
            indices = indices[_match_rows(self._distinct_arguments, self._act_ids[indices], rule.arguments)]
        if rule.new_value and indices.size:
            indices = indices[np.any([self._find_new_values(slot)[indices] for slot in rule.new_value], axis=0)]
        return indices[self.match_entry(rule, self.utterance_ids[indices])]

    def match_entry(self, entry: ActAddition, utterance_ids: IntArray) -> BoolArray:
        """Return which of `utterance_ids` meet the conditions of `entry` and none of its exceptions."""
        is_match = self._match_conditions(entry, utterance_ids)
        for exception in entry.unless:
            is_match[is_match] = ~self._match_conditions(exception, utterance_ids[is_match])
        return is_match

    def _match_conditions(self, conditions: ActConditions, utterance_ids: IntArray) -> BoolArray:
        is_match = np.ones(len(utterance_ids), bool)
        if conditions.speaker:
            is_match &= self._is_speaker[conditions.speaker][utterance_ids]
        if conditions.first_turn is not None:
            is_match &= self._is_first[utterance_ids] == conditions.first_turn
        if conditions.previous_acts or conditions.previous_text:
            is_match &= ~self._is_first[utterance_ids]
        for pattern, distance in ((conditions.turn_acts, 0), (conditions.previous_acts, 1)):
            if pattern:
                is_match[is_match] = self._match_any_act(utterance_ids[is_match] - distance, pattern)
        for pattern, distance in ((conditions.previous_text, 1), (conditions.text, 0)):
            if pattern:
                is_match[is_match] = _match_rows(self._texts, utterance_ids[is_match] - distance, pattern)
        return is_match

    def _match_any_act(self, utterance_ids: IntArray, pattern: str) -> BoolArray:
        """Return which of `utterance_ids` have a native act that matches `pattern`."""
        starts = self.act_offsets[utterance_ids]
        act_counts = self.act_offsets[utterance_ids + 1] - starts
        is_match = _match_rows(self._distinct_acts, self._act_ids[concat_ranges(starts, act_counts)], pattern)
        return reduce_segments(np.logical_or, is_match, lengths_to_offsets(act_counts))

    def _find_new_values(self, slot: str) -> BoolArray:
        """Return which native acts give `slot` a value that it had in no earlier utterance of their dialog.

        An act's first value is compared, up to its first comma, ignoring letter case and a leading "the".
        """
        pattern = rf"(?i)(?:^|, ){re.escape(slot)}=(?:the )?(?P<value>[^,]+)"
        values = pc.utf8_lower(pc.struct_field(pc.extract_regex(self._distinct_arguments, pattern), "value"))
        value_ids = to_numpy(pc.dictionary_encode(values).indices.fill_null(-1))[self._act_ids]
        has_value = value_ids >= 0
        utterance_ids = self.utterance_ids[has_value]
        keys = self._dialog_ids[utterance_ids] * len(values) + value_ids[has_value]
        _, first_indices, key_ids = np.unique(keys, return_index=True, return_inverse=True)
        is_new = np.zeros(len(value_ids), bool)
        is_new[has_value] = utterance_ids == utterance_ids[first_indices][key_ids]
        return is_new


def _match_rows(strings: pa.StringArray, row_indices: IntArray, pattern: str) -> BoolArray:
    """Return which of `strings[row_indices]` match `pattern`. A repeated index is matched once."""
    is_match = np.zeros(len(strings), bool)
    is_match[row_indices] = True
    return match_regex(strings, f"(?i){pattern}", is_match)[row_indices]
