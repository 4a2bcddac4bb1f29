from helpers import Built, texts

import galaxy_model


def test_label_adds_predictions_and_preserves_the_original_columns(cli, tiny_run, samples, tmp_path):
    from datasets import load_dataset

    cli("label", tiny_run, "--corpus", samples["unida"], "--out", tmp_path / "out")
    original, labeled = Built(samples["unida"]), Built(tmp_path / "out")
    for original_row, labeled_row in zip(original.rows, labeled.rows, strict=True):
        assert {column: labeled_row[column] for column in original_row} == original_row
        is_user_turn = [turn["speaker"] == "user" for turn in original_row["turns"]]
        for column in ("predicted_acts", "gates"):
            assert [value is None for value in labeled_row[column]] == is_user_turn
    row = labeled.by_id["test/1_00000"]
    features = load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "cache")["test"].features
    act_names = features["predicted_acts"].feature.feature.int2str(row["predicted_acts"][1])
    assert [act_names] == galaxy_model.load(tiny_run).predict_acts([texts(row)[:1]])


def test_label_does_not_overwrite_its_input(cli, tiny_run, samples):
    manifest = (samples["unida"] / "manifest.json").read_bytes()
    assert cli("label", tiny_run, "--corpus", samples["unida"], "--out", samples["unida"]).exit_code == 1
    assert (samples["unida"] / "manifest.json").read_bytes() == manifest
