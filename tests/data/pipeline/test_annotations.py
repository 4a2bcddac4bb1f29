"""Slots and states through cleaning and merging, and their shares in the manifest."""

from helpers import describe_slots, get_states
from hypothesis import given
from hypothesis import strategies as st

NOISE = ["  ", "\t", "\x07", "&amp;", "e\u0301", "212-555-0123", "\u200b"]
"""Text that the cleaning removes or replaces."""
WORDS = ["the", "𝄞", "table", "for", "2", "café", "New York"]
UTTERANCES = st.lists(
    st.tuples(st.sampled_from(["user", "system"]), st.lists(st.sampled_from([*WORDS, *NOISE]), max_size=6)),
    max_size=5,
)


def make_turn(speaker, words, **fields):
    """Return a ConvLab turn with a span on each of `words`, whose slot is the word's index."""
    text, acts = "so, ", []
    for index, word in enumerate(words):
        span = {"start": len(text), "end": len(text) + len(word)}
        acts.append({"intent": "inform", "domain": "hotel", "slot": str(index), "value": word, **span})
        text += f"{word}; "
    return {"speaker": speaker, "utterance": text, "dialogue_acts": {"non-categorical": acts}, **fields}


def build_turns(build, turns, tmp_path):
    act_map = tmp_path / "map.toml"
    act_map.write_text('rules = [{ labels = ["inform"], acts = ["inform"] }]')
    record = {"dialogue_id": "a", "data_split": "train", "turns": turns}
    return build("mine", {"dialogues.json": [record], "ontology.json": {}}, act_map=act_map)


@given(UTTERANCES)
def test_spans_index_the_same_words_after_cleaning_and_merging(build, tmp_path, utterances):
    utterances = [("user", ["the"]), ("system", ["table"]), *utterances]
    row = build_turns(build, [make_turn(*utterance) for utterance in utterances], tmp_path).only
    words = [word for _, utterance_words in utterances for word in utterance_words]
    slots = [(turn["text"], *item) for turn in row["turns"] for item in enumerate(turn["slots"])]
    for word, (text, word_index, slot) in zip(words, slots, strict=True):
        if word in WORDS:
            assert text[slot["start"] : slot["end"]] == word
            assert text[: slot["start"]].count(";") == word_index
        else:
            assert (slot["start"], slot["end"]) == (None, None)


def test_merged_turn_keeps_its_last_state_and_all_slots(build, tmp_path):
    turns = [
        make_turn("user", ["2"], state={"hotel": {"people": "2"}}),
        make_turn("user", ["3"], state={"hotel": {"people": "3"}}),
        {"speaker": "user", "utterance": "please"},
        {"speaker": "system", "utterance": "Done."},
    ]
    row = build_turns(build, turns, tmp_path).only
    assert get_states(row) == [[("hotel", "people", "3")], None]
    assert describe_slots(row) == [[("inform", "hotel", "0", value, value) for value in "23"], None]


def test_manifest_and_card_give_the_annotation_shares(build, tmp_path):
    unlabeled = {"speaker": "system", "utterance": "Done."}
    turns = [make_turn("user", ["2"], state={}), unlabeled, make_turn("user", []), make_turn("system", [])]
    built = build_turns(build, turns, tmp_path)
    assert built.manifest.sources["mine"].model_dump()["annotation_shares"] == {
        "train": {
            "user": {"acts": 1, "slots": 1, "spans": 0.5, "state": 0.5},
            "system": {"acts": 0.5, "slots": 0.5, "spans": 0, "state": 0},
        }
    }
    assert "| `mine` | train | user | 100% | 100% | 50% | 50% |" in (built.directory / "README.md").read_text()
