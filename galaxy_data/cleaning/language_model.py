"""py3langid's model, evaluated on many texts at once. Its own methods step through each text's bytes in Python."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import numpy.typing as npt

from galaxy_data.common.arrays import IntArray, find_run_starts, get_segment_ids, lengths_to_offsets

# Occurs in no UTF-8 text, and so in no n-gram: it returns the automaton to its initial state.
_SEPARATOR = b"\xff"


class LanguageModel:
    """Naive Bayes over byte n-grams, which an Aho-Corasick automaton finds."""

    def __init__(self) -> None:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
        self.labels: list[str] = identifier.labels
        self._transitions = np.asarray(identifier.tk_nextmove)
        self._transition_offsets = np.asarray(identifier.tk_row).astype(np.int64) << 8
        self._feature_by_state = np.array(identifier.tk_output)
        self._weights, self._priors = identifier.nb_ptc.astype(np.float32), identifier.nb_pc
        # A language with two scripts has two classes.
        self._label_matrix = np.equal.outer(identifier.nb_classes, self.labels).astype(np.float32)

    def compute_probabilities(self, texts: Sequence[str]) -> npt.NDArray[np.float32]:
        """Return the probability of each of `labels`: [texts, labels]. They equal those of py3langid's `rank`."""
        encoded = [
            unicodedata.normalize("NFC", text.lower() if text.isupper() else text).encode() for text in texts
        ]
        byte_counts = np.array(list(map(len, encoded)), np.int64)
        features = self._find_features(_SEPARATOR.join([b"", *encoded]))
        text_indices = get_segment_ids(lengths_to_offsets(byte_counts + 1))
        keys = np.sort((text_indices << 32 | features)[features >= 0])
        starts = np.flatnonzero(find_run_starts(keys))
        features, log_counts = keys[starts] & 0xFFFFFFFF, np.log1p(np.diff(starts, append=len(keys)), dtype="f4")
        offsets = np.searchsorted(keys[starts] >> 32, np.arange(len(texts) + 1))
        scores = np.zeros((len(texts), len(self._priors)), np.float32)
        for row, (start, stop) in zip(scores, pairwise(offsets.tolist()), strict=True):
            np.dot(log_counts[start:stop], self._weights.take(features[start:stop], axis=0), out=row)
        scores[np.diff(offsets) > 0] += self._priors
        scores /= np.sqrt(np.maximum(byte_counts, 1))[:, None]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True) @ self._label_matrix

    def _find_features(self, data: bytes) -> IntArray:
        """Return the index of the n-gram that ends at each byte, or -1.

        A state depends only on the last few bytes, so all states are updated together until none changes.
        """
        byte_values = np.frombuffer(data, np.uint8)
        states = np.zeros(len(data) + 1, np.uint32)
        while True:
            next_states = self._transitions.take(self._transition_offsets.take(states[:-1]) + byte_values)
            if np.array_equal(next_states, states[1:]):
                return self._feature_by_state.take(next_states)
            states[1:] = next_states


@cache
def load_language_model() -> LanguageModel:
    """Decompressing the model is slow, so a process loads it only once a text fails the word list."""
    return LanguageModel()
