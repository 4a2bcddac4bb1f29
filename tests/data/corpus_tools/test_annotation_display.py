"""Slots, spans, states and multi-line text, in the terminal and in the report."""

import html
import re

import pytest
from helpers import Built, chats
from html_pages import ParsedPage
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data.cli.rendering.inspection import print_inspection
from galaxy_data.corpus_tools.annotations import format_percent, get_annotation_coverage, split_at_spans
from galaxy_data.corpus_tools.report.statistics import compute_statistics


def make_slot(name, value=None, start=None, end=None, act="inform"):
    return {"act": act, "domain": "hotel", "slot": name, "value": value, "start": start, "end": end}


def print_turn(text, slots=None, state=None):
    turn = {"speaker": "user", "text": text, "acts": None, "slots": slots, "state": state}
    print_inspection({"dialogs": [{"id": "a:1", "split": "test", "turns": [turn]}], "rejects": []})


@given(st.text(max_size=12), st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)).map(sorted), max_size=4))
def test_pieces_rebuild_the_text_and_each_span(text, spans):
    slots = [make_slot(str(index), "", *span) for index, span in enumerate(spans)]
    pieces = split_at_spans(text, [*slots, make_slot("without_span")])
    assert "".join(piece.text for piece in pieces) == text
    for index, (start, end) in enumerate(spans):
        assert "".join(piece.text for piece in pieces if f"hotel.{index}" in piece.slot_names) == text[start:end]


def test_terminal_shows_slots_and_state(capsys):
    slots = [
        make_slot("area", "north", 6, 11),
        make_slot("phone", act="request"),
        make_slot("x", "\x1b", act=None),
    ]
    print_turn("🙂 The north", slots, [{"domain": "hotel", "slot": "area", "value": "north"}])
    assert capsys.readouterr().out.splitlines()[2:] == [
        "    user: 🙂 The north",
        "          slots: inform hotel.area=north; request hotel.phone; hotel.x=\\x1b",
        "          state: hotel.area=north",
    ]


def test_terminal_underlines_the_span(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    print_turn("🙂 The north, [red]please", [make_slot("area", "north", 6, 11)])
    assert "🙂 The \x1b[1;4mnorth\x1b[0m, [red]please" in capsys.readouterr().out


def test_terminal_keeps_line_breaks_and_indentation_behind_a_margin(capsys):
    print_turn("if x:\n    run()\n  system: hello")
    assert capsys.readouterr().out.splitlines()[2:] == [
        "    user: if x:",
        "        |     run()",
        "        |   system: hello",
    ]


def test_report_keeps_line_breaks_and_sets_code_in_monospace(build):
    texts = ["This fails for me:\n```\nif a < b:\n    run()\n```", "Hello,\n\nplease try it again."]
    built = build("mine", {"a.jsonl": chats([texts])}, report=True)
    page = (built.directory / "report.html").read_text(encoding="utf-8")
    assert f'<div class="text code">{html.escape(texts[0])}</div>' in page
    assert f'<div class="text">{texts[1]}</div>' in page


def test_report_highlights_each_span_of_the_sample_dialogs(samples):
    sources = compute_statistics(Built(samples["unida"]).corpus).sources
    turns = [turn for source in sources.values() for row in source.examples for turn in row["turns"][:12]]
    expected = {
        turn["text"][slot["start"] : slot["end"]]
        for turn in turns
        for slot in turn["slots"] or ()
        if slot["start"] is not None
    }
    path = samples["unida"] / "report.html"
    marked = re.findall(r'<mark title="[^"]*">([^<]*)', path.read_text(encoding="utf-8"))
    assert set(map(html.unescape, marked)) == expected != set()
    assert all(text in ParsedPage(path).text for text in ("Annotation coverage", "slots: ", "state: "))


def test_inspect_prints_the_annotation_coverage(samples, cli):
    rows = [line.split() for line in cli("inspect", samples["unida"]).stdout.splitlines()]
    assert ["dailydialog", "train", "100%", "0%", "0%", "0%", "100%", "0%", "0%"] in rows
    coverage = get_annotation_coverage(Built(samples["undial"]).manifest)
    assert "taskmaster1" in coverage and "coqa" not in coverage


@pytest.mark.parametrize(
    ("fraction", "expected"), [(0, "0%"), (0.001, "<1%"), (0.456, "46%"), (0.999, ">99%"), (1, "100%")]
)
def test_percent_never_rounds_to_none_or_all(fraction, expected):
    assert format_percent(fraction) == expected
