"""Builds of the real releases, read from GALAXY_TEST_RAW or else unpacked from a sibling `shared` directory."""

import json
import random
from itertools import islice

import pytest
from helpers import Built, chat, chats, comment, dialog, lines, texts, write_files

import galaxy_data
from galaxy_data.corpus_format.acts import ACTS

TASK_PROFILE = {"logs": {"profile": "task"}}
# Source -> (dialogs read, utterances read). Reddit's dialogs are derived from reply trees, so it has no count.
EXPECTED_READ_COUNTS = {
    "multiwoz": (10_438, 143_048),
    "frames": (1369, 19_986),
    "msr_e2e": (10_087, 74_686),
    "sgd": (17_193, 312_250),
    "dstc2": (3235, 51_002),
    "simjoint": (1117, 9789),
    "star": (6652, 108_137),
    "dailydialog": (13_118, 102_980),
    "reddit": (None, 140_616),
    "chitchat": (7168, 258_145),
    "cmu_dog": (4221, 134_197),
    "metalwoz": (37_884, 432_036),
    "woz": (1200, 8824),
    "amazonqa": (28_893, 57_786),
    "airdialogue": (904, 11_642),
    "taskmaster1": (10, 271),
    "taskmaster2": (35, 684),
    "taskmaster3": (1, 18),
    "abcd": (10_042, 184_501),
    "ccpe": (1, 43),
    "coqa": (2, 64),
    "personachat": (1, 16),
}
OPTIONAL_SOURCES = {"frames", "msr_e2e", "metalwoz"}


@pytest.fixture(scope="module")
def corpora(real_corpora):
    return Built(real_corpora / "unida"), Built(real_corpora / "undial")


def test_read_counts(corpora):
    sources = corpora[0].manifest.sources | corpora[1].manifest.sources
    assert EXPECTED_READ_COUNTS.keys() - sources.keys() <= OPTIONAL_SOURCES
    for name, source in sources.items():
        dialog_count, utterance_count = EXPECTED_READ_COUNTS[name]
        assert source.utterances.read == utterance_count, name
        if dialog_count is not None:
            assert source.dialogs.read == dialog_count, name


@pytest.mark.parametrize(
    ("source", "directory", "utterance_count"),
    [
        ("sgd", "sgd-dstc8", 463_284),
        ("multiwoz", "releases/multiwoz-2.0", 143_048),
        ("multiwoz", "multiwoz-2.2", 80_948),
        ("multiwoz", "multiwoz-2.1-sample", 4048),
        ("personachat", "personachat-convai2", 15_602),
    ],
)
def test_other_editions(raw, tmp_path, source, directory, utterance_count):
    build_corpus = galaxy_data.build_undial if source == "personachat" else galaxy_data.build_unida
    manifest = build_corpus(tmp_path, sources={source: raw / directory}, quiet=True)
    assert manifest.sources[source].utterances.read == utterance_count


def test_other_reddit_layouts(raw, tmp_path):
    directory = write_files(tmp_path / "in", {"RC_made_up": lines([comment("a", None), comment("b", "a")])})
    for name in ("reddit-arcticshift", "reddit-convokit"):
        (directory / name).symlink_to(raw / name)
    counts = galaxy_data.build_undial(tmp_path / "out", sources={"reddit": directory}, quiet=True).sources[
        "reddit"
    ]
    assert counts.utterances.read == 2 + sum(
        len(file.read_bytes().splitlines()) for file in raw.glob("reddit-*/**/*.jsonl")
    )
    assert counts.dialogs.written > 1 and "malformed" not in counts.utterances.dropped


def test_no_training_dialog_is_held_out_in_the_other_corpus(corpora):
    unida, undial = corpora
    galaxy_data.verify(unida.directory, undial.directory, quiet=True)
    assert unida.manifest.benchmarks["woz"].found_in_train["multiwoz"] >= 200


def test_all_twenty_acts_occur(corpora):
    observed_acts = {ACTS[act] for row in corpora[0].rows for turn in row["turns"] for act in turn["acts"] or ()}
    # Only these two sources, which may not be redistributed, have a label for `not_sure`.
    not_sure_sources = corpora[0].manifest.sources.keys() & {"frames", "msr_e2e"}
    assert set(ACTS) - observed_acts == (set() if not_sure_sources else {"not_sure"})


