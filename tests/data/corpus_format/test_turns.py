"""Selection of response turns."""

import numpy as np
import pytest

from galaxy_data.corpus_format.turns import select_response_turns


@pytest.mark.parametrize(("peers", "expected_indices"), [(False, [1, 5]), (True, [1, 2, 4, 5])])
def test_responses_follow_a_turn_and_are_system_turns_unless_speakers_are_peers(peers, expected_indices):
    turn_positions = np.array([0, 1, 2, 0, 1, 2])
    is_system = np.array([False, True, False, True, False, True])
    assert np.flatnonzero(select_response_turns(turn_positions, is_system, peers)).tolist() == expected_indices
