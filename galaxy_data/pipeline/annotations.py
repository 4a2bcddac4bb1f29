"""Convert readers' slots, states and domains to their stored form, and merge them with their turns."""

import json
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.spans import NO_SPAN, compute_merge_shifts, remap_spans
from galaxy_data.common.arrays import (
    IntArray,
    flatten_list_array,
    get_segment_ids,
    make_list_array,
    map_strings,
    sum_segments,
    to_numpy,
)
from galaxy_data.config.domains import to_snake_case, unify_domain
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.schemas import SLOT_TYPE, STATE_VALUE_TYPE
from galaxy_data.pipeline.act_mapping import NO_ACT, UtteranceActs

_REQUEST, _INFORM = ACTS.index("request"), ACTS.index("inform")


def convert_slots(turns: pa.StructArray, texts: pa.StringArray, acts: UtteranceActs) -> pa.ListArray:
    """Return each turn's slots as `SLOT_TYPE`, with spans that index its cleaned text in `texts`.

    `turns` are of `RAW_TURN_TYPE`.
    """
    raw_slots = turns.field("slots")
    if raw_slots.null_count == len(turns):
        return pa.nulls(len(turns), pa.list_(SLOT_TYPE))
    slots, offsets = flatten_list_array(raw_slots)
    turn_indices = get_segment_ids(offsets)
    raw_starts, raw_ends = (to_numpy(slots.field(name).fill_null(NO_SPAN)) for name in ("start", "end"))
    starts, ends = remap_spans(turns.field("text"), texts, turn_indices, raw_starts, raw_ends)

    slot_acts = _select_slot_acts(slots, turn_indices, acts)
    columns = [
        pa.array(slot_acts, mask=slot_acts == NO_ACT),
        *_convert_slot_values(slots),
        *(pa.array(bounds, pa.int32(), mask=bounds == NO_SPAN) for bounds in (starts, ends)),
    ]
    slots = pa.StructArray.from_arrays(columns, fields=list(SLOT_TYPE))
    return make_list_array(slots, offsets, to_numpy(raw_slots.is_null()))


def convert_states(raw_states: pa.ListArray) -> pa.ListArray:
    """Return `raw_states` with unified domains and snake_case slot names."""
    if raw_states.null_count == len(raw_states):
        return raw_states
    values, offsets = flatten_list_array(raw_states)
    values = pa.StructArray.from_arrays(_convert_slot_values(values), fields=list(STATE_VALUE_TYPE))
    return make_list_array(values, offsets, to_numpy(raw_states.is_null()))


def unify_dialog_domains(domains: pa.ListArray, metas: pa.StringArray) -> tuple[pa.ListArray, pa.StringArray]:
    """Return the dialogs' unified domains, and `metas` with `native_domains` where the native names differ."""
    native_names, offsets = flatten_list_array(domains)
    is_renamed = pc.not_equal(native_names, _map_distinct(native_names, unify_domain))
    rows = sum_segments(to_numpy(is_renamed), offsets) > 0
    if not rows.any():
        return domains, metas
    domain_lists, meta_list = domains.to_pylist(), metas.to_pylist()
    for row in np.flatnonzero(rows).tolist():
        meta = json.loads(meta_list[row]) | {"native_domains": domain_lists[row]}
        meta_list[row] = json.dumps(meta, separators=(",", ":"))
        domain_lists[row] = list(dict.fromkeys(map(unify_domain, domain_lists[row])))
    return pa.array(domain_lists, domains.type), pa.array(meta_list, pa.string())


def merge_slots(slot_lists: pa.ListArray, texts: pa.StringArray, run_offsets: IntArray) -> pa.ListArray:
    """Concatenate the slots of each run of utterances, with spans that index the run's joined text."""
    if slot_lists.null_count == len(slot_lists):
        return pa.nulls(len(run_offsets) - 1, slot_lists.type)
    slots, offsets = flatten_list_array(slot_lists)
    shifts = pa.array(compute_merge_shifts(texts, run_offsets)[get_segment_ids(offsets)], pa.int32())
    columns = [
        pc.add(column, shifts) if field.name in ("start", "end") else column
        for field, column in zip(SLOT_TYPE, slots.flatten(), strict=True)
    ]
    is_null = sum_segments(to_numpy(slot_lists.is_valid()), run_offsets) == 0
    return make_list_array(
        pa.StructArray.from_arrays(columns, fields=list(SLOT_TYPE)), offsets[run_offsets], is_null
    )


def merge_states(states: pa.ListArray, run_offsets: IntArray) -> pa.ListArray:
    """Return the last annotated state of each run of utterances."""
    if states.null_count == len(states):
        return pa.nulls(len(run_offsets) - 1, states.type)
    indices = np.where(to_numpy(states.is_valid()), np.arange(len(states)), -1)
    last_indices = np.maximum.reduceat(indices, run_offsets[:-1])
    return states.take(pa.array(last_indices, mask=last_indices < 0))


def _convert_slot_values(slots: pa.StructArray) -> list[pa.StringArray]:
    """Return the stored `domain`, `slot` and `value` columns."""
    domains = _map_distinct(slots.field("domain"), unify_domain)
    return [domains, _map_distinct(slots.field("slot"), to_snake_case), slots.field("value")]


def _map_distinct(names: pa.StringArray, convert: Callable[[str], str]) -> pa.StringArray:
    encoded = pc.dictionary_encode(names)
    return map_strings(convert)(encoded.dictionary).take(encoded.indices)


def _select_slot_acts(slots: pa.StructArray, turn_indices: IntArray, acts: UtteranceActs) -> IntArray:
    """Return each slot's act id, or `NO_ACT`. It is its native act's `slot_act_ids`, with two exceptions."""
    act_indices = to_numpy(slots.field("native_act_index").fill_null(-1))
    has_native_act, has_value = act_indices >= 0, to_numpy(slots.field("value").is_valid())
    native_indices = (flatten_list_array(acts.native_acts)[1][turn_indices] + act_indices)[has_native_act]
    slot_acts = np.full(len(slots), NO_ACT)
    # `request(ticket, date=today)` informs `date`, and requests `ticket`, which has no value.
    is_requested = (acts.native_bitmasks[native_indices] >> _REQUEST & 1 > 0) & ~has_value[has_native_act]
    slot_acts[has_native_act] = np.where(is_requested, _REQUEST, acts.slot_act_ids[native_indices])
    # A value that no native act names is informed if its turn informs.
    is_informing = to_numpy(acts.bitmasks.fill_null(0))[turn_indices] >> _INFORM & 1 > 0
    slot_acts[~has_native_act & has_value & is_informing] = _INFORM
    return slot_acts
