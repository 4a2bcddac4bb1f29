import numpy as np
import pytest
import reference_model
import torch
from model_helpers import TOKENIZER, create_cpu_context

from galaxy_model.inference.generation import BeamSearchConfig, Decoder

MAX_TOKENS = 8


def create_decoder(transformer, example_builder, beam_count):
    # With these biases the random weights end some responses early, but not all.
    is_unilm = transformer.mask == "unilm"
    transformer.lm_bias.data[TOKENIZER.end_id] += 3 if is_unilm or transformer.pointer else 1.5
    return Decoder(
        transformer.eval(), example_builder, BeamSearchConfig(MAX_TOKENS, beam_count), create_cpu_context()
    )


@pytest.mark.parametrize("beam_count", [1, 3])
def test_cached_decoding_matches_the_reference(transformer, example_builder, batch, beam_count):
    contexts = [example.context for example in reference_model.separate_examples(batch)[::3]]
    decoder = create_decoder(transformer, example_builder, beam_count)
    decoder.max_row_count = 4  # The second batch overwrites the rows of the first.
    responses = decoder.generate(contexts)
    assert responses == [
        reference_model.run_beam_search(transformer, example_builder, context, beam_count, MAX_TOKENS)
        for context in contexts
    ]
    assert len(set(map(len, responses))) > 1  # Precondition: rows finish at different steps.


@pytest.mark.parametrize("beam_count", [1, 2])
def test_a_cache_that_is_kept_between_turns_gives_the_same_responses(transformer, example_builder, beam_count):
    decoder, utterances = create_decoder(transformer, example_builder, beam_count), []
    for turn in range(6):
        utterances += TOKENIZER.encode(["made up words, " * (1 + turn % 3)])
        # The second context is a prefix of the first that ends within a turn.
        for history in (utterances, [*utterances[:-1], utterances[-1][:2]], utterances):
            context = example_builder.build_context(history)
            (response,) = decoder.generate([context])
            assert response == reference_model.run_beam_search(
                transformer, example_builder, context, beam_count, MAX_TOKENS
            )
        # Odd turns record another response than was generated.
        utterances.append(np.array(response[turn % 2 :], int))


def test_a_response_in_two_parts_equals_one_that_is_generated_whole(transformer, example_builder, batch):
    contexts = [example.context for example in reference_model.separate_examples(batch)]
    decoder = create_decoder(transformer, example_builder, 1)
    responses = decoder.generate(contexts)
    stop_ids = {response[1] for response in responses if len(response) > 2}
    prefixes = decoder.generate(contexts, stop_ids=stop_ids)
    assert prefixes != responses and all(stop_ids.isdisjoint(prefix[:-1]) for prefix in prefixes)
    assert decoder.generate(contexts, prefixes=prefixes) == responses


def test_a_constraint_forces_and_suppresses_tokens(transformer, example_builder):
    decoder, context = create_decoder(transformer, example_builder, 1), example_builder.build_context([])
    forced = decoder.generate([context], lambda index, token_ids: [7, 8, TOKENIZER.end_id][len(token_ids)])
    assert forced == [[7, 8]]
    (boosted,) = decoder.generate([context], lambda index, token_ids: {5: 100.0, TOKENIZER.end_id: -torch.inf})
    assert boosted == [5] * MAX_TOKENS
