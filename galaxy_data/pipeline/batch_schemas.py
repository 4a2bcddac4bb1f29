"""The Arrow schemas of the batches that stages exchange. They exist only in the work directory.

A segment is a range of consecutive utterances of one dialog. Every utterance is in exactly one segment, and a
segment that passes all stages becomes a row of the corpus.
"""

import pyarrow as pa

from galaxy_data.corpus_format.manifest import SPLITS
from galaxy_data.corpus_format.schemas import SLOT_TYPE, STATE_VALUE_TYPE
from galaxy_data.dedup.minhash import BAND_COUNT, SKETCH_BYTES

TRAIN, VALIDATION, TEST = range(len(SPLITS))
"""The values of the `split` column."""

UTTERANCE_TYPE = pa.struct(
    {
        # True for the system's utterances, false for the user's.
        "is_system": pa.bool_(),
        # The normalized text, with PII masked.
        "text": pa.string(),
        # The utterance's identifier in its source.
        "source_turn": pa.string(),
        # The source's own labels, or null for an unlabeled utterance.
        "native_acts": pa.list_(pa.string()),
        # Bit `i` is set if the utterance has the unified act `ACTS[i]`. Null if it has no unified labels.
        "act_bitmask": pa.uint32(),
        # The slots, with spans that index `text`, or null if they are not annotated.
        "slots": pa.list_(SLOT_TYPE),
        # The dialog state after the utterance, or null.
        "state": pa.list_(STATE_VALUE_TYPE),
        # An index into `DROP_REASONS`, or `KEPT`.
        "drop_reason": pa.int8(),
        # Identifies the utterance within its clean task. A post in several reply chains has one index.
        "utterance_index": pa.int64(),
    }
)

SEGMENT_SCHEMA = pa.schema(
    {
        # `<source>:<dialog id>`, followed by `#<turn offset>` for a candidate that starts within its dialog.
        "id": pa.string(),
        # `TRAIN`, `VALIDATION` or `TEST`.
        "split": pa.int8(),
        # The dialog's domains.
        "domains": pa.list_(pa.string()),
        # The dialog's metadata, as JSON.
        "meta": pa.string(),
        # The utterances, including dropped ones.
        "utterances": pa.list_(UTTERANCE_TYPE),
        # True if both speakers have a kept utterance. Only such a segment can become a row.
        "is_candidate": pa.bool_(),
        # A hash of `id`, to find repeated ids.
        "id_hash": pa.uint64(),
        # A hash of the speakers and texts. Equal for exact duplicates.
        "text_hash": pa.uint64(),
        # See `compute_utterance_signatures`.
        "utterance_signatures": pa.list_(pa.uint64()),
        # See `compute_prompts`.
        "prompts": pa.list_(pa.uint64()),
        # See `compute_dialog_signatures`.
        "dialog_signature": pa.uint64(),
        # The `utterance_index` of the first utterance. Equal for replies to the same post.
        "first_utterance_index": pa.int64(),
        # True in the `repair` profile, where a near-duplicate must pass `are_equivalent`.
        "is_strict": pa.bool_(),
        # A hash of the lowercase word sequence, or `text_hash` if `is_strict`.
        "word_hash": pa.uint64(),
        # The MinHash band keys. Segments that share a key are candidate duplicates.
        "band_keys": pa.list_(pa.uint64(), BAND_COUNT),
        # One byte of each MinHash value, to discard dissimilar candidates without loading their text.
        "sketch": pa.list_(pa.uint8(), SKETCH_BYTES),
    }
)
"""The output of `segment_dialogs`."""

SEGMENT_CHUNK_SCHEMA = pa.schema(
    [
        *(field for field in SEGMENT_SCHEMA if field.name != "band_keys"),
        # The row of the preferred segment with the same `word_hash` in this chunk, or -1 if there is none.
        pa.field("duplicate_of_row", pa.int64()),
    ]
)
"""A chunk file of the clean stage. The band keys are stored in a separate, sorted key file."""

DEDUP_DECISION_SCHEMA = pa.schema(
    {
        # The segment's id, with `~<text hash>` appended if a preferred segment has the same id.
        "id": pa.string(),
        # The locator of a preferred duplicate, or -1. That segment may itself have a preferred duplicate.
        "duplicate_of_locator": pa.int64(),
        # The id of the held-out dialog that this training segment matches, or null. For a held-out segment, the
        # id of a matching training dialog of the corpus that is appended to.
        "held_out_id": pa.string(),
        # These three repeat the segment's columns, so that decisions can be resolved without the segments.
        "is_candidate": pa.bool_(),
        "split": pa.int8(),
        "text_hash": pa.uint64(),
    }
)
"""A file of the deduplicate stage, with one row for each row of a segment chunk."""
