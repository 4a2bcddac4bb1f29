"""The report and `inspect` on a tagged corpus."""

import json
import shutil

import pyarrow as pa
import pytest
from helpers import Built, chats, dialog
from html_pages import MARKUP, ParsedPage
from tagged_corpora import PROBABILITY, tag_in_place

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.corpus_tools.report.page import write_report
from galaxy_data.corpus_tools.report.tags import statistics
from galaxy_data.corpus_tools.report.tags.breakdowns import compute_breakdowns

FINAL_ACTS = [["notify_success"]] * 5 + [["notify_failure"]] * 2 + [["dont_understand"], [], []]


def get_turn_acts(row):
    return [["hi", "request"], ["request"], ["inform"], FINAL_ACTS[int(row["id"].partition(":")[2])]]


@pytest.fixture
def tagged(build):
    return tag_in_place(build("mine", {"a.jsonl": chats(map(dialog, range(10)))}).directory, get_turn_acts)


def render_page(corpus):
    write_report(corpus)
    return ParsedPage(corpus.directory / "report.html")


def group_by_meta(corpus, metas):
    tags = statistics.compute_tag_statistics(corpus)
    rows = tags.sampled_rows.drop_columns("meta").append_column("meta", pa.array(map(json.dumps, metas)))
    return compute_breakdowns(rows, tags.sampled_dialogs)


def test_inspect_counts_tagged_acts_and_outcomes(tagged, cli):
    summary = json.loads(cli("inspect", tagged.directory, "--json").stdout)
    assert summary["acts"] == {}
    assert summary["tagged_acts"] == {
        "user": {"request": 10, "inform": 10, "hi": 10},
        "system": {"request": 10, "notify_success": 5, "notify_failure": 2, "dont_understand": 1},
    }
    assert summary["outcomes"] == {"success": 5, "failure": 2, "not_understood": 1, "unstated": 2}
    assert ["notify_failure", "0", "2"] in map(str.split, cli("inspect", tagged.directory).stdout.splitlines())


def test_act_filter_uses_the_tags_of_an_unlabeled_corpus(tagged, cli):
    dialogs = galaxy_data.inspect(tagged.directory, act="notify_failure")["dialogs"]
    assert [row["id"] for row in dialogs] == ["mine:5", "mine:6"]
    output = cli("inspect", tagged.directory, "--act", "dont_understand").stdout
    assert f"user: {dialog(7)[0]}  (model-labelled: hi 0.75, request 0.75)\n" in output


def test_tags_are_never_mixed_with_the_makers_acts(samples, tmp_path, cli):
    directory = shutil.copytree(samples["unida"], tmp_path / "tagged")
    corpus = tag_in_place(directory, lambda row: [["not_sure"]] * len(row["turns"]))
    assert galaxy_data.inspect(directory)["acts"] == galaxy_data.inspect(samples["unida"])["acts"]
    for act in ("request", "not_sure"):
        actual, expected = (
            [row["id"] for row in galaxy_data.inspect(path, act=act, limit=99)["dialogs"]]
            for path in (directory, samples["unida"])
        )
        assert actual == expected
    assert len(galaxy_data.inspect(directory, tagged_act="not_sure", limit=99)["dialogs"]) == len(
        Built(directory).rows
    )
    assert cli("inspect", directory, "--tagged-act", "request").stdout == "No dialog matches.\n"
    tag_part, _, corpus_part = render_page(corpus).text.partition("About the corpus")
    assert "asks for information" not in tag_part and "Acts by source" in corpus_part


def test_tagged_act_filter_needs_a_tagged_corpus(samples):
    with pytest.raises(GalaxyError, match="--tagged-act needs a tagged corpus"):
        galaxy_data.inspect(samples["unida"], tagged_act="request")


