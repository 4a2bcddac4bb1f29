"""A built corpus as `--source NAME=PATH`."""

import shutil

import pytest
from helpers import REPOSITORY, Built, chat, chats, comment, dialog, lines, sentence, texts, write_files

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog

VERSION_1 = REPOSITORY / "tests/version_1"


@pytest.fixture
def mix(tmp_path):
    def build_mix(sources, kind="undial", out="mix", **options):
        getattr(galaxy_data, f"build_{kind}")(tmp_path / out, sources=sources, report=False, quiet=True, **options)
        galaxy_data.verify(tmp_path / out, quiet=True)
        return Built(tmp_path / out)

    return build_mix


@pytest.mark.parametrize("kind", ["unida", "undial"])
def test_copy_has_the_same_rows_rejects_and_entries(samples, mix, kind):
    expected, actual = Built(samples[kind]), mix({"public": samples[kind]}, kind)
    assert (actual.rows, actual.rejects) == (expected.rows, expected.rejects)
    varying_fields = {"fingerprint", "shards"}
    assert actual.manifest.model_dump(exclude=varying_fields) == expected.manifest.model_dump(
        exclude=varying_fields
    )


@pytest.mark.parametrize("name", ["corpus", "unida", "undial"])
def test_format_1_corpus_is_upgraded_in_place(mix, tmp_path, name):
    expected, directory = Built(VERSION_1 / name), shutil.copytree(VERSION_1 / name, tmp_path / "mix")
    actual = mix({"old": directory}, expected.manifest.corpus)
    assert actual.manifest.format_version == 2
    assert (actual.rows, actual.rejects) == (expected.rows, expected.rejects)
    for source, entry in actual.manifest.sources.items():
        assert entry.annotation_shares
        assert entry.model_copy(update={"annotation_shares": {}}) == expected.manifest.sources[source]


def test_predictions_are_not_copied(mix):
    built = mix({"old": VERSION_1 / "labeled"}, "unida")
    assert built.manifest.predicted_by is None and built.rows == Built(VERSION_1 / "unida").rows


def test_stored_rows_are_not_masked_or_filtered_again(build, mix):
    turns = ["Write to ann@example.org or see https://example.org/a", "Das ist leider gar nicht mehr möglich."]
    settings = {"masking": {"email": False, "url": False}, "profiles": {"repair": {"filters": []}}}
    stored = build("logs", {"a.jsonl": chats([turns])}, settings=settings)
    assert stored.dialogs == [turns]
    assert mix({"old": stored.directory}, settings={"logs": {"profile": "forum"}}).rows == stored.rows


def test_mix_drops_stored_training_rows_that_the_logs_hold_out(samples, mix, tmp_path):
    public = Built(samples["unida"])
    leaked = next(row for row in public.rows if row["split"] == "train" and row["source"] == "sgd")
    logs = write_files(tmp_path / "in", {"a.jsonl": chats([[*texts(leaked), *dialog(1)]], "test")})
    built = mix({"mine": logs, "public": samples["unida"]})
    assert [row for row in built.rows if row["source"] != "mine"] == [row for row in public.rows if row != leaked]
    assert [
        (reject["text"], reject["duplicate_of"]) for reject in built.rejects if reject["id"] == leaked["id"]
    ] == [(text, "mine:0") for text in texts(leaked)]
    assert built.manifest.sources["sgd"].act_coverage == public.manifest.sources["sgd"].act_coverage
    assert not built.manifest.is_synthetic and not built.manifest.benchmarks["multiwoz"].checked


def test_two_corpora_with_one_source_name_are_merged(build, mix):
    first = build("logs", {"a.jsonl": chats([dialog(1), dialog(2)])})
    second = build("logs", {"a.jsonl": chats([dialog(3), dialog(2)[2:] + dialog(2)[:2]], "test")})
    built = mix({"january": first.directory, "february": second.directory})
    assert sorted(built.dialogs) == sorted([dialog(1), *second.dialogs])
    assert (built.counts.read, built.counts.dropped) == (16, {"benchmark_overlap": 4})


def test_sampling_a_stored_corpus_equals_sampling_its_inputs(build, mix):
    replies = [comment(f"{thread}{name}", f"{thread}a", thread=thread) for thread in "stuv" for name in "bcd"]
    files = {"RC_made_up": lines([comment(f"{thread}a", None, thread=thread) for thread in "stuv"] + replies)}
    expected = build("reddit", files, settings={"fractions": {"reddit": 0.4}})
    actual = mix({"old": build("reddit", files).directory}, settings={"fractions": {"old": 0.4}})
    assert 0 < len(actual.rows) < 12
    assert (actual.rows, actual.counts) == (expected.rows, expected.counts)


def test_dropped_merged_turn_has_a_reject_for_each_utterance(build, mix, tmp_path):
    roles = ["user", "user", "assistant"]
    merged = {
        "split": "train",
        "messages": [{"role": role, "content": sentence(n)} for n, role in enumerate(roles)],
    }
    stored = build("logs", {"a.jsonl": lines([merged, chat("other", dialog(1))])})
    test_set = write_files(tmp_path / "test_set", {"a.jsonl": lines([merged])})
    rejects = mix({"old": stored.directory}, exclude=[test_set]).rejects
    assert [reject["text"] for reject in rejects] == [stored.dialogs[0][0], "", sentence(2)]


def test_catalog_name_selects_one_source(samples, mix):
    assert list(mix({"sgd": samples["unida"]}, "unida").manifest.sources) == ["sgd"]
    with pytest.raises(GalaxyError, match="the corpus has only multiwoz"):
        mix({"woz": samples["unida"]}, out="other")


def test_redistributable_omits_restricted_stored_sources(mix):
    stored = mix(
        {name: load_catalog()[name].sample_directory for name in ("frames", "sgd")}, "unida", out="stored"
    )
    manifest = mix({"old": stored.directory}, "unida", settings={"redistributable": True}).manifest
    assert (list(manifest.sources), manifest.left_out["frames"]) == (["sgd"], "not redistributable")


def test_unlabeled_corpus_is_no_source_of_unida(samples, mix):
    with pytest.raises(GalaxyError, match="has no acts; use build-undial"):
        mix({"public": samples["undial"]}, "unida")
