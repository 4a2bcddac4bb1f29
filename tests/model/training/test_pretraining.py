import re

import pytest
import reference_model
from helpers import acts, chats, dialog, sentence, texts
from model_helpers import SHORT_RUN_OPTIONS, read_metrics

import galaxy_data
import galaxy_model
from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog
from galaxy_model.artifacts.records import RunRecord
from galaxy_model.artifacts.runs import Run
from galaxy_model.training.optimization import TrainingStep


@pytest.mark.parametrize("mask", ["turn", "unilm"])
def test_the_tiny_model_can_overfit(build, tmp_path, mask):
    lines = [f"{sentence(seed, 2)} __eou__ {sentence(-seed, 2)} __eou__\n" for seed in range(1, 5)]
    files = {"dialogues_train.txt": "".join(lines), "dialogues_act_train.txt": "1 1\n1 2\n1 1\n1 2\n"}
    corpus = build("dailydialog", files)
    galaxy_data.train(
        tmp_path / "run", unida=corpus.directory, **SHORT_RUN_OPTIONS | {"steps": 120}, settings={"mask": mask}
    )
    model, contexts = galaxy_model.load(tmp_path / "run"), [texts(row)[:1] for row in corpus.rows]
    assert model.generate(contexts) == model.generate(contexts, beams=3) == [texts(row)[1] for row in corpus.rows]
    assert model.predict_acts(contexts) == [acts(row)[1] for row in corpus.rows]
    assert model.encode(contexts).shape == (4, 192)


@pytest.mark.parametrize(
    ("method", "expected_terms"),
    [
        ("no-gate", ["loss_da", "loss_kl"]),
        ("no-da", ["loss_kl"]),
        ("multi", ["loss_da"]),
        ("neither", []),
        ("pseudo-label", ["loss_da"]),
        ("vae", ["loss_da", "loss_kl"]),
    ],
)
def test_each_method_trains_its_own_loss_terms(samples, tiny_run, tmp_path, disable_bf16, method, expected_terms):
    teacher = tiny_run if method == "pseudo-label" else None
    galaxy_data.train(tmp_path, **samples, **SHORT_RUN_OPTIONS, method=method, teacher=teacher)
    assert [name for name in ("loss_da", "loss_kl") if read_metrics(tmp_path)[0][name] > 0] == expected_terms
    model = galaxy_model.load(tmp_path, "cpu")
    tokenizer = model.run.tokenizer
    context = model.example_builder.build_context(tokenizer.encode(["Hello."]))
    expected_ids = reference_model.run_beam_search(
        model.transformer, model.example_builder, context, 1, max_tokens=3
    )
    assert model.generate([["Hello."]], max_tokens=3) == [tokenizer.decode(expected_ids)]


def record_batches(monkeypatch):
    """Return a list that receives the batch of each step, in place of training on it."""
    batches = []
    monkeypatch.setattr(
        TrainingStep, "run", lambda training_step, batch, *arguments: batches.append(batch) or [0.0] * 5
    )
    return batches


