from collections import Counter

import pytest
from helpers import Built, chats, comment, dialog, lines

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.corpus_format.acts import ACTS


def get_dialog_ids(corpus, **conditions):
    return [row["id"] for row in galaxy_data.inspect(corpus, **conditions)["dialogs"]]


def test_inspect_filters_by_source_and_act(samples):
    expected = [
        row["id"]
        for row in Built(samples["unida"]).rows
        if row["source"] == "sgd" and any(ACTS.index("request") in turn["acts"] for turn in row["turns"])
    ]
    assert get_dialog_ids(samples["unida"], source="SGD", act="request", limit=99) == expected != []
    assert get_dialog_ids(samples["unida"], source="sgd", act="request", limit=1) == expected[:1]


def test_statistics_count_the_turns_of_each_act(samples, cli):
    turns = [turn for row in Built(samples["unida"]).rows for turn in row["turns"]]
    expected = Counter(ACTS[act] for turn in turns for act in turn["acts"] or ())
    assert galaxy_data.inspect(samples["unida"])["acts"] == expected
    assert ["request", str(expected["request"])] in map(
        str.split, cli("inspect", samples["unida"]).stdout.splitlines()
    )


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"act": "ask"}, "no act 'ask'"),
        ({"split": "dev"}, "no split 'dev'; it has train, validation, test$"),
        ({"id": "absent"}, "no dialog or reject has the id 'absent'"),
        ({"source": "sgd", "limit": 0}, "--limit must be at least 1, got 0"),
    ],
)
def test_invalid_condition_is_rejected(samples, conditions, message):
    with pytest.raises(GalaxyError, match=message):
        galaxy_data.inspect(samples["unida"], **conditions)


def test_id_lookup_matches_exactly_and_prints_the_drop_reason(build, cli):
    built = build("mine", {"a.jsonl": chats([dialog(index % 11) for index in range(12)])})
    assert "Dropped, duplicate of mine:0" in cli("inspect", built.directory, "--id", "mine:11").stdout
    assert get_dialog_ids(built.directory, id="1") == ["mine:1"]


def test_id_lookup_finds_reddit_posts(build, cli):
    posts = [comment("a", None), comment("b", "a"), comment("c", "b", "[deleted]")]
    built = build("reddit", {"RC_1": lines(posts)})
    assert "Dropped, deleted" in cli("inspect", built.directory, "--id", "c").stdout
    assert get_dialog_ids(built.directory, id="a") == ["reddit:b"]
