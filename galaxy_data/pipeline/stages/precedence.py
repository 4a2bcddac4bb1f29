"""The step after the match stage in a build with stored corpora: applies their `Precedence` to the pairs."""

from pathlib import Path

import numpy as np

from galaxy_data.pipeline.stages.chunks import ROW_BITS
from galaxy_data.pipeline.stages.match import PAIRS_FILE, SAME_ID
from galaxy_data.pipeline.stored_sources import Precedence


def apply_precedence(
    output_directory: Path, pair_path: Path, precedences: list[int], corpus_indices: list[int]
) -> int:
    """Write the pairs at `pair_path` as a new `PAIRS_FILE`, and return their count.

    Both lists are by chunk index, and a corpus index of -1 marks new input. Pairs within one stored corpus are
    removed, and a pair is reversed if its first segment has precedence over the second.
    """
    pairs = np.load(pair_path)
    first_corpus, second_corpus = np.array(corpus_indices)[pairs[:2] >> ROW_BITS]
    pairs = pairs[:, (first_corpus < 0) | (first_corpus != second_corpus)]
    first, second = np.array(precedences)[pairs[:2] >> ROW_BITS]
    is_reversed = (first > second) & ((pairs[2] == SAME_ID) | (first == Precedence.BASE))
    pairs[:2] = np.where(is_reversed, pairs[1::-1], pairs[:2])
    np.save(output_directory / PAIRS_FILE, pairs.take(np.argsort(pairs[0]), axis=1))
    return pairs.shape[1]
