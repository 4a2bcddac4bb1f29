"""The report's duplicate table, reject samples and word counts."""

import re

from helpers import Built, chats, dialog, write_files

import galaxy_data
from galaxy_data.corpus_tools.report.page import write_report
from galaxy_data.corpus_tools.report.statistics import compute_statistics


def test_duplicates_are_counted_by_source_and_rejects_are_sampled(tmp_path):
    seeds = {"a": [1, 2, 3], "b": [1, 2, 4], "c": [3, 4, 5]}
    write_files(tmp_path, {f"{name}.jsonl": chats(map(dialog, seeds[name])) for name in seeds})
    sources = {name: tmp_path / f"{name}.jsonl" for name in seeds}
    galaxy_data.build_undial(tmp_path / "out", sources=sources, quiet=True, report=False)
    built = Built(tmp_path / "out")

    statistics = compute_statistics(built.corpus)
    assert statistics.duplicate_counts.to_dict("index") == {"b": {"a": 8, "b": 0}, "c": {"a": 4, "b": 4}}
    assert list(statistics.reject_samples) == ["duplicate"]
    sampled_texts = {reject["text"] for reject in statistics.reject_samples["duplicate"]}
    assert len(sampled_texts & built.reasons.keys()) == 6

    write_report(built.corpus)
    page = (built.directory / "report.html").read_text(encoding="utf-8")
    table = page.partition("dropped from")[2].partition("</table>")[0]
    assert re.findall(r"<t[hd]>(\w*)<", table) == ["a", "b", "b", "8", "", "c", "4", "4"]


def test_a_corpus_without_rejects_has_empty_reject_statistics(clean):
    statistics = compute_statistics(clean([dialog(1)]).corpus)
    assert (statistics.duplicate_counts.shape, statistics.reject_samples) == ((0, 0), {})


def test_a_word_is_a_run_of_letters_and_digits(clean):
    statistics = compute_statistics(clean([["I don't know, sorry.", "Gate 12 is over there!"]]).corpus)
    assert statistics.sources["logs"].words_per_turn.tolist() == [5, 5]
