"""Builds each input of cases/cleaning.toml through the command line, with the default profile."""

import json
import tomllib
from pathlib import Path

import pytest
from helpers import Built

DIRECTORY = Path(__file__).parent / "cases"
CASES = tomllib.loads((DIRECTORY / "cleaning.toml").read_text(encoding="utf-8"))["case"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["note"])
def test_case_gives_expected_rows(case, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(DIRECTORY / "inputs")
    options = ["--out", tmp_path / "out", "--no-report", *case.get("options", [])]
    result = cli("build-undial", f"--source=x={case['input']}", *options)
    assert result.exit_code == 0, result.output
    rows = Built(tmp_path / "out").rows
    if "dialogs" in case:
        dialogs = [[f"{turn['speaker']}: {turn['text']}" for turn in row["turns"]] for row in rows]
        assert sorted(dialogs) == sorted(case["dialogs"])
    assert [text for text in case.get("contains", []) if text not in json.dumps(rows)] == []
    assert [text for text in case.get("lacks", []) if text in json.dumps(rows)] == []
