"""Detection of held-out dialogs in training data, using only their signatures."""

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    concat_ranges,
    find_run_starts,
    find_sorted,
    flatten_list_array,
    get_segment_ids,
    lengths_to_offsets,
    slice_by_size,
    starts_to_offsets,
    sum_segments,
    to_numpy,
)
from galaxy_data.common.hashing import combine_hashes, hash_sequences

LENGTH_MASK = np.uint64(0xFF)
"""The bits of an utterance signature that hold its length in letters."""
_MAX_DIALOG_FREQUENCY = 8
"""An utterance in more distinct dialogs than this is a common phrase, and no evidence of a leak."""
_MIN_SHARED_LETTERS = 30
MIN_PROMPT_LETTERS = 15
"""A shorter utterance is a greeting, not a prompt."""
_LOOKUPS_PER_BATCH = 2**20


class _SignatureSets:
    """Each distinct dialog as the set of its utterance signatures. An element is one signature of one set.

    Per set: `first_rows` (its first input row), `templated`, `sizes` and `offsets`.
    Per element: `values`, `set_ids`, `letter_counts` and `dialog_frequencies` (sets that have its value).
    `row_to_set` maps input rows to sets, and `membership_keys` holds the sorted hashes of (value, set id).
    """

    def __init__(self, signatures: pa.RecordBatch) -> None:
        flat_signatures, offsets = flatten_list_array(signatures["utterances"])
        templated: BoolArray = to_numpy(signatures["templated"])
        _, self.first_rows, self.row_to_set = np.unique(
            hash_sequences(to_numpy(flat_signatures), offsets) + templated, return_index=True, return_inverse=True
        )
        self.templated = templated[self.first_rows]
        lengths = np.diff(offsets)[self.first_rows]
        values = to_numpy(flat_signatures)[concat_ranges(offsets[self.first_rows], lengths)]
        set_ids = get_segment_ids(lengths_to_offsets(lengths))
        self.membership_keys, unique_indices = np.unique(
            combine_hashes(values, set_ids.view(np.uint64)), return_index=True
        )
        unique_indices = np.sort(unique_indices[values[unique_indices] & LENGTH_MASK > 0])
        self.values, self.set_ids = values[unique_indices], set_ids[unique_indices]
        self.letter_counts = (self.values & LENGTH_MASK).astype(np.int64)
        self.sizes = np.bincount(self.set_ids, minlength=len(self.first_rows))
        self.offsets = lengths_to_offsets(self.sizes)
        self.value_order = np.argsort(self.values)
        self.sorted_values = self.values[self.value_order]
        run_lengths = np.diff(starts_to_offsets(find_run_starts(self.sorted_values)))
        self.dialog_frequencies = np.empty(len(self.values), np.int64)
        self.dialog_frequencies[self.value_order] = np.repeat(run_lengths, run_lengths)

    def count_shared(
        self, element_mask: BoolArray, set_ids: IntArray, other: "_SignatureSets", other_ids: IntArray
    ) -> IntArray:
        """For each pair of `set_ids` and `other_ids`, count the elements in `element_mask` that `other` has."""
        values, all_sizes = self.values[element_mask], sum_segments(element_mask, self.offsets)
        starts, sizes = lengths_to_offsets(all_sizes)[set_ids], all_sizes[set_ids]
        counts = np.zeros(len(set_ids), np.int64)
        for pairs in slice_by_size(sizes, _LOOKUPS_PER_BATCH):
            keys = combine_hashes(
                values[concat_ranges(starts[pairs], sizes[pairs])],
                np.repeat(other_ids[pairs], sizes[pairs]).view(np.uint64),
            )
            is_shared = find_sorted(other.membership_keys, keys) >= 0
            counts[pairs] = sum_segments(is_shared, lengths_to_offsets(sizes[pairs]))
        return counts


