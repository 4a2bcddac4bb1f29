"""The corpus BLEU used in the paper's tables, which differs from sacrebleu's."""

import math
from collections import Counter
from collections.abc import Sequence

_EPSILON = 1e-7
_MAX_NGRAM_ORDER = 4


def compute_legacy_bleu(responses: Sequence[str], references: Sequence[str]) -> float:
    """Return BLEU from 0 to 100. Each response has one reference, and both are space-separated tokens."""
    pairs = [
        (response.split(), reference.split()) for response, reference in zip(responses, references, strict=True)
    ]
    log_precision = 0.0
    for order in range(1, _MAX_NGRAM_ORDER + 1):
        match_count = sum(
            (_count_ngrams(response, order) & _count_ngrams(reference, order)).total()
            for response, reference in pairs
        )
        ngram_count = sum(max(len(response) - order + 1, 0) for response, _ in pairs)
        log_precision += math.log(match_count / (ngram_count + _EPSILON) + _EPSILON) / _MAX_NGRAM_ORDER
    response_length = sum(len(response) for response, _ in pairs)
    reference_length = sum(len(reference) for _, reference in pairs)
    log_brevity_penalty = min(0, 1 - reference_length / max(response_length, 1))
    return 100 * math.exp(log_precision + log_brevity_penalty)


def _count_ngrams(tokens: list[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(tokens[start:] for start in range(order)), strict=False))