def test_report_opens_with_outcomes_and_flows(tagged):
    page = render_page(tagged)
    assert "svg" in page.names and page.names & {"script", "src", "href"} == set()
    tag_part = page.text.partition("About the corpus")[0]
    for text in (
        "model-labelled",
        "50% success5 of 10. The agent reported",
        "20% failure2 of 10",
        "10% not understood1 of 10",
        "50%customer asks a question → agent asks a question … customer gives information → agent reports success",
        "No field divides these dialogs",
    ):
        assert text in tag_part
    assert "random sample" not in tag_part


def test_report_renders_when_no_turn_has_a_tag(build):
    directory = build("mine", {"a.jsonl": chats([dialog(1)])}).directory
    assert "100% no stated outcome" in render_page(tag_in_place(directory, lambda row: [[]] * 4)).text


def test_examples_are_turns_with_the_act(tagged):
    examples = statistics.compute_tag_statistics(tagged).examples
    assert examples["dont_understand"] == {"system": [("mine:7", dialog(7)[3], PROBABILITY)]}
    assert examples["offer"] == {}
    for speaker, turn_index in (("user", 0), ("system", 1)):
        texts = {example.text for example in examples["request"][speaker]}
        assert len(texts & {dialog(seed)[turn_index] for seed in range(10)}) == 3


def test_groups_by_nested_list_and_numeric_fields(tagged):
    metas = [{"via": {"channel": "chat" if index < 6 else "email"}, "tags": ["a", "a"]} for index in range(10)]
    metas[0] |= {"tags": ["a", "b"], "rating": 5}
    metas[5] |= {"rating": 5.0}
    metas[6] |= {"rating": "5 "}
    groups = group_by_meta(tagged, metas).groups
    assert {field: {group.value: group.outcome_counts for group in groups[field]} for field in groups} == {
        "meta.via.channel": {"chat": [5, 1, 0, 0], "email": [0, 1, 1, 2]},
        "meta.tags": {"a": [5, 2, 1, 2], "b": [1, 0, 0, 0]},
        "meta.rating": {"5": [1, 2, 0, 0], "(not set)": [4, 0, 1, 2]},
    }
    chat = groups["meta.via.channel"][0]
    assert (chat.mean_turn_count, chat.top_flow["dialog_count"], chat.top_flow["outcome"]) == (4, 5, 0)
    assert (sum(chat.act_counts["user"]), sum(chat.act_counts["system"])) == (18, 12)


def test_skipped_fields_are_listed_with_the_reason(tagged):
    metas = [{"ticket": index, "brand": "x", "note": None, "codes": list(range(101))} for index in range(10)]
    assert group_by_meta(tagged, metas).skipped_fields == {
        "no value occurs twice": ["meta.ticket"],
        "the same in every dialog": ["meta.brand"],
        "always empty": ["meta.note"],
        "more than 100 values": ["meta.codes"],
    }


def test_markup_in_meta_and_examples_is_escaped(build, monkeypatch):
    directory = build("mine", {"a.jsonl": chats([[MARKUP, *dialog(0)[1:]], *map(dialog, range(1, 10))])}).directory
    corpus = tag_in_place(directory, lambda row: [["repeat"] * (row["id"] == "mine:0"), [], [], []])
    breakdowns = group_by_meta(corpus, [{"<u>key": f'"><u>{index % 2}', "<u>id": index} for index in range(10)])
    monkeypatch.setattr(
        "galaxy_data.corpus_tools.report.tags.breakdowns.compute_breakdowns", lambda *_: breakdowns
    )
    page = render_page(corpus)
    assert page.names & {"marquee", "u"} == set()
    for text in (MARKUP, "By meta.<u>key", '"><u>1', "Skipped (no value occurs twice): meta.<u>id."):
        assert text in page.text.partition("About the corpus")[0]


def test_only_the_groups_are_sampled_and_the_report_says_so(tagged, monkeypatch):
    monkeypatch.setattr(statistics, "BREAKDOWN_SAMPLE_SIZE", 4)
    text = render_page(tagged).text
    assert "seeded random sample of 4 dialogs" in text and "5 of 10" in text
    assert render_page(tagged).text == text
