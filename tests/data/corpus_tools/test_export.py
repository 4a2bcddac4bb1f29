"""What every export format shares: selection, users' text and tags."""

import json
import shutil

import pytest
from exported_files import export_convlab, export_json_lines, export_parquet_rows
from helpers import Built, chats, texts
from tagged_corpora import PROBABILITY, tag_in_place

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.config.choices import ExportFormat
from galaxy_data.corpus_format.acts import ACTS


def export_texts(corpus, export_format, directory, **options):
    """Return the texts in an export, in order. The `galaxy` format repeats its contexts."""
    match export_format:
        case "parquet":
            rows = export_parquet_rows(corpus, export_format, directory, **options)
            return [text for row in rows for text in texts(row)]
        case "turns":
            return [row["text"] for row in export_parquet_rows(corpus, export_format, directory, **options)]
        case "messages":
            records = export_json_lines(corpus, export_format, directory, **options)
            return [message["content"] for record in records for message in record["messages"]]
        case "galaxy":
            records = export_json_lines(corpus, export_format, directory, **options)
            return [text for record in records for text in (*record["src"], record["tgt"])]
    dialogs, _ = export_convlab(corpus, directory, **options)
    return [turn["utterance"] for dialog in dialogs for turn in dialog["turns"]]


@pytest.mark.parametrize("export_format", ExportFormat)
def test_line_breaks_and_emoji_are_exported(build, tmp_path, export_format):
    expected = ['My "order" is late 😡\nWhere is it now?', "Sorry 👩‍🔧\n\n1. Open the app\n2. Tap on your orders"]
    built = build("mine", {"a.jsonl": chats([expected])})
    assert export_texts(built.directory, export_format, tmp_path / "export") == expected


@pytest.mark.parametrize("export_format", ExportFormat)
def test_sources_and_splits_select_dialogs(samples, tmp_path, export_format):
    options = {"sources": ["sgd", " MultiWOZ", "sgd"], "splits": "Test"}
    actual = export_texts(samples["unida"], export_format, tmp_path, **options)
    rows = [row for row in Built(samples["unida"]).rows if row["source"] in ("sgd", "multiwoz")]
    selected_rows = [row for row in rows if row["split"] == "test"]
    assert {row["source"] for row in selected_rows} == {"sgd", "multiwoz"} and selected_rows != rows
    assert {texts(row)[1] for row in selected_rows} <= set(actual)
    assert set(actual) <= {text for row in selected_rows for text in texts(row)}


def test_command_repeats_options_and_reports_only_the_selection(samples, cli, tmp_path):
    options = "--source sgd --source multiwoz --split train --split test"
    result = cli("export", samples["unida"], "--out", tmp_path, *options.split())
    sources = Built(samples["unida"]).manifest.sources
    expected = [
        [split, str(sum(sources[name].splits[split] for name in ("sgd", "multiwoz")))]
        for split in ("train", "test")
    ]
    assert [
        cells for cells in map(str.split, result.stdout.splitlines()) if cells and cells[-1].isdigit()
    ] == expected
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert "`sgd`" in card and "`dstc2`" not in card and "validation" not in card


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sources": ["sgd", "woz"]}, "the corpus has no source 'woz'; it has multiwoz, "),
        ({"splits": "dev"}, "the corpus has no split 'dev'; it has train, validation, test"),
        ({"sources": ""}, "--source is empty"),
        ({"sources": "simjoint", "splits": "test"}, "no dialog of --source simjoint in --split test"),
    ],
)
def test_invalid_selection_writes_nothing(samples, tmp_path, options, message):
    with pytest.raises(GalaxyError, match=message):
        galaxy_data.export(samples["unida"], tmp_path / "export", quiet=True, **options)
    assert list(tmp_path.iterdir()) == []


def get_tags(turn_text):
    """Return zero, one or two acts, as a function of the text alone."""
    return list(ACTS[len(turn_text) % 17 :][: len(turn_text) % 3])


@pytest.fixture(scope="module")
def tagged_corpus(samples, tmp_path_factory):
    directory = shutil.copytree(samples["unida"], tmp_path_factory.mktemp("tagged") / "corpus")
    return tag_in_place(directory, lambda row: list(map(get_tags, texts(row)))).directory


def export_tags(corpus, export_format, directory):
    """Return each exported turn's text, tag names and probabilities, and the records without the tags."""
    if export_format == "convlab":
        records = [turn for dialog in export_convlab(corpus, directory)[0] for turn in dialog["turns"]]
    else:
        export_records = export_json_lines if export_format in ("messages", "galaxy") else export_parquet_rows
        records = export_records(corpus, export_format, directory)
    turns = []
    for record in records:
        tags, probabilities = record.pop("tagged_acts", None), record.pop("tagged_act_probabilities", None)
        if tags is None:
            continue
        if per_turn := record.get("turns") or record.get("messages"):
            turn_texts = [turn.get("text") or turn["content"] for turn in per_turn]
            turns += zip(turn_texts, tags, probabilities, strict=True)
        else:
            turns.append((record.get("text") or record.get("tgt") or record["utterance"], tags, probabilities))
    return turns, records


@pytest.mark.parametrize("export_format", ExportFormat)
def test_tags_are_exported_apart_from_the_makers_acts(samples, tagged_corpus, tmp_path, export_format):
    turns, records = export_tags(tagged_corpus, export_format, tmp_path / "tagged")
    assert export_tags(samples["unida"], export_format, tmp_path / "untagged") == ([], records)
    assert {len(tags) for _, tags, _ in turns} == {0, 1, 2}
    for text, tags, probabilities in turns:
        expected = get_tags(text)
        assert tags == (list(map(ACTS.index, expected)) if export_format in ("parquet", "turns") else expected)
        assert probabilities == [PROBABILITY] * len(expected)
    card = (tmp_path / "tagged/README.md").read_text(encoding="utf-8")
    assert "`tagged_acts` and `tagged_act_probabilities` are model-labelled" in card


@pytest.mark.parametrize("export_format", ["parquet", "turns", "messages", "galaxy"])
def test_tagged_export_loads_with_datasets(tagged_corpus, tmp_path, export_format):
    from datasets import load_dataset

    record_counts = galaxy_data.export(tagged_corpus, tmp_path / "export", format=export_format, quiet=True)
    dataset = load_dataset(str(tmp_path / "export"), cache_dir=tmp_path / "cache")
    assert dataset.num_rows == record_counts
    features = json.dumps(dataset["train"].features.to_dict()["tagged_acts"])
    assert ("ClassLabel" in features) == (export_format in ("parquet", "turns"))
