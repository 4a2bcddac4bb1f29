"""The match stage: within one key range, pairs each segment with preferred segments that may duplicate it.

Segments that share a key form a bucket. The order of preference is test, validation, train, then by locator.
"""

from pathlib import Path

import numpy as np

from galaxy_data.common.arrays import (
    IntArray,
    find_run_starts,
    find_sorted,
    get_segment_ids,
    starts_to_offsets,
    to_numpy,
)
from galaxy_data.dedup.minhash import SKETCH_BYTES, lists_to_matrix
from galaxy_data.pipeline.stages.chunks import (
    ROW_BITS,
    ROW_MASK,
    KeyRange,
    find_key_range_rows,
    gather_rows,
    get_keys_path,
    make_locators,
)

PAIRS_FILE = "pairs.npy"
"""Shape (3, pair count), sorted by row 0: a segment's locator, a preferred segment's locator, their relation."""
SAME_WORDS, SIMILAR_SKETCH, SAME_ID = range(3)
# A segment is compared with the first of its bucket and with this many predecessors, so the cost is linear.
_NEIGHBOR_COUNT = 2
_MIN_EQUAL_SKETCH_BYTES = 0.45 * SKETCH_BYTES


def match_keys(output_directory: Path, chunk_paths: list[Path], group_ids: list[int], key_range: KeyRange) -> int:
    """Write `PAIRS_FILE` for the buckets in `key_range`, and return the pair count.

    `group_ids` identifies each chunk's `ChunkGroup`; utterance indices are comparable only within a group.
    """
    buckets, locators = _find_shared_keys(chunk_paths, key_range)
    segments = gather_rows(
        chunk_paths, locators, ["split", "word_hash", "id_hash", "first_utterance_index", "sketch"]
    )
    order = np.lexsort((locators, -to_numpy(segments["split"]), buckets))
    buckets, locators, segments = buckets[order], locators[order], segments.take(order)
    word_hashes, id_hashes = to_numpy(segments["word_hash"]), to_numpy(segments["id_hash"])
    sketches = lists_to_matrix(segments["sketch"])
    first_utterances = np.array(group_ids)[locators >> ROW_BITS] << 32 | to_numpy(
        segments["first_utterance_index"]
    )
    bucket_offsets = starts_to_offsets(find_run_starts(buckets))
    indices, bucket_starts = np.arange(len(locators)), bucket_offsets[get_segment_ids(bucket_offsets)]

    pair_arrays = []
    for partners in (bucket_starts, *(indices - distance for distance in range(1, _NEIGHBOR_COUNT + 1))):
        is_valid = (partners < indices) if partners is bucket_starts else (partners > bucket_starts)
        current, preferred = indices[is_valid], partners[is_valid]
        has_same_words = word_hashes[current] == word_hashes[preferred]
        is_similar = np.count_nonzero(sketches[current] == sketches[preferred], axis=1) >= _MIN_EQUAL_SKETCH_BYTES
        relation_masks = {
            SAME_WORDS: has_same_words & (word_hashes[current] >> ROW_BITS == buckets[current]),
            # Different replies to one post are different dialogs, however long the post is.
            SIMILAR_SKETCH: ~has_same_words
            & is_similar
            & (first_utterances[current] != first_utterances[preferred]),
            SAME_ID: (id_hashes[current] == id_hashes[preferred])
            & (id_hashes[current] >> ROW_BITS == buckets[current]),
        }
        for relation, mask in relation_masks.items():
            pair_arrays.append(
                np.stack([locators[current[mask]], locators[preferred[mask]], np.full(mask.sum(), relation)])
            )
    pairs = np.concatenate(pair_arrays, axis=1)
    np.save(output_directory / PAIRS_FILE, pairs.take(np.argsort(pairs[0]), axis=1))
    return pairs.shape[1]


def _find_shared_keys(chunk_paths: list[Path], key_range: KeyRange) -> tuple[IntArray, IntArray]:
    """Return the bucket and the locator of each key in `key_range` whose bucket has more than one key."""
    chunk_keys = []
    for path in chunk_paths:
        sorted_keys = np.load(get_keys_path(path), mmap_mode="r")
        chunk_keys.append(np.array(sorted_keys[find_key_range_rows(sorted_keys, key_range)]))
    buckets = np.concatenate(chunk_keys) >> ROW_BITS
    buckets.sort()
    shared_buckets = np.unique(buckets[1:][buckets[1:] == buckets[:-1]])
    shared_keys = [keys[find_sorted(shared_buckets, keys >> ROW_BITS) >= 0] for keys in chunk_keys]
    locators = [make_locators(index, keys & np.uint64(ROW_MASK)) for index, keys in enumerate(shared_keys)]
    return np.concatenate(shared_keys) >> ROW_BITS, np.concatenate(locators)
