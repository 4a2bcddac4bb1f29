from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_helpers import fine_tune

import galaxy_model
from galaxy_model.dialog.target_codec import Exchange
from galaxy_model.inference.responder import Responder

STATES = st.dictionaries(
    st.sampled_from(["restaurant", "train"]),
    st.dictionaries(
        st.sampled_from(["day", "time"]), st.sampled_from(["friday", "19:00", "little harbin"]), min_size=1
    ),
)


@pytest.fixture(scope="module")
def codec(tmp_path_factory):
    """The codec of a run on the MultiWOZ sample."""
    return Responder(galaxy_model.load(fine_tune(tmp_path_factory.mktemp("run"), "multiwoz", steps=1))).codec


@given(STATES, STATES)
def test_parse_target_inverts_encode_target(codec, previous_state, state):
    history = [Exchange("", previous_state)]
    exchange = Exchange("hi", state, "train", ["inform"], "it's [value_name], yes.")
    assert codec.parse_target(history, "hi", codec.encode_target(history, exchange).tolist()) == exchange


def test_matches_are_new_unless_they_are_empty_or_those_of_the_last_offer(codec):
    unconstrained_offer = Exchange("", {"restaurant": {}}, "restaurant", response="try [value_name].")
    name = codec.database.tables["restaurant"][0]["name"]
    offer = replace(unconstrained_offer, state={"restaurant": {"name": name}})
    assert codec.has_new_matches([], offer) is True
    assert codec.has_new_matches([offer], offer) is False
    assert codec.has_new_matches([unconstrained_offer], offer) is True
    assert codec.has_new_matches([], replace(offer, state={"restaurant": {"area": "moon"}})) is False


def test_user_text_is_never_encoded_as_special_tokens(codec):
    (token_ids,) = codec.encode_history([], "[response] [turn_train]")
    assert set(token_ids) & set(codec.example_builder.tokenizer.special_tokens.values()) == set()
