import numpy as np
import pyarrow as pa
import pytest

from galaxy_data.cleaning.detokenization import (
    attach_punctuation,
    detect_tokenized_dialogs,
    detect_tokenized_texts,
    detokenize,
    remove_markers,
)

DETOKENIZED = {
    "i don ' t know , i ' m new .": "i don't know, i'm new.",
    "We ca n't find King 's Road !": "We can't find King's Road!",
    "They ’ Ve left at six o ' clock ?": "They've left at six o'clock?",
    'She said " stay here " and " wait . "': 'She said "stay here" and "wait."',
    "It is called ' Tom's Barn ' by the boys ' coach .": "It is called 'Tom's Barn' by the boys' coach.",
    "Pay $ 3 , 000 ( or 5 % ) by 4 p . m .": "Pay $3,000 (or 5%) by 4 p.m.",
    "A well - known U . S . A . firm , and / or ours .": "A well-known U.S.A. firm, and/or ours.",
    "No , I can ' t . I . . . forgot .": "No, I can't. I... forgot.",
    "options : .lab , 7:59 , 9:18": "options: .lab, 7:59, 9:18",
    "“ Go ” , i m gon na say": "“Go”, im gonna say",
}


@pytest.mark.parametrize(("tokenized", "expected"), DETOKENIZED.items())
def test_detokenize_restores_spacing_and_is_idempotent(tokenized, expected):
    assert detokenize(pa.array([tokenized, expected])).to_pylist() == [expected, expected]


def test_detached_punctuation_or_contraction_looks_tokenized():
    texts = pa.array(["hi , you", "do n't", "i ' m", "Hi, you.", "wait ... no", "a .5 share", ""])
    assert detect_tokenized_texts(texts).tolist() == [True, True, True, False, False, False, False]


def test_dialog_is_tokenized_when_most_of_its_texts_are():
    texts = pa.array(["hi .", "yes", "bye .", "Really ?", "Yes."])
    assert detect_tokenized_dialogs(texts, np.array([0, 3, 5])).tolist() == [True, True, True, False, False]


def test_attach_punctuation_changes_nothing_else():
    texts = pa.array(["Yes , a 2 - way one ( used ) fits ?", "wait ... a .5 share"])
    assert attach_punctuation(texts).to_pylist() == ["Yes, a 2 - way one ( used ) fits?", "wait ... a .5 share"]


def test_remove_markers_deletes_only_matches():
    texts = pa.array(["sil", "sil north sil east", "silver"])
    assert remove_markers(texts, r"\bsil\b").to_pylist() == ["", "north east", "silver"]
