"""`train`, `evaluate` and `chat` on a corpus and a table. All dialogs are made up."""

import json
import shutil

import pytest
from helpers import REPOSITORY

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.task_data.corpus_task import CorpusTaskReader

TABLE = "Venue,Cuisine,Area,Price range,Phone\nAsh Grill,thai,east,cheap,01632 960001\nElm Inn,greek,west,dear,0\n"
SHORT_RUN = {"preset": "tiny", "steps": 1, "batch_size": 2, "quiet": True}
DIALOGS = [
    ("train", "I would like some thai food in the east.", "Try the Ash Grill, and call them on 01632 960001."),
    ("train", "Is there a greek restaurant that you like?", "The Elm Inn is the one in the west."),
    ("train", "Where can I get a cheap meal today?", "You should go to the Ash Grill."),
    ("test", "Please find me a zebra friendly place in the west.", "The Elm Inn is what you want."),
]


def build_logs(directory, dialogs):
    records = (
        {"split": split, "messages": [{"role": "user", "content": user}, {"role": "assistant", "content": reply}]}
        for split, user, reply in dialogs
    )
    (directory / "logs.jsonl").write_text("\n".join(map(json.dumps, records)))
    (directory / "restaurants.csv").write_text(TABLE)
    sources = {"logs": directory / "logs.jsonl"}
    galaxy_data.build_undial(
        directory / "corpus", sources=sources, workers=1, overwrite=True, report=False, quiet=True
    )
    return {"task_corpus": directory / "corpus", "database": directory / "restaurants.csv"}


def test_a_run_is_trained_scored_and_bound_to_its_corpus(tmp_path, cli):
    inputs, run = build_logs(tmp_path, DIALOGS), tmp_path / "run"
    arguments = ["--task-corpus", inputs["task_corpus"], "--database", inputs["database"], "--preset", "tiny"]
    output = cli("train", *arguments, "--steps", 1, "--out", run).stdout
    assert "States of 2 training dialogs: 0 from the corpus, 2 derived" in output
    assert "zebra" not in (run / "tokenizer.json").read_text()

    inputs["database"].unlink()
    scores = galaxy_data.evaluate(run, quiet=True)
    assert (scores["task"], scores["requests"], scores["dialogs"]) == ("corpus", 1, 1)
    assert galaxy_data.evaluate(run, gold_state=True, quiet=True)["joint_goal_accuracy"] == 100

    camrest, multiwoz = (load_catalog()[name].sample_directory for name in ("camrest", "multiwoz"))
    assert "success_f1" in galaxy_data.evaluate(run, task="camrest", raw=camrest, quiet=True)
    with pytest.raises(GalaxyError, match=r"has no table for multiwoz's domain|lacks multiwoz's column"):
        galaxy_data.evaluate(run, task="multiwoz", raw=multiwoz, quiet=True)

    build_logs(tmp_path, [*DIALOGS[1:], ("train", "What about thai food then?", "That is the Ash Grill.")])
    with pytest.raises(GalaxyError, match="was rebuilt"):
        galaxy_data.evaluate(run, quiet=True)
    assert galaxy_data.evaluate(run, corpus=inputs["task_corpus"], quiet=True)["dialogs"] == 1


def test_masked_phones_become_placeholders_and_validation_is_held_out(tmp_path):
    inputs = build_logs(tmp_path, DIALOGS)
    reader = CorpusTaskReader.from_files(Corpus.open(inputs["task_corpus"]), inputs["database"])
    train, validation = (reader.load_split(split).dialogs for split in ("train", "validation"))
    (turn,) = (dialog.turns[0] for dialog in train + validation if "<phone>" in dialog.turns[0].text)
    assert (len(train), len(validation)) == (2, 1)
    assert turn.response == "Try the [value_name], and call them on [value_phone]."
    assert turn.state == {"restaurant": {"food": "thai", "area": "east"}}


def test_a_corpus_keeps_its_own_states_and_its_exposure_is_recorded(tmp_path):
    release = shutil.copytree(load_catalog()["multiwoz"].sample_directory, tmp_path / "multiwoz")
    corpus = tmp_path / "corpus"
    galaxy_data.build_unida(corpus, sources={"multiwoz": release}, workers=1, report=False, quiet=True)
    with pytest.raises(GalaxyError, match=r"no domain 'cafe'\. Give one of .*restaurant"):
        CorpusTaskReader.from_files(Corpus.open(corpus), {"cafe": release / "restaurant_db.json"})
    reader = CorpusTaskReader.from_files(Corpus.open(corpus), release / "restaurant_db.json")
    dialogs = reader.load_split("train").dialogs
    assert "19:00" in [turn.state.get("restaurant", {}).get("time") for dialog in dialogs for turn in dialog.turns]

    run = galaxy_data.train(
        tmp_path / "run", task_corpus=corpus, database=release / "restaurant_db.json", **SHORT_RUN
    )
    exposure = json.loads((run.directory / "config.json").read_bytes())["benchmarks"]
    assert exposure["multiwoz"] == {"train": True, "test": False}


def test_a_format_1_corpus_is_read():
    corpus = Corpus.open(REPOSITORY / "tests/version_1/unida")
    table_path = load_catalog()["multiwoz"].sample_directory / "restaurant_db.json"
    summary = CorpusTaskReader.from_files(corpus, table_path).summarize()
    assert summary.annotated_dialog_count == 0 < summary.constrained_dialog_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task_corpus": "corpus"}, "go together"),
        ({"database": "a.csv"}, "go together"),
        ({"task_corpus": "corpus", "database": "a.csv", "task": "camrest"}, "neither --task nor --raw"),
        ({"task": "corpus"}, "needs --task-corpus"),
    ],
)
def test_incomplete_options_are_refused(options, message):
    with pytest.raises(GalaxyError, match=message):
        galaxy_data.train(**options)
