"""Masking of a column of texts. Columnar prefilters select the few rows that the Python detectors read."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.code_spans import ColumnTransform
from galaxy_data.cleaning.links import LINK_CANDIDATE_PATTERN, replace_links
from galaxy_data.cleaning.normalization import ByteClass, ByteClassIndex
from galaxy_data.cleaning.pii.context import TextContext
from galaxy_data.cleaning.pii.detection import (
    ADDRESS_KEYWORDS,
    ADDRESS_PATTERN,
    BARE_ANSWER_PATTERN,
    CREDENTIAL_KEYWORDS,
    CREDENTIAL_PATTERN,
    CREDENTIAL_SUBSTRINGS,
    LONG_WORD_BYTES,
    NUMBER_PATTERN,
    SECRET_LABEL_PATTERN,
    Detectors,
    mask_pii,
)
from galaxy_data.cleaning.pii.numbers import MIN_NUMBER_DIGITS
from galaxy_data.cleaning.profanity import find_profanity, replace_profanity
from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    concat_ranges,
    extract_digits,
    find_sorted,
    flatten_list_array,
    get_segment_ids,
    lengths_to_offsets,
    make_list_array,
    match_regex,
    to_numpy,
    transform_rows,
)
from galaxy_data.common.hashing import combine_hashes
from galaxy_data.common.words import HashedWords, WordSet
from galaxy_data.config.cleaning import MASK_KINDS, MaskingConfig

_HISTORY_UTTERANCES = 4
_WWW = WordSet(["www"])
_ADDRESS_WORDS = WordSet(ADDRESS_KEYWORDS)
_CREDENTIAL_WORDS = WordSet(CREDENTIAL_KEYWORDS)


@dataclass
class MaskedTexts:
    texts: pa.StringArray
    words: HashedWords
    counts: IntArray
    """Shape (len(texts), len(MASK_KINDS)): the placeholders of each kind that were put into each text."""


class MaskCounter:
    """Counts placeholders by kind. A post that is in several dialogs is counted once."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._counted_utterances: set[int] = set()

    def add_utterances(self, utterance_indices: IntArray, mask_counts: IntArray) -> None:
        """Add the rows of `mask_counts` (see `MaskedTexts.counts`) whose entry of `utterance_indices` is new."""
        rows = np.flatnonzero(mask_counts.any(axis=1))
        row_by_utterance = dict(zip(utterance_indices[rows].tolist(), rows.tolist(), strict=True))
        new_rows = [row_by_utterance[index] for index in row_by_utterance.keys() - self._counted_utterances]
        self._counted_utterances.update(row_by_utterance)
        self.counts += Counter(dict(zip(MASK_KINDS, mask_counts[new_rows].sum(axis=0).tolist(), strict=True)))


def mask_texts(
    texts: pa.StringArray,
    byte_classes: ByteClassIndex,
    dialog_offsets: IntArray,
    participants: pa.ListArray | None,
    config: MaskingConfig,
    repair: bool,
) -> MaskedTexts:
    """Replace PII by placeholders and, if `repair` is set, links and offensive words too.

    `participants` has the names of each dialog's speakers.
    """
    words = HashedWords(texts, byte_classes.contains_any(ByteClass.NON_ASCII))
    counts = np.zeros((len(texts), len(MASK_KINDS)), np.int32)
    is_changed = np.zeros(len(texts), bool)

    def replace_and_count(kind: str, rows: BoolArray, transform: ColumnTransform) -> pa.StringArray:
        def apply_transform(selected: pa.StringArray) -> pa.StringArray:
            replaced = transform(selected)
            before, after = (to_numpy(pc.count_substring(column, f"<{kind}>")) for column in (selected, replaced))
            counts[rows, MASK_KINDS.index(kind)] = after - before
            return replaced

        is_changed[rows] = True
        return transform_rows(texts, rows, apply_transform)

    if repair and config.url:
        has_link = match_regex(
            texts,
            LINK_CANDIDATE_PATTERN,
            byte_classes.contains_any(ByteClass.SLASH) | words.contains_any(_WWW),
        )
        texts = replace_and_count("url", has_link, replace_links)

    dialog_indices = get_segment_ids(dialog_offsets)
    has_name = _find_name_mentions(words, dialog_indices, participants if config.name else None)
    detectors = _select_detectors(texts, byte_classes, words, dialog_offsets)
    is_candidate = has_name | (detectors > 0)

    def mask_candidates(candidates: pa.StringArray) -> pa.StringArray:
        rows, kinds, masked_texts = np.flatnonzero(is_candidate), config.enabled_kinds, []
        histories = _select_histories(texts, dialog_offsets, is_candidate).to_pylist()
        name_lists = [] if participants is None else participants.take(dialog_indices[rows]).to_pylist()
        for index, (row, text) in enumerate(zip(rows.tolist(), candidates.to_pylist(), strict=True)):
            names = name_lists[index] if has_name[row] else []
            masked_text, found_kinds = mask_pii(
                TextContext(text, histories[index]), kinds, names, int(detectors[row])
            )
            masked_texts.append(masked_text)
            for kind in found_kinds:
                counts[row, MASK_KINDS.index(kind)] += 1
                is_changed[row] = True
        return pa.array(masked_texts, pa.string())

    texts = transform_rows(texts, is_candidate, mask_candidates)
    if repair and config.profanity:
        texts = replace_and_count("profanity", find_profanity(texts, words), replace_profanity)
    words.replace_texts(is_changed, texts.filter(is_changed))
    return MaskedTexts(texts, words, counts)


