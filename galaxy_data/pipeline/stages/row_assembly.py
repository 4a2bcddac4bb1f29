"""The second step of the write stage: converts a segment chunk into batches of the stored schemas."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.drop_reasons import DROP_REASONS, KEPT
from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    find_run_starts,
    flatten_list_array,
    get_segment_ids,
    lengths_to_offsets,
    make_list_array,
    reduce_segments,
    starts_to_offsets,
    sum_segments,
    to_numpy,
)
from galaxy_data.common.arrow_io import load_batch
from galaxy_data.config.catalog import SourceSpec
from galaxy_data.corpus_format.acts import SPEAKERS, expand_act_bitmasks
from galaxy_data.corpus_format.manifest import SPLITS
from galaxy_data.corpus_format.schemas import DIALOG_SCHEMA, REJECT_SCHEMA, TURN_TYPE
from galaxy_data.pipeline.annotations import merge_slots, merge_states
from galaxy_data.pipeline.segmentation import extract_signatures
from galaxy_data.pipeline.stages.retention import ChunkRetention


class RowAssembler:
    """Builds the stored rows of the chunk that `retention` describes."""

    def __init__(self, source: SourceSpec, retention: ChunkRetention) -> None:
        self._source = source
        self._retention = retention
        self._segments = load_batch(retention.path).set_column(0, "id", retention.segment_ids)
        self._utterances, offsets = flatten_list_array(self._segments["utterances"])
        self._segment_indices = get_segment_ids(offsets)
        self._is_system = to_numpy(self._utterances.field("is_system"))
        self._splits = to_numpy(self._segments["split"])

    def find_labeled_speakers(self) -> set[str]:
        """Return the speakers that have at least one labeled utterance, kept or not."""
        is_labeled = to_numpy(self._utterances.field("act_bitmask").is_valid())
        return {SPEAKERS[index] for index in np.unique(self._is_system[is_labeled]).astype(int)}

    def find_kept_segments(self, split: str) -> BoolArray:
        return self._retention.is_segment_kept & (self._splits == SPLITS.index(split))

    def assemble_dialogs(self, segment_mask: BoolArray) -> pa.RecordBatch:
        """Return the kept utterances of the segments in `segment_mask` as a batch of `DIALOG_SCHEMA`."""
        utterance_mask = segment_mask[self._segment_indices] & (self._retention.drop_reasons == KEPT)
        separator = "\n" if self._source.uses_repair else " "
        turns = _merge_speaker_runs(
            self._utterances.filter(utterance_mask), self._segment_indices[utterance_mask], separator
        )
        rows = self._segments.select(["id", "domains", "meta"]).filter(segment_mask)
        columns = [rows["id"], pa.repeat(self._source.name, len(rows)), rows["domains"], rows["meta"], turns]
        return pa.record_batch(columns, schema=DIALOG_SCHEMA)

    def assemble_signatures(self, segment_mask: BoolArray) -> pa.RecordBatch:
        """Return the segments in `segment_mask` as a batch of `SIGNATURE_SCHEMA`."""
        return extract_signatures(self._segments, self._source.templated).filter(segment_mask)

    def assemble_rejects(self, positions: IntArray) -> pa.RecordBatch:
        """Return the utterances at `positions` as a batch of `REJECT_SCHEMA`."""
        segment_indices = self._segment_indices[positions]
        columns = [
            self._retention.segment_ids.take(segment_indices),
            pa.repeat(self._source.name, len(positions)),
            pa.array(SPLITS).take(self._splits[segment_indices]),
            self._utterances.field("source_turn").take(positions),
            _get_speaker_names(self._is_system[positions]),
            self._utterances.field("text").take(positions),
            pa.array(DROP_REASONS).take(self._retention.drop_reasons[positions]),
            self._retention.duplicate_of.take(segment_indices),
        ]
        return pa.record_batch(columns, schema=REJECT_SCHEMA)


def _get_speaker_names(is_system: BoolArray) -> pa.StringArray:
    return pa.array(SPEAKERS).take(is_system.astype(np.int8))


def _merge_speaker_runs(utterances: pa.StructArray, segment_indices: IntArray, separator: str) -> pa.ListArray:
    """Return each segment's turns. A turn joins consecutive utterances of one speaker, and their labels."""
    is_system, is_segment_start = to_numpy(utterances.field("is_system")), find_run_starts(segment_indices)
    is_turn_start = is_segment_start | find_run_starts(is_system)
    turn_offsets = starts_to_offsets(is_turn_start)
    texts = utterances.field("text")
    native_acts, native_act_offsets = flatten_list_array(utterances.field("native_acts"))
    lacks_native_acts, lacks_acts = (
        sum_segments(to_numpy(utterances.field(name).is_valid()), turn_offsets) == 0
        for name in ("native_acts", "act_bitmask")
    )
    bitmasks = reduce_segments(np.bitwise_or, to_numpy(utterances.field("act_bitmask").fill_null(0)), turn_offsets)
    act_indices = np.nonzero(expand_act_bitmasks(bitmasks[bitmasks > 0]))[1]
    columns = [
        _get_speaker_names(is_system[is_turn_start]),
        texts if is_turn_start.all() else pc.binary_join(make_list_array(texts, turn_offsets), separator),
        make_list_array(pa.array(act_indices), lengths_to_offsets(np.bitwise_count(bitmasks)), lacks_acts),
        make_list_array(native_acts, native_act_offsets[turn_offsets], lacks_native_acts),
        make_list_array(utterances.field("source_turn"), turn_offsets),
        merge_slots(utterances.field("slots"), texts, turn_offsets),
        merge_states(utterances.field("state"), turn_offsets),
    ]
    turns = pa.StructArray.from_arrays(columns, fields=list(TURN_TYPE))
    return make_list_array(turns, starts_to_offsets(is_segment_start[is_turn_start]))
