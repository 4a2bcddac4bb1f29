"""Vectorized tokenization of texts into hashed lowercase words, and set membership of those words."""

from collections.abc import Iterable

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    concat_strings,
    get_string_bytes,
    lengths_to_offsets,
    replace_segments,
    sum_segments,
    to_numpy,
    transform_rows,
)
from galaxy_data.common.hashing import hash_spans, hash_strings

_SPACE = ord(" ")
# Lowercases ASCII letters, maps ASCII bytes that are not alphanumeric to a space, and keeps non-ASCII bytes.
_FOLD_TABLE = bytes(
    byte if byte >= 128 else ord(chr(byte).lower()) if chr(byte).isalnum() else _SPACE for byte in range(256)
)
_IS_SEPARATOR: dict[str, bool] = {}
"""A cache of the classification of non-ASCII characters."""


class HashedWords:
    """The words of all `texts`, in flat arrays. A word is a run of letters and digits, so "don't" is two words.

    `non_ascii_mask` must be true for every text with a non-ASCII character. It is computed when omitted.

    Attributes:
        hashes: For each word, the hash of its lowercase form.
        lengths: For each word, its length in bytes.
        offsets: The words of text `i` have the indices `offsets[i]:offsets[i + 1]`.
        counts: For each text, its word count.
        letters: The bytes of all words without separators, and each text's offsets in them. This form does not
            depend on how a text was tokenized.
    """

    def __init__(self, texts: pa.StringArray, non_ascii_mask: BoolArray | None = None) -> None:
        if non_ascii_mask is None:
            non_ascii_mask = ~to_numpy(pc.string_is_ascii(texts))
        # The leading space separates each text from the previous one.
        data, text_offsets = get_string_bytes(
            concat_strings(" ", transform_rows(texts, non_ascii_mask, _fold_unicode))
        )
        folded_bytes = data.tobytes().translate(_FOLD_TABLE) + b" "
        folded = np.frombuffer(folded_bytes, np.uint8)
        is_word_byte = folded != _SPACE
        boundaries = np.flatnonzero(is_word_byte[1:] != is_word_byte[:-1])
        starts = boundaries[::2] + 1
        self.lengths: IntArray = boundaries[1::2] - boundaries[::2]
        self.hashes: HashArray = hash_spans(folded, starts, self.lengths)
        self.offsets: IntArray = np.searchsorted(starts, text_offsets)
        self.counts: IntArray = np.diff(self.offsets)
        self.letters: tuple[npt.NDArray[np.uint8], IntArray] = (
            np.frombuffer(folded_bytes.translate(None, b" "), np.uint8),
            lengths_to_offsets(sum_segments(self.lengths, self.offsets)),
        )

    def replace_texts(self, row_mask: BoolArray, texts: pa.StringArray) -> None:
        """Replace the words of the rows in `row_mask` by those of `texts`, without tokenizing the other rows."""
        if not len(texts):
            return
        new_words = HashedWords(texts)
        letter_counts = np.diff(self.letters[1])
        letter_counts[row_mask] = np.diff(new_words.letters[1])
        self.letters = (
            replace_segments(*self.letters, row_mask, *new_words.letters),
            lengths_to_offsets(letter_counts),
        )
        self.lengths = replace_segments(self.lengths, self.offsets, row_mask, new_words.lengths, new_words.offsets)
        self.hashes = replace_segments(self.hashes, self.offsets, row_mask, new_words.hashes, new_words.offsets)
        self.counts[row_mask] = new_words.counts
        self.offsets = lengths_to_offsets(self.counts)

    def contains_any(self, word_set: "WordSet") -> BoolArray:
        """Return a mask of the texts that contain a word of `word_set`."""
        return self.find_texts_containing(np.flatnonzero(word_set.contains(self.hashes)))

    def find_texts_containing(self, word_indices: IntArray) -> BoolArray:
        """Return a mask of the texts that contain a word with one of `word_indices`."""
        mask = np.zeros(len(self.counts), bool)
        mask[np.searchsorted(self.offsets, word_indices, side="right") - 1] = True
        return mask

    def starts_with_digit(self, word_indices: IntArray) -> BoolArray:
        return self.letters[0][lengths_to_offsets(self.lengths)[word_indices]] <= ord("9")


def _fold_unicode(texts: pa.StringArray) -> pa.StringArray:
    """Lowercase `texts`, and replace non-ASCII characters other than letters, numbers and marks by a space."""
    texts = pc.utf8_lower(texts)
    data, _ = get_string_bytes(texts)
    # RE2 takes 3 ms to compile Unicode classes, so the replacement lists only the characters that occur.
    characters = set(data[data >= 128].tobytes().decode())
    if new_characters := list(characters - _IS_SEPARATOR.keys()):
        is_separator = pc.match_substring_regex(pa.array(new_characters), r"[^\pL\pN\pM]")
        _IS_SEPARATOR.update(zip(new_characters, is_separator.to_pylist(), strict=True))
    separators = "".join(filter(_IS_SEPARATOR.get, characters))
    return pc.replace_substring_regex(texts, f"[{separators}]", " ") if separators else texts


class WordSet:
    """A set of lowercase `words`, stored as a collision-free hash table and queried with `HashedWords.hashes`."""

    def __init__(self, words: Iterable[str]) -> None:
        hashes = np.unique(hash_strings(pa.array(list(words), pa.string())))
        table_size = next(2**bits for bits in range(8, 64) if len(np.unique(hashes % 2**bits)) == len(hashes))
        self._slot_mask = table_size - 1
        self._table = np.zeros(table_size, np.uint64)
        self._table[hashes % table_size] = hashes

    def contains(self, hashes: HashArray) -> BoolArray:
        return self._table.take(hashes.view(np.int64) & self._slot_mask) == hashes