def _select_detectors(
    texts: pa.StringArray, byte_classes: ByteClassIndex, words: HashedWords, dialog_offsets: IntArray
) -> IntArray:
    """Return the `Detectors` bits of each text.

    RE2 builds its automaton anew in each call, so small patterns on few rows are faster than one large one.
    """
    may_have_address = byte_classes.contains_any(
        ByteClass.AT | ByteClass.DIGIT | ByteClass.SLASH | ByteClass.MARKUP
    ) | words.contains_any(_ADDRESS_WORDS)
    may_have_credential = byte_classes.contains_any(ByteClass.AT | ByteClass.DIGIT | ByteClass.MARKUP)
    may_have_credential |= words.contains_any(_CREDENTIAL_WORDS) | _contains_substring(
        words, CREDENTIAL_SUBSTRINGS
    )
    may_have_credential |= words.find_texts_containing(np.flatnonzero(words.lengths >= LONG_WORD_BYTES))
    digit_counts = to_numpy(pc.binary_length(extract_digits(texts)))
    answers_secret = match_regex(texts, BARE_ANSWER_PATTERN, byte_classes.contains_any(ByteClass.DIGIT))
    histories = pc.binary_join(_select_histories(texts, dialog_offsets, answers_secret), "\n")
    answers_secret[answers_secret] = to_numpy(pc.match_substring_regex(histories, SECRET_LABEL_PATTERN))
    return (
        Detectors.NUMBER.value * match_regex(texts, NUMBER_PATTERN, digit_counts >= MIN_NUMBER_DIGITS)
        | Detectors.ADDRESS.value * match_regex(texts, ADDRESS_PATTERN, may_have_address)
        | Detectors.CREDENTIAL.value * match_regex(texts, CREDENTIAL_PATTERN, may_have_credential)
        | Detectors.BARE_SECRET.value * answers_secret
    )


def _contains_substring(words: HashedWords, substrings: tuple[bytes, ...]) -> BoolArray:
    """Return which texts have one of the lowercase `substrings`, even inside a word such as "adminPassword"."""
    letters, offsets = words.letters
    mask = np.zeros(len(words.counts), bool)
    for substring in substrings:
        starts = np.flatnonzero((letters[:-1] == substring[0]) & (letters[1:] == substring[1]))
        for index in range(2, len(substring)):
            starts = starts[letters.take(starts + index, mode="clip") == substring[index]]
        mask[np.searchsorted(offsets, starts, "right") - 1] = True
    return mask


def _select_histories(texts: pa.StringArray, dialog_offsets: IntArray, rows: BoolArray) -> pa.ListArray:
    """Return, for each of `rows`, the utterances of its dialog that directly precede it."""
    ends = np.flatnonzero(rows)
    dialog_starts = dialog_offsets[np.searchsorted(dialog_offsets, ends, "right") - 1]
    lengths = np.minimum(ends - dialog_starts, _HISTORY_UTTERANCES)
    return make_list_array(texts.take(concat_ranges(ends - lengths, lengths)), lengths_to_offsets(lengths))


def _find_name_mentions(
    words: HashedWords, dialog_indices: IntArray, participants: pa.ListArray | None
) -> BoolArray:
    """Return which texts have a word that is part of the name of a participant of their dialog."""
    if participants is None:
        return np.zeros(len(dialog_indices), bool)
    names, name_offsets = flatten_list_array(participants)
    # "marit92" is mentioned both as "marit92" and as "Marit".
    names = pc.binary_join_element_wise(names, pc.replace_substring_regex(names, r"\d", " "), " ").fill_null("")
    name_words = HashedWords(names)
    name_dialogs = get_segment_ids(name_offsets)[get_segment_ids(name_words.offsets)]
    name_keys = np.sort(combine_hashes(name_words.hashes, name_dialogs.view(np.uint64)))
    # A table of the names' low hash bits excludes most words before the binary search.
    is_name_slot = np.zeros(2**16, bool)
    is_name_slot[name_words.hashes.astype(np.uint16)] = True
    indices = np.flatnonzero(is_name_slot[words.hashes.astype(np.uint16)])
    mention_dialogs = dialog_indices[np.searchsorted(words.offsets, indices, "right") - 1]
    mention_keys = combine_hashes(words.hashes[indices], mention_dialogs.view(np.uint64))
    return words.find_texts_containing(indices[find_sorted(name_keys, mention_keys) >= 0])
