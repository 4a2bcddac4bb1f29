"""The signatures with which `LeakIndex` finds held-out dialogs in training data.

A signature hashes only letters and digits, so it does not depend on letter case, spacing or punctuation.
"""

import numpy as np

from galaxy_data.common.arrays import HashArray, IntArray
from galaxy_data.common.hashing import hash_spans
from galaxy_data.common.words import HashedWords
from galaxy_data.corpus_format.leak_index import LENGTH_MASK


def compute_utterance_signatures(words: HashedWords) -> HashArray:
    """Return one signature for each text. Its low byte is the number of hashed bytes, capped at 255."""
    letters, offsets = words.letters
    lengths = np.diff(offsets)
    return hash_spans(letters, offsets[:-1], lengths) & ~LENGTH_MASK | np.minimum(lengths, 255).astype(np.uint64)


def compute_dialog_signatures(words: HashedWords, dialog_offsets: IntArray) -> HashArray:
    """Return one signature for each dialog. It does not depend on the turn boundaries."""
    letters, text_offsets = words.letters
    offsets = text_offsets[dialog_offsets]
    return hash_spans(letters, offsets[:-1], np.diff(offsets))
