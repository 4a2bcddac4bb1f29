"""The act tagger, from training to a tagged corpus, on made-up support logs whose acts are known."""

import json
import random
import shutil

import pytest
from helpers import Built, lines, shard_bytes, write_files

import galaxy_data
import galaxy_model
from galaxy_data import GalaxyError
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.executors import local

PRODUCTS = "lamp kettle chair blanket bicycle mirror helmet candle basket pillow teapot ladder".split()
COLORS = "red green blue white black yellow purple orange".split()
EXPECTED_ACTS = [["request"], ["inform"], ["request"], ["inform"], ["thank_you"], ["bye"]]


def make_turns(rng, opening="Where is"):
    product, color = rng.choice(PRODUCTS), rng.choice(COLORS)
    return [
        f"{opening} my {color} {product}?",
        f"The {product} left our {rng.choice(COLORS)} depot on day {rng.randrange(99)}.",
        f"When will the {rng.choice(PRODUCTS)} arrive?",
        f"It arrives with a {rng.choice(PRODUCTS)} in {rng.randrange(99)} days.",
        f"Thank you for the {rng.choice(COLORS)} {product}.",
        f"Goodbye, enjoy the {color} {rng.choice(PRODUCTS)}.",
    ]


def build_labeled(directory, seed, labels, opening="Where is"):
    """`labels` has the label of each turn; the act map covers exactly those."""
    rng, records = random.Random(seed), []
    for index in range(60):
        messages = [
            {"role": ("user", "assistant")[position % 2], "content": text, "acts": acts}
            for position, (text, acts) in enumerate(zip(make_turns(rng, opening), labels, strict=True))
        ]
        split = ("train", "train", "train", "validation", "test")[index % 5]
        records.append({"id": f"{seed}-{index}", "split": split, "messages": messages})
    acts = sorted({act for turn_acts in labels for act in turn_acts})
    act_map = "".join(f'[[rules]]\nlabels = ["{act}"]\nacts = ["{act}"]\n' for act in acts)
    files = write_files(directory / "in", {"logs.jsonl": lines(records), "map.toml": act_map})
    sources = {f"shop{seed}": files / "logs.jsonl"}
    galaxy_data.build_unida(
        directory / "corpus", sources=sources, act_map=files / "map.toml", report=False, quiet=True
    )
    return directory / "corpus"


@pytest.fixture(scope="module")
def labeled(tmp_path_factory):
    return build_labeled(tmp_path_factory.mktemp("labeled"), 0, EXPECTED_ACTS)


def train_tagger(directory, unida, **options):
    return galaxy_data.train(directory, task="acts", unida=unida, steps=120, batch_size=32, quiet=True, **options)


@pytest.fixture(scope="module")
def tagger_run(labeled, tmp_path_factory):
    return train_tagger(tmp_path_factory.mktemp("runs") / "acts", labeled).directory


def test_tags_come_from_the_turn_itself(tagger_run):
    tagger, turns = galaxy_model.load(tagger_run), make_turns(random.Random(9))
    assert tagger.tag_acts([turns, [], turns[:1]]) == [EXPECTED_ACTS, [], [["request"]]]
    assert tagger.tag_acts([[*turns[:3], turns[5]]])[0][3] == ["bye"]
    with_speakers = [{"speaker": "system", "text": turns[1]}, {"speaker": "user", "text": turns[4]}]
    assert tagger.tag_acts([with_speakers]) == tagger.tag_acts([[turns[1], turns[4]]], first_speaker="system")


@pytest.mark.parametrize("dialogs", [["Hello"], [[1]], [[{"speaker": "agent", "text": "Hello"}]]])
def test_malformed_dialogs_are_refused(tagger_run, dialogs):
    with pytest.raises(GalaxyError, match="must be a"):
        galaxy_model.load(tagger_run).tag_acts(dialogs)


def test_evaluate_scores_every_labeled_turn(tagger_run, labeled, cli):
    metrics = json.loads(cli("evaluate", tagger_run, "--json").stdout)
    assert metrics == {
        "split": "test",
        "examples": 6 * Built(labeled).manifest.splits["test"],
        "micro_f1": 1,
        "macro_f1": 1,
        "f1_by_act": {"request": 1, "inform": 1, "bye": 1, "thank_you": 1},
        "f1_by_source": {"shop0": {"micro_f1": 1, "macro_f1": 1}},
    }


def test_a_source_teaches_nothing_about_acts_outside_its_coverage(labeled, tmp_path):
    corpora = [labeled, build_labeled(tmp_path / "second", 1, EXPECTED_ACTS)]
    coarse_labels = [acts if acts == ["request"] else ["inform"] for acts in EXPECTED_ACTS]
    corpora += [build_labeled(tmp_path / f"coarse{seed}", seed, coarse_labels) for seed in (2, 3, 4)]
    tagger = galaxy_model.load(train_tagger(tmp_path / "run", corpora).directory)
    (tags,) = tagger.tag_acts([make_turns(random.Random(9))])
    assert ["thank_you" in acts for acts in tags] == [False, False, False, False, True, False]


def test_an_act_of_a_single_source_does_not_fire_on_the_others(labeled, tmp_path):
    direct_labels = [["request", "direct"], *EXPECTED_ACTS[1:]]
    corpora = [labeled, build_labeled(tmp_path / "second", 1, EXPECTED_ACTS)]
    corpora.append(build_labeled(tmp_path / "direct", 2, direct_labels, opening="Fetch"))
    dialogs = [["Fetch my red lamp?"], ["Where is my red lamp?"]]
    tagger = galaxy_model.load(train_tagger(tmp_path / "run", corpora).directory)
    assert tagger.tag_acts(dialogs) == [[["request", "direct"]], [["request"]]]


