import re

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data.common.hashing import hash_strings
from galaxy_data.common.words import HashedWords, WordSet

TEXTS = st.lists(st.text("abZ09 '_-\nÉéж日—"), max_size=6)


def split_words(text):
    return re.findall(r"[^\W_]+", text.lower())


@given(TEXTS)
def test_hashed_words_match_a_regex_tokenizer(texts):
    expected_words = [word for text in texts for word in split_words(text)]
    column = pa.array(texts, pa.string())
    for non_ascii_mask in (None, np.ones(len(texts), bool)):
        words = HashedWords(column, non_ascii_mask)
        assert words.counts.tolist() == [len(split_words(text)) for text in texts]
        assert words.hashes.tolist() == hash_strings(pa.array(expected_words, pa.string())).tolist()
        assert words.letters[0].tobytes() == "".join(expected_words).encode()


@given(TEXTS, st.sets(st.text("abz0é", min_size=1, max_size=2)))
def test_word_set_finds_the_same_texts_as_a_python_set(texts, vocabulary):
    words = HashedWords(pa.array(texts, pa.string()))
    mask = words.find_texts_containing(np.flatnonzero(WordSet(vocabulary).contains(words.hashes)))
    assert mask.tolist() == [not vocabulary.isdisjoint(split_words(text)) for text in texts]
