import numpy as np
import pytest

from galaxy_model.data.labeled_turns import LabeledTurns
from galaxy_model.training.tagging import sample_batches


def test_only_acts_that_most_batches_would_lack_are_oversampled():
    labels = np.zeros((1000, 3), bool)
    labels[0, 0], labels[100:300, 1], labels[300:, 2] = True, True, True
    turns = LabeledTurns(None, labels, np.ones_like(labels), np.full(1000, "shop"))
    batches = sample_batches(turns, np.zeros(1000, int), (20_000, 10), np.random.default_rng(0))
    assert labels[batches].mean((0, 1)) == pytest.approx([0.01, 0.2, 0.7], rel=0.06)