def test_held_out_dialogs_of_another_corpus_are_excluded(labeled, tmp_path):
    records = [json.loads(line) for line in (labeled.parent / "in/logs.jsonl").read_text().splitlines()]
    test_ids = {row["id"].partition(":")[2] for row in Built(labeled).rows if row["split"] == "test"}
    leaked = [record | {"split": "train"} for record in records if record["id"] in test_ids]
    source = write_files(tmp_path / "in", {"logs.jsonl": lines(leaked)})
    galaxy_data.build_unida(
        tmp_path / "leaked", sources={"x": source}, act_map=labeled.parent / "in/map.toml", quiet=True
    )
    train_tagger(tmp_path / "run", [labeled, tmp_path / "leaked"])
    record = json.loads((tmp_path / "run/config.json").read_text())["corpora"]["unida-2"]
    assert (record["examples"], record["dialogs_left_out"]) == (0, len(test_ids))


def test_the_same_seed_gives_the_same_weights(tagger_run, labeled, tmp_path):
    train_tagger(tmp_path, labeled)
    assert (tmp_path / "model.safetensors").read_bytes() == (tagger_run / "model.safetensors").read_bytes()


def test_tag_adds_columns_and_keeps_the_rest(tagger_run, labeled, tmp_path, cli):
    from datasets import load_dataset

    output = cli("tag", tagger_run, "--corpus", labeled, "--out", tmp_path / "tagged").stdout
    assert f"{6 * len(Built(labeled).rows)} turns, with model-labelled acts" in output
    assert (
        galaxy_data.verify(tmp_path / "tagged", quiet=True).tagged_by
        == galaxy_model.load(tagger_run).run.weights_digest
    )
    assert "`tagged_act_probabilities` are model-labelled" in (tmp_path / "tagged/README.md").read_text()
    tagged, original = (
        load_dataset(str(path), split="test", cache_dir=tmp_path / "cache")
        for path in (tmp_path / "tagged", labeled)
    )
    assert tagged.features["tagged_acts"].feature.feature.names == list(ACTS)
    assert tagged.remove_columns(["tagged_acts", "tagged_act_probabilities"]).to_list() == original.to_list()
    for row in tagged:
        assert [[ACTS[act] for act in acts] for acts in row["tagged_acts"]] == EXPECTED_ACTS
        assert row["tagged_act_probabilities"] == [[pytest.approx(1, abs=0.1)]] * 6


def test_tag_resumes_and_gives_the_same_bytes_with_workers(tagger_run, labeled, tmp_path, monkeypatch):
    execute_task, directories = local.execute_task, []

    def interrupt_third_task(task, directory):
        directories.append(directory)
        if len(directories) == 3:
            raise KeyboardInterrupt
        execute_task(task, directory)

    with monkeypatch.context() as patch:
        patch.setattr(local, "execute_task", interrupt_third_task)
        with pytest.raises(KeyboardInterrupt):
            galaxy_data.tag(tagger_run, labeled, tmp_path / "resumed", quiet=True)
        manifest = galaxy_data.tag(tagger_run, labeled, tmp_path / "resumed", report=False, quiet=True)
    assert len(directories) == len(manifest.shards) + 1
    galaxy_data.tag(tagger_run, labeled, tmp_path / "parallel", workers=2, report=False, quiet=True)
    assert shard_bytes(tmp_path / "resumed") == shard_bytes(tmp_path / "parallel")


def test_tag_and_label_keep_each_others_columns(tagger_run, tiny_run, labeled, tmp_path):
    galaxy_data.tag(tagger_run, labeled, tmp_path / "tagged", report=False, quiet=True)
    galaxy_data.label(tiny_run, tmp_path / "tagged", tmp_path / "both", quiet=True)
    galaxy_data.tag(tagger_run, tmp_path / "both", tmp_path / "again", report=False, quiet=True)
    galaxy_data.verify(tmp_path / "both", quiet=True)
    assert shard_bytes(tmp_path / "again") == shard_bytes(tmp_path / "both")


def test_tag_does_not_replace_a_corpus(tagger_run, labeled, tmp_path):
    copy = shutil.copytree(labeled, tmp_path / "copy")
    for output_directory, message in ((labeled, "the corpus itself"), (copy, "--overwrite")):
        with pytest.raises(GalaxyError, match=message):
            galaxy_data.tag(tagger_run, labeled, output_directory, quiet=True)


def test_runs_of_the_wrong_type_are_refused(tagger_run, tiny_run, labeled, tmp_path, cli):
    for arguments, message in (
        (["tag", tiny_run, "--corpus", labeled, "--out", tmp_path], "is not an act tagger"),
        (["label", tagger_run, "--corpus", labeled, "--out", tmp_path], "is an act tagger"),
        (["evaluate", tagger_run, "--beams", 2], "takes only --corpus and --split"),
        (["train", "--task", "acts", "--unida", labeled, "--minutes", 1], "does not take --minutes"),
        (["train", "--task", "acts", "--unida", labeled, "--out", tiny_run], "differs in task"),
    ):
        result = cli(*arguments)
        assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
