"""Leaks between UniDA and UnDial, and the sources and benchmarks that a manifest lists."""

import pytest
from helpers import Built, chats, dialog, write_files

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog

SHARED = dialog("shared")
CUT_DIALOG = [*dialog("before", 10), "See https://example.org/menu", "Thank you.", *SHARED]


def make_multiwoz(dialogs_by_split):
    records = {
        f"{split}{index}.json": {
            "goal": {},
            "log": [{"text": text, "metadata": {}, "dialog_act": {"general-thank": []}} for text in turns],
        }
        for split, dialogs in dialogs_by_split.items()
        for index, turns in enumerate(dialogs)
    }
    return {
        "multiwoz/data.json": records,
        "multiwoz/testListFile.txt": "test0.json",
        "multiwoz/valListFile.txt": "absent.json",
    }


def make_woz(dialogs_by_split):
    def make_record(name, turns):
        pairs = zip(["", *turns[1::2]], [*turns[::2], "Goodbye."], strict=True)
        exchanges = [
            {"turn_idx": index, "system_transcript": system, "transcript": user}
            for index, (system, user) in enumerate(pairs)
        ]
        return {"dialogue_idx": name, "dialogue": exchanges}

    return {
        f"woz/woz_{split}_en.json": [
            make_record(10 * number + index, turns) for index, turns in enumerate(dialogs)
        ]
        for number, (split, dialogs) in enumerate(dialogs_by_split.items())
    }


@pytest.mark.parametrize(
    ("multiwoz_dialog", "woz_dialog"),
    [(SHARED, SHARED), ([*SHARED, *dialog("after", 10)], CUT_DIALOG), (CUT_DIALOG[8:14], CUT_DIALOG)],
    ids=["whole", "segment_only", "across_the_cut"],
)
def test_default_corpora_do_not_leak_into_each_other(tmp_path, multiwoz_dialog, woz_dialog):
    files = make_multiwoz({"train": [multiwoz_dialog, dialog(1)], "test": [dialog(2)]})
    raw = write_files(tmp_path / "raw", files | make_woz({"train": [dialog(2), dialog(3)], "test": [woz_dialog]}))
    options = {"raw": raw, "allow_missing": True, "report": False, "quiet": True}
    unida = galaxy_data.build_unida(tmp_path / "unida", **options)
    undial = galaxy_data.build_undial(tmp_path / "undial", **options)
    assert unida.benchmarks["woz"].found_in_train == {"multiwoz": 1}
    assert undial.benchmarks["multiwoz"].found_in_train == {"woz": 1}
    assert unida.splits == {"train": 1, "test": 1} and undial.splits["train"] == 1
    galaxy_data.verify(tmp_path / "unida", tmp_path / "undial", quiet=True)


def test_build_downloads_only_the_sources_that_it_overlaps(samples_online):
    assert "woz" not in galaxy_data.build_unida("sgd", sources=["sgd"], report=False, quiet=True).benchmarks
    assert "/woz/all.zip" not in samples_online.requests
    assert galaxy_data.build_unida(report=False, quiet=True).benchmarks["woz"].checked


def test_unavailable_overlapping_source_is_checked_in_an_upgrade(tmp_path):
    raw = write_files(tmp_path / "raw", make_multiwoz({"train": [SHARED, dialog(1)]}))
    options = {"raw": raw, "report": False, "quiet": True}
    assert not galaxy_data.build_unida(tmp_path / "a", sources=["multiwoz"], **options).benchmarks["woz"].checked
    write_files(raw, make_woz({"test": [SHARED]}))
    manifest = galaxy_data.build_unida(tmp_path / "b", sources={"old": tmp_path / "a"}, **options)
    assert manifest.benchmarks["woz"].checked and Built(tmp_path / "b").dialogs == [dialog(1)]


def test_declared_overlaps_are_catalog_sources():
    assert {name for source in load_catalog().values() for name in source.overlaps} <= load_catalog().keys()


def test_verify_finds_a_leak_in_either_direction(build, cli):
    training = build("first", {"a.jsonl": chats([SHARED, dialog(1)])}).directory
    held_out = build("second", {"a.jsonl": chats([SHARED[1:]], "validation")}).directory
    for corpora in ((training, held_out), (held_out, training)):
        with pytest.raises(GalaxyError, match=r"1 of the training dialogs of first .* first:0 and second:0"):
            galaxy_data.verify(*corpora, quiet=True)
    assert cli("verify", training, held_out).exit_code == 1
    result = cli("verify", training, build("third", {"a.jsonl": chats([dialog(2)], "test")}).directory)
    assert result.exit_code == 0 and "No training dialog" in result.output


@pytest.mark.parametrize("has_benchmark", [False, True])
def test_build_of_logs_names_no_catalog_source(cli, tmp_path, has_benchmark):
    raw = write_files(tmp_path / "raw", make_multiwoz({"test": [SHARED]}) if has_benchmark else {})
    logs, out = write_files(tmp_path / "in", {"a.jsonl": chats([dialog(1)])}), tmp_path / "out"
    summary = cli("build-undial", "--source", f"logs={logs}", "--raw", raw, "--out", out).stdout
    assert (Built(out).manifest.left_out, Built(out).manifest.benchmarks) == ({}, {})
    for text in (summary, (out / "README.md").read_text(), (out / "report.html").read_text()):
        assert not any(word in text for word in ("Left out", "multiwoz", "kvret", "not checked"))


def test_appended_logs_keep_the_checks_of_catalog_sources(tmp_path):
    raw, out = write_files(tmp_path / "raw", make_multiwoz({"test": [SHARED]})), tmp_path / "out"
    write_files(raw, make_woz({"train": [dialog(1)]}))
    expected = galaxy_data.build_undial(out, raw=raw, allow_missing=True, report=False, quiet=True)
    sources = {"logs": write_files(tmp_path / "in", {"a.jsonl": chats([dialog(2)])})}
    actual = galaxy_data.build_undial(out, sources=sources, append=True, report=False, quiet=True)
    assert (actual.benchmarks, actual.left_out) == (expected.benchmarks, expected.left_out)
    assert [entry.checked for entry in actual.benchmarks.values()] == [True, False, False]
    # A new catalog source has not been checked against a benchmark that is no longer available.
    sources = {"ccpe": load_catalog()["ccpe"].sample_directory}
    actual = galaxy_data.build_undial(out, sources=sources, append=True, report=False, quiet=True)
    assert not actual.benchmarks["multiwoz"].checked and "ccpe" not in actual.left_out


def test_benchmark_appended_to_unchecked_logs_counts_as_unchecked(build, tmp_path):
    raw = write_files(tmp_path / "raw", make_multiwoz({"train": [dialog(1)], "test": [SHARED]}))
    galaxy_data.build_unida(tmp_path / "unida", raw=raw, allow_missing=True, report=False, quiet=True)
    out, sources = build("logs", {"a.jsonl": chats([SHARED])}).directory, {"public": tmp_path / "unida"}
    manifest = galaxy_data.build_undial(out, sources=sources, append=True, report=False, quiet=True)
    assert manifest.splits == {"train": 2} and not manifest.benchmarks["multiwoz"].checked


def test_an_overlap_is_checked_by_both_corpora(samples):
    unida, undial = (Built(directory).manifest.benchmarks for directory in samples.values())
    assert all(unida[name].checked for name in ("woz", "taskmaster1", "taskmaster3"))
    assert undial["dailydialog"].checked
