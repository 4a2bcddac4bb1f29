"""Splits dialogs into segments at their dropped utterances.

No utterance is removed here: a dropped one forms a segment of its own, from which the rejects are written.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.detokenization import (
    attach_punctuation,
    detect_tokenized_dialogs,
    detokenize,
    remove_markers,
)
from galaxy_data.cleaning.drop_reasons import DropReasons
from galaxy_data.cleaning.field_masking import FieldMasker
from galaxy_data.cleaning.filters import apply_filters
from galaxy_data.cleaning.masking import MaskCounter
from galaxy_data.cleaning.source_rules import SourceRules
from galaxy_data.cleaning.utterances import UtteranceBatch, normalize_utterances
from galaxy_data.common.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    concat_strings,
    find_run_starts,
    flatten_list_array,
    get_segment_ids,
    get_segment_positions,
    lengths_to_offsets,
    make_list_array,
    match_value,
    reduce_segments,
    starts_to_offsets,
    sum_segments,
    to_numpy,
    transform_rows,
)
from galaxy_data.common.hashing import hash_sequences, hash_strings, hashes_to_hex, hashes_to_uniform
from galaxy_data.common.words import HashedWords
from galaxy_data.config.catalog import SourceSpec
from galaxy_data.corpus_format.leak_index import LENGTH_MASK, MIN_PROMPT_LETTERS
from galaxy_data.corpus_format.manifest import SPLITS
from galaxy_data.corpus_format.schemas import SIGNATURE_SCHEMA
from galaxy_data.dedup.minhash import MinHashColumns, adapt_minhash_columns, compute_minhash_columns
from galaxy_data.dedup.signatures import compute_dialog_signatures, compute_utterance_signatures
from galaxy_data.pipeline.act_mapping import map_acts
from galaxy_data.pipeline.annotations import convert_slots, convert_states, unify_dialog_domains
from galaxy_data.pipeline.batch_schemas import SEGMENT_SCHEMA, TEST, TRAIN, UTTERANCE_TYPE, VALIDATION
from galaxy_data.readers.base import SYSTEM, Reader, load_reader


def segment_dialogs(
    dialogs: pa.RecordBatch,
    utterance_indices: IntArray,
    rules: SourceRules,
    mask_counter: MaskCounter,
) -> pa.RecordBatch:
    """Normalize, filter, split and hash `dialogs` (`RAW_DIALOG_SCHEMA`) into a batch of `SEGMENT_SCHEMA`.

    `utterance_indices` identifies each utterance: a post that is in several dialogs has the same index in each.
    The masked details are added to `mask_counter`.
    """
    turns, dialog_offsets = flatten_list_array(dialogs["turns"])
    participants = dialogs["participants"] if dialogs["participants"].null_count < len(dialogs) else None
    batch = normalize_utterances(
        turns.field("text"),
        rules,
        dialog_offsets=dialog_offsets,
        is_system=_find_system_turns(turns, dialog_offsets),
        is_html=match_value(turns.field("is_html"), True),
        participants=participants,
    )
    if batch.mask_counts is not None:
        mask_counter.add_utterances(utterance_indices, batch.mask_counts)
    # A catalog source's fields hold no PII, and its ids, such as AmazonQA's ISBNs, can resemble phone numbers.
    has_personal_fields = rules.source.reader == "logs"
    if has_personal_fields:
        dialogs = FieldMasker(rules.masking, mask_counter.counts).mask_dialog_fields(dialogs, participants)

    reasons = DropReasons.from_names(turns.field("reason"))
    reasons.assign("empty", to_numpy(pc.binary_length(batch.texts)) == 0)
    is_segment_start = get_segment_positions(dialog_offsets) == 0
    if rules.profile:
        apply_filters(batch, rules.profile, rules.language, reasons)
        is_segment_start |= ~reasons.is_kept
        is_segment_start[1:] |= ~reasons.is_kept[:-1]
    texts = _restore_natural_text(batch, reasons, load_reader(rules.source.reader))
    segment_offsets = starts_to_offsets(is_segment_start)
    segment_starts = segment_offsets[:-1]
    dialog_indices = get_segment_ids(dialog_offsets)[segment_starts]

    is_system = _find_system_turns(turns, segment_offsets)
    is_candidate = _has_both_speakers(is_system, reasons.is_kept, segment_offsets)
    reasons.assign("unpaired", ~is_candidate[get_segment_ids(segment_offsets)])

    utterance_hashes = hash_utterances(batch.texts, is_system)
    dialog_ids = dialogs["id"]
    if dialog_ids.null_count:
        dialog_ids = pc.coalesce(dialog_ids, hashes_to_hex(hash_sequences(utterance_hashes, dialog_offsets)))
    segment_ids = _append_turn_offsets(
        concat_strings(f"{rules.source.name}:", dialog_ids).take(dialog_indices),
        (segment_starts - dialog_offsets[dialog_indices]) * is_candidate,
    )
    acts = map_acts(dialogs, replace(batch, texts=texts), rules)
    native_acts, source_turns = acts.native_acts, turns.field("source_turn")
    slots, states = convert_slots(turns, texts, acts), convert_states(turns.field("state"))
    if has_personal_fields:
        # Annotations repeat details of the text, which are already counted.
        masker = FieldMasker(rules.masking, Counter())
        turn_participants = dialogs["participants"].take(get_segment_ids(dialog_offsets))
        native_acts, source_turns = masker.mask_string_lists(native_acts), masker.mask_message_ids(source_turns)
        slots, states = (masker.mask_slot_values(column, turn_participants) for column in (slots, states))
    domains, metas = unify_dialog_domains(dialogs["domains"], dialogs["meta"])
    text_hashes = hash_sequences(utterance_hashes, segment_offsets)
    signatures = compute_utterance_signatures(batch.words)
    utterances = pa.record_batch(
        {
            "is_system": is_system,
            "text": texts,
            "source_turn": source_turns,
            "native_acts": native_acts,
            "act_bitmask": acts.bitmasks,
            "slots": slots,
            "state": states,
            "drop_reason": reasons.codes,
            "utterance_index": utterance_indices,
        },
        schema=pa.schema(UTTERANCE_TYPE),
    )
    return pa.record_batch(
        {
            "id": segment_ids,
            "split": _assign_splits(dialogs, dialog_ids, rules.source.held_out)[dialog_indices],
            "domains": domains.take(dialog_indices),
            "meta": metas.take(dialog_indices),
            "utterances": make_list_array(utterances.to_struct_array(), segment_offsets),
            "is_candidate": is_candidate,
            "id_hash": hash_strings(segment_ids),
            "text_hash": text_hashes,
            "utterance_signatures": make_list_array(pa.array(signatures), segment_offsets),
            "prompts": compute_prompts(signatures, is_system, segment_offsets, rules.source),
            "dialog_signature": compute_dialog_signatures(batch.words, segment_offsets),
            "first_utterance_index": utterance_indices[segment_starts],
            "is_strict": pa.repeat(rules.source.uses_repair, len(segment_ids)),
            **compute_match_columns(batch.words, segment_offsets, text_hashes, rules.source)._asdict(),
        },
        schema=SEGMENT_SCHEMA,
    )


def extract_signatures(segments: pa.RecordBatch, templated: bool) -> pa.RecordBatch:
    """Return the leak-detection columns of `segments` as a batch of `SIGNATURE_SCHEMA`."""
    columns = {
        "id": segments["id"],
        "utterances": segments["utterance_signatures"],
        "whole": segments["dialog_signature"],
        "templated": pa.repeat(templated, len(segments)),
        "prompts": segments["prompts"],
        "text_hash": segments["text_hash"],
    }
    return pa.record_batch(columns, schema=SIGNATURE_SCHEMA)


def hash_utterances(texts: pa.StringArray, is_system: BoolArray) -> HashArray:
    return hash_strings(texts) + is_system.astype(np.uint64)


def compute_match_columns(
    words: HashedWords, offsets: IntArray, text_hashes: HashArray, source: SourceSpec
) -> MinHashColumns:
    """Return the columns from which the match stage finds the candidate duplicates of each segment."""
    columns = compute_minhash_columns(words, offsets)
    return adapt_minhash_columns(columns, words, offsets, text_hashes) if source.uses_repair else columns


def compute_prompts(
    signatures: HashArray, is_system: BoolArray, offsets: IntArray, source: SourceSpec
) -> pa.ListArray:
    """Return for each segment the `signatures` in its first user turn that is more than a greeting.

    Only a user's own logs have prompts: in a task corpus, distinct dialogs often open with the same sentence.
    """
    if source.reader != "logs":
        return make_list_array(pa.array(signatures[:0]), np.zeros_like(offsets))
    turn_ids = np.cumsum(find_run_starts(is_system))
    is_prompt = ~is_system & (signatures & LENGTH_MASK >= MIN_PROMPT_LETTERS)
    first_turn_ids = reduce_segments(np.minimum, np.where(is_prompt, turn_ids, len(turn_ids) + 1), offsets)
    is_prompt &= turn_ids == np.repeat(first_turn_ids, np.diff(offsets))
    return make_list_array(pa.array(signatures[is_prompt]), lengths_to_offsets(sum_segments(is_prompt, offsets)))


def _restore_natural_text(batch: UtteranceBatch, reasons: DropReasons, reader: Reader) -> pa.StringArray:
    """Return the texts to store, detokenized and without markers. One of markers alone is dropped as `empty`.

    Ids and signatures are computed from `batch`, without this step, and so equal those of format 1.
    """
    texts = batch.texts
    if reader.marker_pattern:
        spoken_texts = remove_markers(texts, reader.marker_pattern)
        is_empty = to_numpy(pc.binary_length(spoken_texts)) == 0
        reasons.assign("empty", is_empty)
        texts = pc.if_else(is_empty, texts, spoken_texts)
    if reader.detokenize == "punctuation":
        return attach_punctuation(texts)
    if reader.detokenize == "detect":
        return transform_rows(texts, detect_tokenized_dialogs(texts, batch.dialog_offsets), detokenize)
    return detokenize(texts) if reader.detokenize == "always" else texts


def _find_system_turns(turns: pa.StructArray, offsets: IntArray) -> BoolArray:
    """Posts in a reply tree have no speaker, so there the roles alternate from each offset, user first."""
    speakers = turns.field("speaker")
    return get_segment_positions(offsets) % 2 == 1 if speakers.null_count else match_value(speakers, SYSTEM)


def _has_both_speakers(is_system: BoolArray, is_kept: BoolArray, offsets: IntArray) -> BoolArray:
    return (sum_segments(is_kept & is_system, offsets) > 0) & (sum_segments(is_kept & ~is_system, offsets) > 0)


def _append_turn_offsets(ids: pa.StringArray, turn_offsets: IntArray) -> pa.StringArray:
    """Append `#<turn offset>` to each id whose offset is positive."""
    has_offset = turn_offsets > 0
    suffixes = pa.array(turn_offsets[has_offset]).cast(pa.string())
    return transform_rows(ids, has_offset, lambda selected_ids: concat_strings(selected_ids, "#", suffixes))


def _assign_splits(dialogs: pa.RecordBatch, dialog_ids: pa.StringArray, held_out_fraction: float) -> IntArray:
    """Use the source's own split. Without one, a hash sends `held_out_fraction` each to test and validation."""
    uniform = hashes_to_uniform(hash_strings(pc.coalesce(dialogs["group"], dialog_ids)))
    hashed_splits = np.select(
        [uniform < held_out_fraction, uniform < 2 * held_out_fraction], [TEST, VALIDATION], TRAIN
    )
    native_splits = to_numpy(pc.index_in(dialogs["split"], pa.array(SPLITS)).fill_null(-1))
    return np.where(native_splits < 0, hashed_splits, native_splits).astype(np.int8)
