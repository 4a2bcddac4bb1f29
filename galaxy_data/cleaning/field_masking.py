"""Masking of the fields beside the text: ids, annotations and `meta`."""

import json
import re
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.pii.context import TextContext
from galaxy_data.cleaning.pii.detection import PII_CANDIDATE_PATTERN, mask_pii
from galaxy_data.cleaning.pii.numbers import is_valid_phone
from galaxy_data.common.arrays import (
    BoolArray,
    flatten_list_array,
    get_segment_ids,
    make_list_array,
    match_regex,
    match_value,
    to_numpy,
    transform_rows,
)
from galaxy_data.config.cleaning import MaskingConfig

# A numeric id is a candidate only with the length of a phone or card number, and a UUID never is.
_OPAQUE_ID = r"^(\d{17,}|\d{10}\.\d{6}|[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12})$"
_PERSON = (
    r"(?:user|customer|client|author|agent|requester|contact|sender|recipient|assignee|member|guest|caller"
    r"|visitor|participant|person|patient|employee|owner|from|to)s?"
)
_NAME_KEY = re.compile(
    rf"(?:(?:.* )?(?:first|middle|last|given|family|sur)|(?:.* )?{_PERSON}(?: full| real| display| nick)?"
    r"|full|real|display|nick) ?names?|(?:.* )?name (?:first|middle|last|given|family|full)"
)
# Keys whose meaning depends on the parent key, as in {"customer": {"name": ...}} and {"phone": {"home": ...}}.
_DEPENDENT_KEY = re.compile(r"names?|first|middle|last|given|family|full|number|home|work")
# Keys that add nothing to the parent key, as in {"customer": {"profile": {"name": ...}}}.
_WRAPPER_KEY = re.compile(r"values?|data|details|info|profile|attributes|properties|fields|old|new|current|\d+")
_SENSITIVE_KEY_PATTERN = r"(?i:name|secret|key|token|pass|pin|code|cv[vc]|csc|otp|[2m]fa)"
_SECRET_KEY = re.compile(r"(?:.* )?(?:password|passwd|passphrase|secret|api ?key|access token|cv[vc]|pin)")


