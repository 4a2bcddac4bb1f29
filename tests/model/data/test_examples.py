import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from model_helpers import create_example_builder
from reference_model import separate_examples

from galaxy_model.data.datasets import permute_indices
from galaxy_model.modeling.features import POSITION, ROLE, TURN


def test_a_long_history_is_truncated_to_context_tokens():
    context = create_example_builder("unilm").build_context([np.arange(3, 40)] * 9)
    assert len(context) == 90
    assert context[[0, 1, -1]][:, [ROLE, TURN, POSITION]].tolist() == [[0, 0, 0], [0, 5, 1], [0, 1, 21]]


@given(
    st.lists(st.integers(0, 30), min_size=4, max_size=40),
    st.integers(0, 3),
    st.integers(8, 120),
    st.integers(1, 12),
)
def test_one_pass_gives_each_response_the_context_of_inference(lengths, first_index, max_tokens, max_turns):
    builder = create_example_builder("turn", context_tokens=max_tokens, context_turns=max_turns)
    utterances, indices = [np.arange(3, 3 + length) for length in lengths], range(first_index, len(lengths), 2)
    examples = separate_examples(builder.build_examples(utterances, first_index, [()] * len(indices)))
    for index, example in zip(indices, examples, strict=True):
        history = utterances[:index] if first_index else [np.empty(0, int), *utterances[:index]]
        np.testing.assert_array_equal(example.context, builder.build_context(history))
        assert len(example.context) <= max_tokens and (example.context[:, POSITION] == 0).sum() <= max_turns


@given(st.integers(1, 3000), st.integers(0, 2**40))
def test_each_epoch_is_a_new_permutation_of_the_examples(size, seed):
    indices = permute_indices(np.arange(2 * size), size, seed)
    assert sorted(indices[:size]) == sorted(indices[size:]) == list(range(size))
    assert size < 20 or indices[:size] != indices[size:]
