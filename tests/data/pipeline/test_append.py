import shutil
from collections import Counter
from operator import itemgetter
from pathlib import Path

import pytest
from helpers import REPOSITORY, Built, chat, chats, dialog, lines, shard_bytes, write_files, zipped
from hypothesis import given, settings
from hypothesis import strategies as st

import galaxy_data
from galaxy_data import GalaxyError

LONG_DIALOG = dialog("long", 8)


@pytest.fixture
def add_week(tmp_path):
    """Build `files` into one corpus, appending after the first call. The inputs are then deleted."""

    def add(files, **options):
        out = tmp_path / "out"
        sources = {"logs": write_files(tmp_path / "in", files)}
        options = {"append": out.exists(), "report": False} | options
        try:
            galaxy_data.build_undial(out, sources=sources, quiet=True, **options)
        finally:
            shutil.rmtree(tmp_path / "in")
        galaxy_data.verify(out, quiet=True)
        built = Built(out)
        assert built.rows and built.rejects is not None  # Loads both, before a later call replaces the shards.
        return built

    return add


def make_export(seeds, **fields):
    return lines(chat(str(seed), dialog(seed), **fields) for seed in seeds)


def get_splits(built):
    return {name: row["split"] for name, row in built.by_id.items()}


def get_outcomes(built):
    return {(reject["id"], reject["reason"], reject["duplicate_of"]) for reject in built.rejects}


def test_appended_corpus_equals_one_build_of_all_files(add_week, build):
    unpaired = lines([chat("alone", ["Is anybody there? Write to ann@example.org"])])
    files = {"a.jsonl": make_export(range(40)) + unpaired, "b.jsonl": make_export(range(35, 80)) + unpaired}
    first = add_week({"a.jsonl": files["a.jsonl"]})
    second, expected = add_week({"b.jsonl": files["b.jsonl"]}, report=True), build("logs", files)
    assert second.by_id == expected.by_id and first.by_id.items() <= second.by_id.items()
    assert len(second.manifest.splits) == 3 and (second.directory / "report.html").exists()
    get_fields = itemgetter("split", "text", "reason", "duplicate_of")
    assert Counter(map(get_fields, second.rejects)) == Counter(map(get_fields, expected.rejects))
    actual_entry, expected_entry = (
        built.manifest.sources["logs"].model_dump(exclude={"input_location"}) for built in (second, expected)
    )
    assert actual_entry == expected_entry


@pytest.mark.parametrize("partition_mb", [16, 0.0005])
@pytest.mark.parametrize("name", ["a.jsonl", "renamed.jsonl"])
def test_appending_a_file_again_changes_nothing(add_week, name, partition_mb):
    content = make_export(range(10))
    first = add_week(
        {"a.jsonl": content, "notes.txt": "Exported on Monday"}, settings={"partition_mb": partition_mb}
    )
    assert add_week({name: content, "notes.txt": "Exported on Monday"}).manifest == first.manifest


def test_only_new_files_of_a_directory_are_read(add_week):
    files = {"a.zip": zipped({"a.jsonl": make_export([1])}), "b.jsonl": make_export([2])}
    add_week(files)
    built = add_week(files | {"c.jsonl": make_export([3])})
    assert (set(built.by_id), built.counts.read, built.rejects) == ({"1", "2", "3"}, 12, [])


def test_appending_catalog_sources_again_changes_no_row_or_count(samples, tmp_path):
    out = shutil.copytree(samples["unida"], tmp_path / "out")
    expected = Built(samples["unida"])
    manifest = galaxy_data.build_unida(out, sample=True, append=True, report=False, quiet=True)
    assert Built(out).rows == expected.rows
    assert (manifest.sources, manifest.benchmarks) == (expected.manifest.sources, expected.manifest.benchmarks)