class LeakIndex:
    """An index of held-out dialogs. Its inputs have `SIGNATURE_SCHEMA`.

    `min_overlap` is the fraction of utterances and letters that a partial match must share.
    """

    def __init__(self, signatures: pa.RecordBatch) -> None:
        self.ids = signatures["id"]
        self._sets = sets = _SignatureSets(signatures)
        self._is_common = sets.dialog_frequencies > _MAX_DIALOG_FREQUENCY
        self._common_counts = sum_segments(self._is_common, sets.offsets)
        self._rare_letter_counts = sum_segments(sets.letter_counts * ~self._is_common, sets.offsets)
        self._dialog_signatures = to_numpy(signatures["whole"])
        self._dialog_lookup = _FirstRowLookup(self._dialog_signatures)
        prompts, prompt_offsets = flatten_list_array(signatures["prompts"])
        prompt_set_ids = sets.row_to_set[get_segment_ids(prompt_offsets)]
        prompt_keys = np.sort(combine_hashes(to_numpy(prompts), prompt_set_ids.view(np.uint64)))
        self._is_prompt = find_sorted(prompt_keys, combine_hashes(sets.values, sets.set_ids.view(np.uint64))) >= 0

    def find_matches(self, training: pa.RecordBatch, min_overlap: float) -> IntArray:
        """Return for each row of `training` the row of a matching held-out dialog, or -1."""
        matched_rows = self._dialog_lookup.find_rows(to_numpy(training["whole"]))
        candidate_mask = self._find_candidates(training) & (matched_rows < 0)
        if candidate_mask.any():
            training_sets = _SignatureSets(training.filter(candidate_mask))
            training_ids, held_out_ids = self._find_matching_pairs(training_sets, min_overlap)
            matched_rows[candidate_mask] = _get_lowest_partners(
                training_sets, training_ids, self._sets.first_rows[held_out_ids]
            )
        return matched_rows

    def find_leaked_rows(self, training: pa.RecordBatch, min_overlap: float) -> IntArray:
        """Return for each held-out dialog the row of a matching dialog of `training`, or -1."""
        matched_rows = _FirstRowLookup(to_numpy(training["whole"])).find_rows(self._dialog_signatures)
        candidate_rows = np.flatnonzero(self._find_candidates(training))
        if len(candidate_rows):
            training_sets = _SignatureSets(training.take(candidate_rows))
            training_ids, held_out_ids = self._find_matching_pairs(training_sets, min_overlap)
            partner_rows = candidate_rows[training_sets.first_rows[training_ids]]
            partial_matches = _get_lowest_partners(self._sets, held_out_ids, partner_rows)
            matched_rows = np.where(matched_rows < 0, partial_matches, matched_rows)
        return matched_rows

    def _find_candidates(self, training: pa.RecordBatch) -> BoolArray:
        """Return a mask of the dialogs that share an utterance with the index. Most share none."""
        signatures, offsets = flatten_list_array(training["utterances"])
        values = to_numpy(signatures)
        # Sorting the queries improves the cache locality of the binary search.
        order, is_present = np.argsort(values), np.empty(len(values), bool)
        is_present[order] = find_sorted(self._sets.sorted_values, values[order]) >= 0
        return sum_segments(is_present, offsets) > 0

    def _find_matching_pairs(self, training: _SignatureSets, min_overlap: float) -> tuple[IntArray, IntArray]:
        """Return the training set ids and held-out set ids of all matching pairs."""
        held_out = self._sets
        # Join on the utterances that are rare in the index: at most `_MAX_DIALOG_FREQUENCY` rows for each element.
        range_starts = np.searchsorted(held_out.sorted_values, training.values)
        held_out_frequencies = np.searchsorted(held_out.sorted_values, training.values, "right") - range_starts
        is_common = held_out_frequencies > _MAX_DIALOG_FREQUENCY
        join_counts = held_out_frequencies * ~is_common
        training_elements = np.repeat(np.arange(len(training.values)), join_counts)
        held_out_elements = held_out.value_order[concat_ranges(range_starts, join_counts)]
        pair_keys, pair_indices, joined_counts = np.unique(
            training.set_ids[training_elements] * len(held_out.first_rows) + held_out.set_ids[held_out_elements],
            return_inverse=True,
            return_counts=True,
        )
        training_ids, held_out_ids = np.divmod(pair_keys, len(held_out.first_rows))

        def sum_by_pair(values: IntArray | BoolArray) -> IntArray:
            return np.bincount(pair_indices, values, len(pair_keys)).astype(np.int64)

        is_rare = ~is_common & (training.dialog_frequencies <= _MAX_DIALOG_FREQUENCY)
        rare_letter_counts = training.letter_counts * is_rare
        shared_rare_counts = sum_by_pair(is_rare[training_elements])
        shared_letter_counts = sum_by_pair(rare_letter_counts[training_elements])
        min_letter_counts = np.minimum(
            sum_segments(rare_letter_counts, training.offsets)[training_ids],
            self._rare_letter_counts[held_out_ids],
        )
        min_sizes, max_sizes = np.sort([training.sizes[training_ids], held_out.sizes[held_out_ids]], axis=0)
        may_match_partially = (
            ~(training.templated[training_ids] & held_out.templated[held_out_ids])
            & (shared_letter_counts >= min_overlap * min_letter_counts)
            & (shared_letter_counts >= _MIN_SHARED_LETTERS)
        )

        def match_pairs(shared_counts: IntArray) -> BoolArray:
            is_near_identical = (shared_counts == min_sizes) & (max_sizes - shared_counts <= 1)
            # A greeting and one opening line can be a whole short dialog and the prefix of many long ones.
            has_enough_evidence = (shared_rare_counts >= 2) | (shared_counts > min_overlap * max_sizes)
            is_partial = may_match_partially & has_enough_evidence & (shared_counts > min_overlap * min_sizes)
            return (shared_counts >= 2) & (is_near_identical | is_partial)

        # Shared common utterances need lookups. They are made only for the pairs that would match if all were
        # shared, and from the side that has fewer, so that a long dialog is not scanned once for each partner.
        training_counts = sum_segments(is_common, training.offsets)[training_ids]
        held_out_counts = self._common_counts[held_out_ids]
        may_match = match_pairs(joined_counts + np.minimum(training_counts, held_out_counts))
        pairs = may_match & (training_counts <= held_out_counts)
        joined_counts[pairs] += training.count_shared(
            is_common, training_ids[pairs], held_out, held_out_ids[pairs]
        )
        pairs = may_match & ~pairs
        joined_counts[pairs] += held_out.count_shared(
            self._is_common, held_out_ids[pairs], training, training_ids[pairs]
        )
        shares_prompt = sum_by_pair(self._match_prompts(training, training_elements, held_out_elements)) > 0
        is_match = match_pairs(joined_counts) | shares_prompt
        return training_ids[is_match], held_out_ids[is_match]

    def _match_prompts(
        self, training: _SignatureSets, training_elements: IntArray, held_out_elements: IntArray
    ) -> BoolArray:
        """Return a mask of the pairs of equal elements that are a held-out prompt, and alone prove a leak.

        A prompt that is frequent in `training` may be a canned opening, so it counts only if it is all that the
        held-out dialog asks. A short one counts only if it is all that both dialogs ask.
        """
        is_long = training.letter_counts[training_elements] >= _MIN_SHARED_LETTERS
        is_rare = training.dialog_frequencies[training_elements] <= _MAX_DIALOG_FREQUENCY
        training_is_exchange = training.sizes[training.set_ids[training_elements]] <= 2
        held_out_is_exchange = self._sets.sizes[self._sets.set_ids[held_out_elements]] <= 2
        return self._is_prompt[held_out_elements] & np.where(
            is_long, is_rare | held_out_is_exchange, is_rare & held_out_is_exchange & training_is_exchange
        )


class _FirstRowLookup:
    def __init__(self, values: HashArray) -> None:
        self._sorted_values, first_rows = np.unique(values, return_index=True)
        self._first_rows = np.append(first_rows, -1)

    def find_rows(self, queries: HashArray) -> IntArray:
        """Return for each of `queries` the first row with that value, or -1."""
        return self._first_rows[find_sorted(self._sorted_values, queries)]


def _get_lowest_partners(sets: _SignatureSets, set_ids: IntArray, partner_rows: IntArray) -> IntArray:
    """Return for each input row of `sets` the lowest of the `partner_rows` paired with its set, or -1."""
    no_partner = np.iinfo(np.int64).max
    lowest_rows = np.full(len(sets.first_rows), no_partner)
    np.minimum.at(lowest_rows, set_ids, partner_rows)
    return np.where(lowest_rows == no_partner, -1, lowest_rows)[sets.row_to_set]