def test_no_benchmarks_held_out_dialog_is_in_train(raw, corpora):
    def normalize_turns(turns):
        return {"".join(filter(str.isalnum, turn.lower())) for turn in turns}

    def read_json(pattern):
        text = next(raw.glob(pattern)).read_text(encoding="utf-8")
        return json.loads("".join(line for line in text.splitlines() if not line.startswith("#")))

    held_out_dialogs = [
        [text for turn in record["dial"] for text in (turn["usr"]["transcript"], turn["sys"]["sent"])]
        for record in read_json("camrest/**/CamRest676.json")[405:]
    ]
    for split in ("dev", "test"):
        held_out_dialogs += [
            [turn["data"]["utterance"] for turn in record["dialogue"]]
            for record in read_json(f"kvret/**/kvret_{split}_public.json")
        ]
    held_out_dialogs += [
        texts(row) for row in corpora[0].rows if row["source"] == "multiwoz" and row["split"] != "train"
    ]
    held_out_by_longest_turn = {
        max(turns, key=len): turns for turns in map(normalize_turns, held_out_dialogs) if len(turns) > 1
    }
    for row in (row for built in corpora for row in built.rows if row["split"] == "train"):
        train_turns = normalize_turns(texts(row))
        for shared_turn in train_turns & held_out_by_longest_turn.keys():
            held_out_turns = held_out_by_longest_turn[shared_turn]
            assert len(held_out_turns & train_turns) <= 0.6 * len(held_out_turns), row["id"]


def test_english_turns_are_kept(corpora, build):
    english = [texts(row) for row in corpora[0].rows]
    counts = build(
        "logs",
        {"a.jsonl": lines(chat(str(index), turns) for index, turns in enumerate(english))},
        settings=TASK_PROFILE,
    ).counts
    assert counts.dropped["language"] / counts.read <= 0.001
    print(f"English dropped: {counts.dropped['language']} of {counts.read}")


@pytest.mark.parametrize("text_fields", [("transcript",), ("system_transcript", "transcript")])
def test_non_english_turns_are_dropped_even_between_english_turns(raw, build, text_fields):
    """Only the user's turns were translated."""
    records = [
        record["dialogue"]
        for file in (raw / "not-english").glob("*.json")
        for record in json.loads(file.read_bytes())
    ]
    dialogs = [[turn[field] for turn in record for field in text_fields if turn[field]] for record in records]
    built = build("logs", {"a.jsonl": chats([dialog(0), *dialogs])}, settings=TASK_PROFILE)
    dropped_count = sum(
        reject["reason"] == "language" and (len(text_fields) == 1 or reject["speaker"] == "user")
        for reject in built.rejects
    )
    print(f"non-English dropped: {dropped_count} of {sum(map(len, records))}")
    assert dropped_count >= 0.995 * sum(map(len, records))


def test_near_duplicates_are_dropped_and_distinct_dialogs_are_kept(corpora, tmp_path):
    assert corpora[0].manifest.sources["sgd"].dialogs.written >= 0.99 * EXPECTED_READ_COUNTS["sgd"][0]
    rng = random.Random(0)
    long_dialogs = (
        turns for turns in map(texts, rng.sample(corpora[0].rows, 9000)) if len(" ".join(turns).split()) >= 80
    )
    records = []
    for index, turns in enumerate(islice(long_dialogs, 2000)):
        duplicate = [rng.choice([str.lower, str.upper])(turn) for turn in turns]
        for turn_index in rng.choices(range(len(duplicate)), k=4):
            words = duplicate[turn_index].split()
            words.insert(rng.randrange(len(words) + 1), rng.choice(["well", "please", "really", "then"]))
            duplicate[turn_index] = " ".join(words)
        records += [chat(f"{index}", turns, split="train"), chat(f"duplicate{index}", duplicate, split="train")]
    source = {"logs": write_files(tmp_path / "in", {"a.jsonl": lines(records)})}
    galaxy_data.build_undial(
        tmp_path / "out",
        sources=source,
        settings={"profiles": {"repair": {"filters": []}}},
        quiet=True,
    )
    remaining_count = sum(name.startswith("duplicate") for name in Built(tmp_path / "out").by_id)
    assert remaining_count <= 0.02 * 2000
    print(f"injected duplicates remaining: {remaining_count} of 2000")
