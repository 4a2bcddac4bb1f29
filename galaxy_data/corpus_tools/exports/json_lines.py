"""The formats `messages` and `galaxy`: JSON Lines, formatted with column operations."""

import json
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    concat_strings,
    flatten_list_array,
    get_segment_ids,
    get_segment_positions,
    get_string_bytes,
    lengths_to_offsets,
    make_list_array,
    map_strings,
    match_value,
    reduce_segments,
    slice_by_size,
    sum_segments,
    to_numpy,
    transform_rows,
)
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.card import format_card_body
from galaxy_data.corpus_format.manifest import Shard
from galaxy_data.corpus_format.turns import select_response_turns
from galaxy_data.corpus_tools.exports.contexts import get_context_lengths, take_contexts
from galaxy_data.corpus_tools.exports.job import ExportJob

type LineFormatter = Callable[[pa.RecordBatch, bool], pa.StringArray]
"""Converts a batch of dialogs, and whether their speakers are peers, to JSON lines."""

_TEXT_BYTES_PER_SLICE = 1 << 20
_ACT_LITERALS = pa.array([json.dumps(act) for act in ACTS])


def write_message_lines(job: ExportJob) -> Counter[str]:
    """Write one line per dialog, and return the line count of each split."""
    return _write_lines(job, _format_message_lines, "One line is one dialog, as chat messages.")


def write_galaxy_lines(job: ExportJob) -> Counter[str]:
    """Write one line per response, and return the line count of each split."""
    return _write_lines(job, _format_galaxy_lines, "One line is one response, with its context.")


def _write_lines(job: ExportJob, format_lines: LineFormatter, row_description: str) -> Counter[str]:
    """Write `<split>.jsonl`. A tagged corpus also gets a card, which marks its tags as model-labelled."""
    line_counts: Counter[str] = Counter()
    for shard, batch in _iterate_slices(job):
        if len(lines := format_lines(batch, job.manifest.sources[shard.source].peers)):
            with (job.directory / f"{shard.split}.jsonl").open("ab") as file:
                file.write(get_string_bytes(lines)[0].data)
            line_counts[str(shard.split)] += len(lines)
    if job.manifest.tagged_by:
        job.write_text("README.md", format_card_body(job.manifest, row_description))
    return line_counts


def _iterate_slices(job: ExportJob) -> Iterator[tuple[Shard, pa.RecordBatch]]:
    """Yield dialogs with about `_TEXT_BYTES_PER_SLICE` of text at a time, since contexts repeat each turn."""
    for shard, batch in job.iterate_batches():
        turns, offsets = flatten_list_array(batch["turns"])
        text_sizes = sum_segments(to_numpy(pc.binary_length(turns.field("text"))), offsets)
        yield from ((shard, batch[rows]) for rows in slice_by_size(text_sizes, _TEXT_BYTES_PER_SLICE))


def _format_message_lines(rows: pa.RecordBatch, peers: bool) -> pa.StringArray:
    """Return one line per dialog, trimmed to start with the user and end with the assistant.

    Chat templates require that order. If the speakers are `peers`, the first one is the user.
    """
    turns, offsets = flatten_list_array(rows["turns"])
    turn_positions, dialog_indices = get_segment_positions(offsets), get_segment_ids(offsets)
    is_assistant = turn_positions % 2 == 1 if peers else match_value(turns.field("speaker"), "system")
    keep_mask = np.where(is_assistant, turn_positions > 0, turn_positions < np.diff(offsets)[dialog_indices] - 1)
    roles = pa.array(["user", "assistant"]).take(is_assistant.astype(np.int8))
    messages = concat_strings(
        '{"role":"', roles, '","content":', _format_json_strings(turns.field("text")), "}"
    ).filter(keep_mask)
    message_counts = np.bincount(dialog_indices[keep_mask], minlength=len(rows))
    message_offsets = lengths_to_offsets(message_counts)
    tag_fields = []
    for name, tag_lists in _format_tags(rows).items():
        tag_fields += [
            f',"{name}":',
            _format_json_arrays(make_list_array(tag_lists.filter(keep_mask), message_offsets)),
        ]
    lines = concat_strings(
        '{"id":',
        _format_json_strings(rows["id"]),
        ',"source":',
        _format_json_strings(rows["source"]),
        ',"messages":',
        _format_json_arrays(make_list_array(messages, message_offsets)),
        *tag_fields,
        "}\n",
    )
    return lines.filter(message_counts > 0)


def _format_galaxy_lines(rows: pa.RecordBatch, peers: bool) -> pa.StringArray:
    """Return one line per response. `act_list` is null where the turn is not annotated."""
    turns, offsets = flatten_list_array(rows["turns"])
    turn_positions, texts = get_segment_positions(offsets), _format_json_strings(turns.field("text"))
    response_indices = np.flatnonzero(
        select_response_turns(turn_positions, match_value(turns.field("speaker"), "system"), peers)
    )
    contexts = take_contexts(texts, response_indices, get_context_lengths(turn_positions[response_indices]))
    tag_fields = []
    for name, tag_lists in _format_tags(rows).items():
        tag_fields += [f',"{name}":', tag_lists.take(response_indices)]
    return concat_strings(
        '{"src":',
        _format_json_arrays(contexts),
        ',"tgt":',
        texts.take(response_indices),
        ',"act_list":',
        _format_json_arrays(turns.field("acts").take(response_indices)),
        *tag_fields,
        "}\n",
    )


def _format_tags(rows: pa.RecordBatch) -> dict[str, pa.StringArray]:
    """Return one JSON array per turn for each tag column, with acts by name. It is empty without tags."""
    if "tagged_acts" not in rows.schema.names:
        return {}
    acts, offsets = flatten_list_array(rows["tagged_acts"].flatten())
    return {
        "tagged_acts": _format_json_arrays(make_list_array(_ACT_LITERALS.take(acts), offsets)),
        "tagged_act_probabilities": _format_json_arrays(rows["tagged_act_probabilities"].flatten()),
    }


def _format_json_arrays(lists: pa.ListArray) -> pa.StringArray:
    """Return `lists` of numbers or of JSON values as JSON arrays. A null list becomes `null`."""
    return concat_strings("[", pc.binary_join(lists.cast(pa.list_(pa.string())), ","), "]").fill_null("null")


def _format_json_strings(texts: pa.StringArray) -> pa.StringArray:
    """Return `texts` as JSON string literals. Only the rows that need escapes go through Python."""
    data, offsets = get_string_bytes(texts)
    needs_escaping = reduce_segments(
        np.logical_or, (data < ord(" ")) | (data == ord('"')) | (data == ord("\\")), offsets
    )
    return concat_strings(
        '"',
        transform_rows(
            texts, needs_escaping, map_strings(lambda text: json.dumps(text, ensure_ascii=False)[1:-1])
        ),
        '"',
    )
