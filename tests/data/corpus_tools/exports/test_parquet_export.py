"""The formats `parquet` and `turns`."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from exported_files import export_parquet_rows
from helpers import REPOSITORY, Built, chats, dialog, texts

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_tools.exports import turn_rows


def test_parquet_export_loads_with_the_same_features_and_rows(samples, tmp_path):
    from datasets import load_dataset

    record_counts = galaxy_data.export(samples["unida"], tmp_path / "hub", quiet=True)
    expected, exported = (
        load_dataset(str(path), cache_dir=tmp_path / "cache") for path in (samples["unida"], tmp_path / "hub")
    )
    assert record_counts == expected.num_rows
    for split in expected:
        assert exported[split].features == expected[split].features
        assert list(exported[split]) == list(expected[split])
    with pytest.raises(GalaxyError, match="not empty"):
        galaxy_data.export(samples["unida"], tmp_path / "hub", quiet=True)


@pytest.mark.parametrize("export_format", ["parquet", "turns"])
def test_act_coverage_is_exported(samples, tmp_path, export_format):
    galaxy_data.export(samples["unida"], tmp_path, format=export_format, sources="sgd", quiet=True)
    coverage = Built(samples["unida"]).manifest.sources["sgd"].act_coverage
    assert "request" in coverage["user"]
    expected = {"acts": list(ACTS), "coverage": {"sgd": coverage}}
    assert json.loads((tmp_path / "act_coverage.json").read_bytes()) == expected
    assert "`act_coverage.json`" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_replaced_export_is_not_served_from_the_datasets_cache(samples, tmp_path):
    from datasets import load_dataset

    for options in ({"sources": "sgd"}, {"sources": "multiwoz"}, {"sources": "multiwoz", "format": "turns"}):
        record_counts = galaxy_data.export(samples["unida"], tmp_path / "hub", quiet=True, **options)
        dataset = load_dataset(str(tmp_path / "hub"), cache_dir=tmp_path / "cache")
        assert dataset.num_rows == record_counts
        assert set(dataset["train"]["source"]) == {options["sources"]}
        shutil.rmtree(tmp_path / "hub")


def list_expected_turn_rows(built, split):
    for row in built.rows:
        coverage = built.manifest.sources[row["source"]].act_coverage or {}
        for index, turn in enumerate(row["turns"] if row["split"] == split else ()):
            yield turn | {
                "dialog_id": row["id"],
                "turn_index": index,
                **{name: row[name] for name in ("source", "domains", "meta")},
                "context": texts(row)[:index][-15:],
                "act_mask": [turn["acts"] is not None and act in coverage[turn["speaker"]] for act in ACTS],
            }


@pytest.mark.parametrize("corpus", ["unida", "undial"])
def test_turn_rows_load_with_class_labels(samples, tmp_path, corpus):
    from datasets import load_dataset

    record_counts = galaxy_data.export(samples[corpus], tmp_path / "turns", format="turns", quiet=True)
    dataset = load_dataset(str(tmp_path / "turns"), cache_dir=tmp_path / "cache")
    assert dataset.num_rows == record_counts
    for split, rows in dataset.items():
        assert rows.features["acts"].feature.names == list(ACTS)
        assert rows.features["slots"].feature["act"].names == list(ACTS)
        assert list(rows) == list(list_expected_turn_rows(Built(samples[corpus]), split))
        assert all(row["act_mask"][act] for row in rows for act in row["acts"] or ())


def test_turn_rows_are_equal_in_small_batches(build, tmp_path, monkeypatch):
    built = build("mine", {"a.jsonl": chats([dialog(0, turns=40), dialog(1)])})
    monkeypatch.setattr(turn_rows, "_TEXT_BYTES_PER_BATCH", 2000)
    rows = export_parquet_rows(built.directory, "turns", tmp_path / "turns")
    assert rows == list(list_expected_turn_rows(built, "train"))
    assert max(len(row["context"]) for row in rows) == 15
    (path,) = (tmp_path / "turns/data").iterdir()
    assert pq.read_metadata(path).num_row_groups > 10
    assert not (tmp_path / "turns/act_coverage.json").exists()


def test_turn_rows_of_a_format_1_corpus_keep_its_predictions(tmp_path):
    built = Built(REPOSITORY / "tests/version_1/labeled")
    rows = export_parquet_rows(built.directory, "turns", tmp_path, splits="train")
    dialogs = [row for row in built.rows if row["split"] == "train"]
    for name in ("predicted_acts", "gates"):
        assert [row[name] for row in rows] == [value for row in dialogs for value in row[name]]
    assert {row["slots"] for row in rows} == {None}
