import pytest
from helpers import chat, chats, dialog, lines, write_files

LONG_DIALOG = dialog("long", 8)
OTHER_DIALOG = dialog("other")


LEAK_VARIANTS = {
    "different tokenization": [turn.replace("the ", "t he , ").title() for turn in LONG_DIALOG],
    "missing turn": LONG_DIALOG[:3] + LONG_DIALOG[4:],
    "prefix": LONG_DIALOG[:4],
    "suffix of a longer dialog": dialog("before", 6) + LONG_DIALOG,
}


@pytest.mark.parametrize("variant", LEAK_VARIANTS)
def test_held_out_dialog_is_dropped_from_train(build, variant):
    files = {
        "train.jsonl": chats([LEAK_VARIANTS[variant], OTHER_DIALOG]),
        "test.jsonl": lines([chat("held", LONG_DIALOG)]),
    }
    built = build("logs", files)
    assert {name: row["split"] for name, row in built.by_id.items()} == {"1": "train", "held": "test"}
    assert {reject["duplicate_of"] for reject in built.rejects} == {"logs:held"}


def test_shared_greetings_are_not_a_leak(build):
    def make_polite_dialog(seed):
        return ["Hello, I would like some help.", "Hello, how can I help you today?", *dialog(seed, 2), "Thanks."]

    files = {
        "a.jsonl": chats(map(make_polite_dialog, range(20))),
        "b.jsonl": chats(map(make_polite_dialog, range(20, 40)), "test"),
    }
    assert build("logs", files).manifest.splits == {"train": 20, "test": 20}


def test_shared_opening_question_is_not_a_leak(build):
    opening = ["Hi!", "What is the best thing that happened to you this year?"]
    dialogs_with_greeting = [["Hi!", *dialog(seed)] for seed in range(9)]
    files = {
        "a.jsonl": chats([[*opening, *LONG_DIALOG], *dialogs_with_greeting]),
        "b.jsonl": chats([opening], "test"),
    }
    assert build("logs", files).manifest.splits == {"train": 10, "test": 1}


@pytest.mark.parametrize("variant", LEAK_VARIANTS)
def test_available_benchmark_is_checked_by_default(build, tmp_path, variant):
    entries = [
        {"turn": ("driver", "assistant")[index % 2], "data": {"utterance": text}}
        for index, text in enumerate(LONG_DIALOG)
    ]
    raw = write_files(
        tmp_path / "raw", {"kvret/kvret_test_public.json": [{"dialogue": entries, "scenario": {"uuid": "k"}}]}
    )
    for _ in ("read", "cached"):
        built = build("logs", {"a.jsonl": chats([LEAK_VARIANTS[variant], OTHER_DIALOG])}, raw=raw)
        assert {(reject["id"], reject["reason"], reject["duplicate_of"]) for reject in built.rejects} == {
            ("logs:0", "benchmark_overlap", "kvret:k")
        }
        assert built.manifest.benchmarks["kvret"].found_in_train == {"logs": 1}
        assert list(built.manifest.benchmarks) == ["kvret"]


def test_exclude_drops_matches_of_a_custom_test_set(build, tmp_path):
    write_files(tmp_path, {"custom.jsonl": chats([LONG_DIALOG])})
    built = build("logs", {"a.jsonl": chats([LONG_DIALOG[1:], OTHER_DIALOG])}, exclude=[tmp_path / "custom.jsonl"])
    assert built.dialogs == [OTHER_DIALOG]