def test_duplicates_of_earlier_rows_are_dropped(add_week):
    roles = ["user", "user", "assistant"]
    merged = {"messages": [{"role": role, "content": text} for role, text in zip(roles, dialog(1), strict=False)]}
    add_week({"a.jsonl": lines([chat("old", LONG_DIALOG, split="train"), merged | {"id": "m", "split": "train"}])})
    similar = [f"Well, {LONG_DIALOG[0].upper()}", *LONG_DIALOG[1:]]
    records = [chat("similar", similar, split="train"), merged | {"id": "copy", "split": "train"}]
    assert get_outcomes(add_week({"b.jsonl": lines(records)})) == {
        ("logs:similar", "near_duplicate", "logs:old"),
        ("logs:copy", "duplicate", "logs:m"),
    }


@pytest.mark.parametrize(
    ("old_split", "new_split"), [("train", "test"), ("test", "train"), ("train", "validation")]
)
@pytest.mark.parametrize(
    ("new_dialog", "reason"),
    [
        (LONG_DIALOG, "duplicate"),
        (LONG_DIALOG[2:], "benchmark_overlap"),
        ([LONG_DIALOG[0], "Another answer."], "benchmark_overlap"),
    ],
)
def test_leak_in_either_direction_drops_the_new_dialog(add_week, old_split, new_split, new_dialog, reason):
    add_week({"a.jsonl": lines([chat("old", LONG_DIALOG, split=old_split)])})
    built = add_week(
        {"b.jsonl": lines([chat("new", new_dialog, split=new_split)]) + make_export([1], split=new_split)}
    )
    assert get_splits(built) == {"old": old_split, "1": new_split}
    assert get_outcomes(built) == {("logs:new", reason, "logs:old")}


def test_earlier_row_keeps_a_reused_id_and_both_inputs_are_recorded(add_week):
    first = add_week({"export.jsonl": chats([dialog(1)])})
    add_week({"export.jsonl": chats([dialog(2)], "test")})
    built = add_week({"export.jsonl": chats([dialog(2)], "test") + chats([dialog(3)])})
    assert built.by_id["0"] == first.only and len(built.by_id) == 3
    assert len(built.manifest.sources["logs"].inputs) == 3
    with pytest.raises(GalaxyError, match=r"lacks: export.jsonl~.*--append"):
        add_week({"export.jsonl": chats([dialog(3)])}, append=False)


def test_excluded_test_set_applies_to_later_and_earlier_rows(add_week, tmp_path):
    write_files(tmp_path, {"first.jsonl": chats([dialog(1)]), "second.jsonl": chats([dialog(2)])})
    add_week({"a.jsonl": make_export([2, 3], split="train")}, exclude=[tmp_path / "first.jsonl"])
    (tmp_path / "first.jsonl").unlink()
    assert set(add_week({"b.jsonl": make_export([1, 4], split="train")}).by_id) == {"2", "3", "4"}
    built = add_week({"c.jsonl": make_export([1, 5], split="train")}, exclude=[tmp_path / "second.jsonl"])
    assert set(built.by_id) == {"3", "4", "5"}
    entry = built.manifest.benchmarks["exclude1"]
    assert (entry.checked, entry.held_out_dialogs, entry.found_in_train) == (True, 2, {"logs": 3})


def test_sampling_applies_to_new_dialogs_only(add_week):
    first = add_week({"a.jsonl": make_export(range(10))})
    second = add_week({"b.jsonl": make_export(range(10, 20))}, settings={"max_dialogs": 3})
    assert len(second.rows) == 13 and first.by_id.items() <= second.by_id.items()


def test_interruption_at_any_rename_leaves_the_old_corpus(add_week, tmp_path, monkeypatch):
    first, replace = add_week({"a.jsonl": make_export(range(3), split="train")}), Path.replace
    sources = {"logs": write_files(tmp_path / "next", {"b.jsonl": make_export([3], split="test")})}
    interrupted_targets = []

    def interrupt_once(path, target):
        if ".galaxy-work" not in target.parts and target not in interrupted_targets:
            interrupted_targets.append(target)
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupt_once)
    while True:
        try:
            galaxy_data.build_undial(first.directory, sources=sources, append=True, report=False, quiet=True)
            break
        except KeyboardInterrupt:
            assert galaxy_data.verify(first.directory, quiet=True) == first.manifest
    assert [path.name for path in interrupted_targets[-2:]] == ["README.md", "manifest.json"]
    assert galaxy_data.verify(first.directory, quiet=True).splits == {"train": 3, "test": 1}
    assert len(shard_bytes(first.directory)) == 4


