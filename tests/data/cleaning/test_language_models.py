"""The vectorized language models give the results of their libraries. The sentences are made up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langdetect.detector_factory import PROFILES_DIRECTORY, DetectorFactory
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from galaxy_data.cleaning.language_detector import detect_languages
from galaxy_data.cleaning.language_model import load_language_model

SENTENCES = [
    "My parcel has not arrived yet.",
    "MEIN PAKET IST NICHT DA",
    "Le colis n'est pas arrive\u0301 chez moi.",
    "Пакет још није стигао.",
    "Paket još nije stigao.",
    "荷物がまだ届きません",
    "ok hotel taxi normal",
]


@pytest.fixture(scope="module")
def identifier():
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@given(st.lists(st.sampled_from(SENTENCES) | st.text(), min_size=1, max_size=6))
def test_probabilities_equal_those_of_py3langid(identifier, texts):
    model = load_language_model()
    expected = [[ranking[label] for label in model.labels] for ranking in map(dict, map(identifier.rank, texts))]
    np.testing.assert_allclose(model.compute_probabilities(texts), expected, atol=1e-4)


def test_languages_equal_those_of_langdetect():
    factory = DetectorFactory()
    factory.load_profile(PROFILES_DIRECTORY)
    factory.set_seed(0)
    for text in SENTENCES:
        detector = factory.create()
        detector.n_trial = 4
        detector.append(text)
        assert detect_languages(text) == [prediction.lang for prediction in detector.get_probabilities()]
    assert detect_languages("ᚠᚢᚦ") == []