class FieldMasker:
    """Masks fields, and adds each placeholder to `counts`."""

    def __init__(self, config: MaskingConfig, counts: Counter[str]) -> None:
        self._kinds = config.enabled_kinds
        self._counts = counts

    def mask_dialog_fields(self, dialogs: pa.RecordBatch, participants: pa.ListArray | None) -> pa.RecordBatch:
        """Mask `domains` and `meta`, and replace each `id` that contains PII by null.

        A hash of a phone number is easily reversed, so such a dialog is later named by a hash of its text. Its
        original id remains as its `group`, so that it still determines the split.
        """
        is_personal = self._find_personal_ids(dialogs["id"], participants)
        columns = {
            "domains": self.mask_string_lists(dialogs["domains"]),
            "meta": self._mask_meta(dialogs["meta"], participants),
        }
        if is_personal.any():
            columns["group"] = pc.coalesce(dialogs["group"], pc.if_else(is_personal, dialogs["id"], None))
            columns["id"] = pc.if_else(is_personal, None, dialogs["id"])
        for name, column in columns.items():
            dialogs = dialogs.set_column(dialogs.schema.get_field_index(name), name, column)
        return dialogs

    def _find_personal_ids(self, ids: pa.StringArray, participants: pa.ListArray | None) -> BoolArray:
        """Return which of the dialog `ids` contain PII. A null id contains none."""
        ids = ids.fill_null("")
        is_short_number = to_numpy(pc.ascii_is_decimal(ids)) & (to_numpy(pc.binary_length(ids)) < 10)
        is_candidate = ~is_short_number & ~match_regex(ids, _OPAQUE_ID, ~is_short_number)
        is_personal = match_regex(ids, rf"{PII_CANDIDATE_PATTERN}|\d{{10}}", is_candidate)
        is_personal |= match_regex(ids, r"\pL", is_candidate & _has_participants(participants, len(ids)))
        is_personal[is_personal] = [
            self._is_personal_id(identifier, names)
            for identifier, names in _select_rows(ids, participants, is_personal)
        ]
        return is_personal

    def _is_personal_id(self, identifier: str, names: list[str]) -> bool:
        # Messengers write an international number without its plus sign.
        if (
            "phone" in self._kinds
            and re.fullmatch(r"[1-9]\d{10,12}", identifier)
            and is_valid_phone(f"+{identifier}")
        ):
            self._counts["phone"] += 1
            return True
        # An id joins its parts with punctuation, as in "sms_4155550132" or "chat-marit-olsen".
        variants = dict.fromkeys([identifier, re.sub(r"[_:/]|(?<=[^\W\d])-|-(?=[^\W\d])", " ", identifier)])
        return any(self._mask_string(variant, names) != variant for variant in variants)

    def _mask_strings(self, strings: pa.StringArray) -> pa.StringArray:
        is_candidate = match_regex(strings, PII_CANDIDATE_PATTERN, np.ones(len(strings), bool))
        return transform_rows(
            strings, is_candidate, lambda rows: pa.array([self._mask_string(row, []) for row in rows.to_pylist()])
        )

    def mask_string_lists(self, lists: pa.ListArray) -> pa.ListArray:
        strings, offsets = flatten_list_array(lists)
        if not len(strings):
            return lists
        return make_list_array(self._mask_strings(strings), offsets, null_mask=to_numpy(lists.is_null()))

    def mask_slot_values(self, slot_lists: pa.ListArray, participants: pa.ListArray) -> pa.ListArray:
        """Mask each slot's `value`, with its `slot` name as context. `participants` has a row per turn."""
        slots, offsets = flatten_list_array(slot_lists)
        if not len(slots):
            return slot_lists

        @cache
        def mask_value(value: str | None, slot: str | None, *names: str) -> str | None:
            return self._mask_json(value, _split_key(slot or ""), list(names))

        columns = dict(zip(slots.type.names, slots.flatten(), strict=True))
        rows = zip(
            columns["value"].to_pylist(),
            columns["slot"].to_pylist(),
            participants.take(get_segment_ids(offsets)).to_pylist(),
            strict=True,
        )
        columns["value"] = pa.array(
            [mask_value(value, slot, *(names or ())) for value, slot, names in rows], pa.string()
        )
        masked_slots = pa.StructArray.from_arrays(list(columns.values()), fields=list(slots.type))
        return make_list_array(masked_slots, offsets, to_numpy(slot_lists.is_null()))

    def mask_message_ids(self, ids: pa.StringArray) -> pa.StringArray:
        """Mask the ids that are addresses, as in e-mail and messenger exports."""
        return transform_rows(
            ids, match_regex(ids, r"[@+]", to_numpy(pc.binary_length(ids)) > 6), self._mask_strings
        )

    def _mask_meta(self, meta: pa.StringArray, participants: pa.ListArray | None) -> pa.StringArray:
        """Mask the keys and values of the JSON objects in `meta`. A key is its value's context."""
        is_filled = ~match_value(meta, "{}")
        is_candidate = match_regex(meta, rf"{PII_CANDIDATE_PATTERN}|\\|{_SENSITIVE_KEY_PATTERN}", is_filled)
        is_candidate |= is_filled & _has_participants(participants, len(meta))
        masked_documents = []
        for document, names in _select_rows(meta, participants, is_candidate):
            count_before = self._counts.total()
            value = self._mask_json(json.loads(document), "", names)
            is_masked = self._counts.total() > count_before
            masked_documents.append(json.dumps(value, separators=(",", ":")) if is_masked else document)
        return transform_rows(meta, is_candidate, lambda _: pa.array(masked_documents, pa.string()))

    def _mask_json(self, value: Any, label: str, names: list[str]) -> Any:
        if isinstance(value, dict):
            return {
                masked_key: self._mask_json(item, _extend_label(label, key), names)
                for masked_key, (key, item) in zip(self._mask_keys(list(value), names), value.items(), strict=True)
            }
        if isinstance(value, list):
            return [self._mask_json(item, label, names) for item in value]
        if value in (None, "") or isinstance(value, bool):
            return value
        for kind, key_pattern in (("name", _NAME_KEY), ("secret", _SECRET_KEY)):
            if kind in self._kinds and key_pattern.fullmatch(label):
                self._counts[kind] += 1
                return f"<{kind}>"
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        # A number under any other key, such as `created_at`, is a quantity.
        topic = label if isinstance(value, str) else f"count {label}"
        masked_text = self._mask_string(text, names, f"{topic} number?")
        return value if masked_text == text else masked_text

    def _mask_keys(self, keys: list[str], names: list[str]) -> list[str]:
        """Mask the `keys` of one object. Keys that would collide are numbered: "<email>", "<email> 2"."""
        masked_keys = [self._mask_string(key, names) for key in keys]
        used_keys, occurrences = set(keys), Counter[str]()
        for index, masked_key in enumerate(masked_keys):
            if masked_key != keys[index]:
                while masked_keys[index] in used_keys:
                    occurrences[masked_key] += 1
                    masked_keys[index] = f"{masked_key} {occurrences[masked_key] + 1}"
                used_keys.add(masked_keys[index])
        return masked_keys

    def _mask_string(self, text: str, names: list[str], question: str = "") -> str:
        masked_text, kinds = mask_pii(TextContext(text, [question]), self._kinds, names)
        self._counts.update(kinds)
        return masked_text


def _split_key(key: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", key).lower().strip()


def _extend_label(parent_label: str, key: str) -> str:
    """Return the words that describe the value of `key`, in an object that `parent_label` describes."""
    label = _split_key(key)
    if _WRAPPER_KEY.fullmatch(label):
        return parent_label
    return f"{parent_label} {label}".lstrip() if _DEPENDENT_KEY.fullmatch(label) else label


def _has_participants(participants: pa.ListArray | None, row_count: int) -> BoolArray:
    if participants is None:
        return np.zeros(row_count, bool)
    return to_numpy(pc.list_value_length(participants).fill_null(0)) > 0


def _select_rows(
    strings: pa.StringArray, participants: pa.ListArray | None, rows: BoolArray
) -> list[tuple[str, list[str]]]:
    selected = strings.filter(rows).to_pylist()
    name_lists = [None] * len(selected) if participants is None else participants.filter(rows).to_pylist()
    return [(string, names or []) for string, names in zip(selected, name_lists, strict=True)]
