"""The act tagger's input: hashed word unigrams and bigrams of each turn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    concat_strings,
    flatten_list_array,
    get_segment_positions,
    match_value,
    to_numpy,
)
from galaxy_data.common.hashing import combine_hashes
from galaxy_data.common.words import HashedWords

# Stored taggers depend on these values. `HashedWords` ignores punctuation, so what matters becomes a word.
_PUNCTUATION_WORDS = {"?": " xquestion ", "!": " xstop ", ". ": " xstop ", "\n": " xstop "}
_START_WORD, _END_WORD = "xstart ", " xend"
_NUMBER_HASH = 1
_MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class TurnFeatures:
    hashes: HashArray
    """[features]: for each word, its hash and then the hash of the bigram that it starts."""
    offsets: IntArray
    """[turns + 1], into `hashes`."""
    is_system: BoolArray
    is_first_turn: BoolArray

    @classmethod
    def from_dialogs(cls, dialogs: pa.ListArray) -> Self:
        """`dialogs` are lists of turns, which have at least the fields `speaker` and `text`."""
        turns, dialog_offsets = flatten_list_array(dialogs)
        texts = turns.field("text")
        if (to_numpy(pc.binary_length(texts)) > _MAX_CHARACTERS).any():
            texts = pc.utf8_slice_codeunits(texts, 0, _MAX_CHARACTERS)
        for punctuation, word in _PUNCTUATION_WORDS.items():
            texts = pc.replace_substring(texts, punctuation, word)
        words = HashedWords(concat_strings(_START_WORD, texts, _END_WORD))
        is_number = words.starts_with_digit(np.arange(len(words.hashes)))
        unigrams = np.where(is_number, np.uint64(_NUMBER_HASH), words.hashes)
        # A turn's last bigram is always (end word, start word), so no feature spans two turns.
        bigrams = combine_hashes(unigrams, np.roll(unigrams, -1))
        return cls(
            np.stack([unigrams, bigrams], axis=1).ravel(),
            2 * words.offsets,
            match_value(turns.field("speaker"), "system"),
            get_segment_positions(dialog_offsets) == 0,
        )

    def encode(self, vocabulary: HashArray) -> tuple[IntArray, IntArray]:
        """Return the index in `vocabulary` of each known feature, and each turn's offsets in them."""
        indices = to_numpy(pc.index_in(pa.array(self.hashes), pa.array(vocabulary)).fill_null(-1))
        is_known = indices >= 0
        return indices[is_known], np.searchsorted(np.flatnonzero(is_known), self.offsets)
