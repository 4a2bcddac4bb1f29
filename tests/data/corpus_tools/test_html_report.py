import shutil

from helpers import chat, lines
from html_pages import MARKUP, ParsedPage

import galaxy_data


def test_markup_in_a_dialog_is_escaped_in_the_report_and_the_terminal(build, cli):
    records = [chat("<u>id\x1b", ["Hello there.", MARKUP]), chat("b", ["<script>alert(1)</script>"])]
    built = build("mine", {"a.jsonl": lines(records)}, report=True)
    page = ParsedPage(built.directory / "report.html")
    assert page.names & {"script", "marquee", "u", "src", "href"} == set()
    for text in (MARKUP, "<script>alert(1)</script>", "<u>id"):
        assert text in page.text
    output = cli("inspect", built.directory, "--text", "SAY <").stdout
    assert output == f"\nmine:<u>id\\x1b (train)\n    user: Hello there.\n  system: {MARKUP}\n"


def test_report_has_each_section(samples):
    page = ParsedPage(samples["unida"] / "report.html")
    for text in ("Act transitions", "notify_success", "142,968", "Benchmark overlaps"):
        assert text in page.text


def test_rebuild_without_a_report_removes_the_stale_report(samples, tmp_path):
    directory = shutil.copytree(samples["unida"], tmp_path / "out")
    galaxy_data.build_unida(directory, sample=True, sources=["sgd"], overwrite=True, report=False, quiet=True)
    assert not (directory / "report.html").exists()


def test_report_of_own_logs_lists_masked_details_and_unread_files(build):
    records = [chat("a", ["Please write to made.up@example.com today.", "We will do that."])]
    built = build("mine", {"a.jsonl": lines(records), "<u>scan.pdf": b"%PDF-1.7\0"}, report=True)
    page = ParsedPage(built.directory / "report.html")
    assert "mineemail\N{NO-BREAK SPACE}1" in page.text.partition("Masked details")[2]
    assert "<u>scan.pdf" in page.text.partition("Files that were not read")[2]
    assert "made.up@" not in page.text and "Beside the paper" not in page.text