def test_append_upgrades_a_format_1_corpus(tmp_path):
    out = shutil.copytree(REPOSITORY / "tests/version_1/undial", tmp_path / "out")
    expected_rows = Built(out).rows
    sources = {"mine": write_files(tmp_path / "in", {"a.jsonl": make_export([1])})}
    galaxy_data.build_undial(out, sources=sources, append=True, report=False, quiet=True)
    assert galaxy_data.verify(out, quiet=True).format_version == 2
    assert [row for row in Built(out).rows if row["source"] != "mine"] == expected_rows


@pytest.mark.parametrize(
    ("stored", "arguments", "message"),
    [
        (None, ["build-undial"], "is not a corpus"),
        ("unida", ["build-undial"], "was made by build-unida"),
        ("labeled", ["build-unida"], "is a labeled copy"),
        ("undial", ["build-undial", "--overwrite"], "--append or --overwrite"),
    ],
)
def test_append_refuses_an_unsuitable_corpus(cli, tmp_path, stored, arguments, message):
    if stored:
        shutil.copytree(REPOSITORY / "tests/version_1" / stored, tmp_path / "out")
    expected = shard_bytes(tmp_path / "out")
    result = cli(*arguments, "--sample", "--append", "--out", tmp_path / "out")
    assert result.exit_code == 1 and message in result.output
    assert shard_bytes(tmp_path / "out") == expected


def test_samples_are_not_appended_to_a_real_corpus(add_week):
    out = add_week({"a.jsonl": make_export([1])}).directory
    with pytest.raises(GalaxyError, match="made-up dialogs to a real corpus"):
        galaxy_data.build_undial(out, sample=True, append=True, quiet=True)


def test_append_refuses_an_act_map_with_another_coverage(tmp_path):
    def build_labeled(act, **options):
        table = f"id,speaker,text,acts\n{act},user,{dialog(act)[0]},a\n{act},system,{dialog(act)[1]},a\n"
        act_map = f'rules = [{{ labels = ["a"], acts = ["{act}"] }}]'
        write_files(tmp_path, {"a.csv": table, "map.toml": act_map})
        sources = {"logs": tmp_path / "a.csv"}
        galaxy_data.build_unida(
            tmp_path / "out", sources=sources, act_map=tmp_path / "map.toml", quiet=True, **options
        )

    build_labeled("inform", report=False)
    with pytest.raises(GalaxyError, match="covers other acts"):
        build_labeled("request", append=True)


RECORDS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.sampled_from(["train", "test"])), min_size=1)


@settings(max_examples=12)
@given(weeks=st.lists(RECORDS, min_size=2, max_size=3))
def test_appends_keep_earlier_rows_and_each_dialog_once(tmp_path_factory, weeks):
    directory, earlier_rows = tmp_path_factory.mktemp("weeks"), {}
    for number, records in enumerate(weeks):
        export = lines(chat(str(name), dialog(seed), split=split) for name, seed, split in records)
        galaxy_data.build_undial(
            directory / "out",
            sources={"logs": write_files(directory / "in", {"export.jsonl": export})},
            append=number > 0,
            settings={"partition_mb": 0.001},
            report=False,
            quiet=True,
        )
        galaxy_data.verify(directory / "out", quiet=True)
        built = Built(directory / "out")
        assert earlier_rows.items() <= built.by_id.items()
        assert sorted(built.dialogs) == sorted(
            map(dialog, {seed for week in weeks[: number + 1] for _, seed, _ in week})
        )
        earlier_rows = built.by_id