def test_an_epoch_trains_on_every_response_once(build, tmp_path, monkeypatch):
    dialogs = [
        [sentence(100 * index + turn, 3) for turn in range(length)] for index, length in enumerate((2, 70, 33))
    ]
    files = {
        "dialogues_train.txt": "".join(" __eou__ ".join([*turns, "\n"]) for turns in dialogs),
        "dialogues_act_train.txt": "".join("1 " * len(turns) + "\n" for turns in dialogs),
    }
    corpus, batches = build("dailydialog", files), record_batches(monkeypatch)
    responses = [text for row in corpus.rows for text in texts(row)[1:]]
    options = SHORT_RUN_OPTIONS | {"steps": 2, "batch_size": len(responses) // 2}
    galaxy_data.train(tmp_path / "run", unida=corpus.directory, **options)
    tokenizer = galaxy_model.load(tmp_path / "run").run.tokenizer
    assert len(responses) == 102
    assert sorted(tokenizer.decode(example.target_ids) for batch in batches for example in batch) == sorted(
        map(tokenizer.decode, tokenizer.encode(responses))
    )


@pytest.mark.parametrize("share", [0, 0.75])
def test_task_target_share_is_the_share_of_responses_with_a_state(tmp_path, monkeypatch, share):
    sources, batches = {"sgd": load_catalog()["sgd"].sample_directory}, record_batches(monkeypatch)
    galaxy_data.build_unida(tmp_path / "unida", sources=sources, report=False, quiet=True)
    options = SHORT_RUN_OPTIONS | {"steps": 20, "batch_size": 8}
    galaxy_data.train(tmp_path / "run", unida=tmp_path / "unida", **options, settings={"task_target_share": share})
    examples, tokenizer = [example for batch in batches for example in batch], Run.open(tmp_path / "run").tokenizer
    targets = [
        tokenizer.decode_with_special_tokens(example.target_ids)
        for example in examples
        if example.state_token_count
    ]
    assert len(targets) / len(examples) == pytest.approx(share, abs=0.05)
    assert all(re.search(r"\[turn_\w+\] \[db_\w+\] .*\[response\]", target) for target in targets)
    assert any("[slot_" in target for target in targets) == bool(share)


def test_a_dialog_that_the_other_corpus_holds_out_is_excluded(build, tmp_path):
    def make_dailydialog_files(split, turns):
        return {
            f"dialogues_{split}.txt": " __eou__ ".join([*turns, ""]),
            f"dialogues_act_{split}.txt": "1 " * len(turns),
        }

    unida = build(
        "dailydialog", make_dailydialog_files("train", dialog(1)) | make_dailydialog_files("test", dialog(2))
    )
    undial = build(
        "logs", {"a.jsonl": chats([dialog(2)[1:], dialog(3)]), "b.jsonl": chats([dialog(1)], "validation")}
    )
    galaxy_data.train(tmp_path / "run", unida=unida.directory, undial=undial.directory, **SHORT_RUN_OPTIONS)
    corpora = RunRecord.read(tmp_path / "run").corpora.values()
    assert [(corpus.examples, corpus.dialogs_left_out) for corpus in corpora] == [(0, 1), (2, 1)]


def test_all_corpora_are_trained_on_and_checked_pairwise_for_leaks(build, tmp_path, monkeypatch):
    paths = []
    for index in range(3):
        train_dialogs = [dialog(seed) for seed in (index, 10, 11, 12) if seed != 10 + index]
        files = {"a.jsonl": chats(train_dialogs, "train"), "b.jsonl": chats([dialog(10 + index)], "test")}
        paths.append(build(f"logs{index}", files).directory)
    trained_sources, run_step = set(), TrainingStep.run

    def record_sources(training_step, batch, *arguments):
        trained_sources.update(example.source for example in batch)
        return run_step(training_step, batch, *arguments)

    monkeypatch.setattr(TrainingStep, "run", record_sources)
    options = SHORT_RUN_OPTIONS | {"batch_size": 6, "steps": 1}
    galaxy_data.train(tmp_path / "run", undial=paths, **options)
    corpora = RunRecord.read(tmp_path / "run").corpora
    assert {name: (corpus.path, corpus.examples, corpus.dialogs_left_out) for name, corpus in corpora.items()} == {
        name: (str(path), 2, 2) for name, path in zip(["undial", "undial-2", "undial-3"], paths, strict=True)
    }
    assert trained_sources == {"logs0", "logs1", "logs2"}
    with pytest.raises(GalaxyError, match="differs in undial-3"):
        galaxy_data.train(tmp_path / "run", undial=paths[:2], **options)
    with pytest.raises(GalaxyError, match="same rows"):
        galaxy_data.train(tmp_path / "duplicate", undial=[paths[0], paths[0]], **options)


@pytest.mark.parametrize(("without_benchmarks", "is_exposed"), [([], True), (["multiwoz"], False)])
def test_the_benchmark_exposure_is_recorded(tmp_path, without_benchmarks, is_exposed):
    sources = {name: load_catalog()[name].sample_directory for name in ("multiwoz", "sgd")}
    galaxy_data.build_unida(tmp_path / "unida", sources=sources, report=False, quiet=True)
    options = SHORT_RUN_OPTIONS | {"steps": 1, "without_benchmarks": without_benchmarks}
    galaxy_data.train(tmp_path / "run", unida=tmp_path / "unida", **options)
    exposure = RunRecord.read(tmp_path / "run").benchmarks
    assert (exposure["multiwoz"].train, exposure["multiwoz"].test) == (is_exposed, False)
    assert exposure["camrest"].test == is_exposed
