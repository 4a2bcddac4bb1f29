"""Seeded langdetect, with its loops over the languages in NumPy."""

from functools import cache, lru_cache

import numpy as np
import numpy.typing as npt
from langdetect import LangDetectException
from langdetect.detector import Detector
from langdetect.detector_factory import PROFILES_DIRECTORY, DetectorFactory

_TRIAL_COUNT = 4
Probabilities = npt.NDArray[np.float64]


class _VectorizedDetector(Detector):  # type: ignore[misc]  # langdetect has no annotations.
    def _init_probability(self) -> Probabilities:
        return np.array(super()._init_probability())

    def _update_lang_prob(self, probabilities: Probabilities, ngram: str, alpha: float) -> None:
        probabilities *= _get_likelihoods(ngram) + alpha / self.BASE_FREQ

    def _normalize_prob(self, probabilities: Probabilities) -> float:
        values = probabilities.tolist()  # On 55 values, Python's reductions are faster than NumPy's.
        total = sum(values)
        probabilities /= total
        return max(values) / total


@cache
def _load_factory() -> DetectorFactory:
    factory = DetectorFactory()
    factory.load_profile(PROFILES_DIRECTORY)
    factory.set_seed(0)
    return factory


@lru_cache(2**14)
def _get_likelihoods(ngram: str) -> Probabilities:
    return np.array(_load_factory().word_lang_prob_map[ngram])


def detect_languages(text: str) -> list[str]:
    """Return the probable languages of `text`: none, if langdetect has no profile for its script."""
    detector = _VectorizedDetector(_load_factory())
    detector.n_trial = _TRIAL_COUNT
    detector.append(text)
    try:
        return [prediction.lang for prediction in detector.get_probabilities()]
    except LangDetectException:
        return []
