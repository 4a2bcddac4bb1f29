"""Groups outcomes, flows and acts by source, by domain and by each `meta` field."""

import json
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from galaxy_data.corpus_format.acts import SPEAKERS, expand_act_bitmasks
from galaxy_data.corpus_tools.report.tags.flows import FLOW_COLUMNS
from galaxy_data.corpus_tools.report.tags.outcomes import OUTCOMES

MAX_VALUE_COUNT, MAX_FIELD_COUNT = 100, 30
MISSING_VALUE_LABEL = "(not set)"


@dataclass(frozen=True)
class DialogGroup:
    """The dialogs that have one value in a field."""

    value: str
    dialog_count: int
    mean_turn_count: float
    outcome_counts: list[int]
    act_counts: dict[str, list[int]]
    """By speaker: for each of `ACTS`, the number of dialogs in which the speaker has it."""
    top_flow: dict[str, int]
    """The `FLOW_COLUMNS` and `dialog_count` of the most frequent flow."""


@dataclass(frozen=True)
class Breakdowns:
    dialog_count: int
    groups: dict[str, list[DialogGroup]]
    """By field name."""
    skipped_fields: dict[str, list[str]]
    """The names of the skipped `meta` fields, by reason."""


def compute_breakdowns(rows: pa.RecordBatch, dialogs: pd.DataFrame) -> Breakdowns:
    """Group `dialogs` by the `source`, `domains` and `meta` of `rows`, which has one row for each of them."""
    groups: dict[str, list[DialogGroup]] = {}
    skipped_fields = defaultdict(list)
    for name, dialog_indices in _index_fields(rows).items():
        reason = _find_skip_reason(dialog_indices, len(dialogs))
        if not reason and len(groups) == MAX_FIELD_COUNT:
            reason = f"beyond the first {MAX_FIELD_COUNT} fields"
        if reason:
            if name.startswith("meta."):
                skipped_fields[reason].append(name)
            continue
        values = sorted(dialog_indices, key=lambda value: (-len(dialog_indices[value]), value))
        groups[name] = [_summarize_group(value, dialogs.iloc[dialog_indices[value]]) for value in values]
        is_missing = np.ones(len(dialogs), bool)
        is_missing[np.concatenate(list(dialog_indices.values()))] = False
        if is_missing.any():
            groups[name].append(_summarize_group(MISSING_VALUE_LABEL, dialogs[is_missing]))
    return Breakdowns(len(dialogs), groups, dict(skipped_fields))


def _index_fields(rows: pa.RecordBatch) -> dict[str, dict[str, list[int]]]:
    """Return the row indices of each field's values. A field stops growing once it has too many values."""
    fields: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    columns = (rows[name].to_pylist() for name in ("source", "domains", "meta"))
    for row_index, (source, domains, meta) in enumerate(zip(*columns, strict=True)):
        pending = [("meta", json.loads(meta or "{}")), ("domain", domains), ("source", source)]
        while pending:
            name, value = pending.pop()
            if isinstance(value, dict):
                pending += [(f"{name}.{key}", item) for key, item in reversed(value.items())]
            elif isinstance(value, list):
                pending += [(name, item) for item in value]
            elif len(row_indices := fields[name]) <= MAX_VALUE_COUNT and (label := _format_value(value)):
                indices = row_indices[label]
                if row_index not in indices[-1:]:  # A list may repeat a value.
                    indices.append(row_index)
    return fields


def _format_value(value: str | float | None) -> str:
    """Return the label of a JSON scalar. It is the same for 5, 5.0 and "5", and empty for null."""
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else str(value).lower().removesuffix(".0")


def _find_skip_reason(dialog_indices: dict[str, list[int]], dialog_count: int) -> str | None:
    group_sizes = [len(indices) for indices in dialog_indices.values()]
    if not group_sizes:
        return "always empty"
    if len(group_sizes) > MAX_VALUE_COUNT:
        return f"more than {MAX_VALUE_COUNT} values"
    if min(group_sizes) == dialog_count:
        return "the same in every dialog"
    return "no value occurs twice" if max(group_sizes) == 1 else None


def _summarize_group(value: str, dialogs: pd.DataFrame) -> DialogGroup:
    act_counts: dict[str, list[int]] = {
        speaker: expand_act_bitmasks(dialogs[f"{speaker}_acts"].to_numpy()).sum(axis=0).tolist()
        for speaker in SPEAKERS
    }
    steps = [dialogs[column].to_numpy() for column in FLOW_COLUMNS]
    shape = [int(column.max()) + 1 for column in steps]
    flow_counts = np.bincount(np.ravel_multi_index(steps, shape))
    top_flow = dict(zip(FLOW_COLUMNS, map(int, np.unravel_index(flow_counts.argmax(), shape)), strict=True))
    return DialogGroup(
        value=value,
        dialog_count=len(dialogs),
        mean_turn_count=float(dialogs["turn_count"].mean()),
        outcome_counts=np.bincount(dialogs["outcome"], minlength=len(OUTCOMES)).tolist(),
        act_counts=act_counts,
        top_flow=top_flow | {"dialog_count": int(flow_counts.max())},
    )
