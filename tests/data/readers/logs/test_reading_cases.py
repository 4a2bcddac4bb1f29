"""Builds each input of cases.toml through the command line."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from helpers import Built

DIRECTORY = Path(__file__).parent
CASES = tomllib.loads((DIRECTORY / "cases.toml").read_text(encoding="utf-8"))["case"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"])
def test_case_gives_expected_rows(case, cli, tmp_path):
    source = f"--source=x={DIRECTORY / 'inputs' / case['input']}"
    result = cli("build-undial", source, "--out", tmp_path / "out", "--no-report", *case.get("options", []))
    if "error" in case and "dialogs" not in case:
        assert result.exit_code == 1
        assert re.search(case["error"], result.stderr.rpartition(case["input"])[2])
        return
    assert result.exit_code == 0, result.output
    rows = Built(tmp_path / "out").rows
    dialogs = [[f"{turn['speaker']}: {turn['text']}" for turn in row["turns"]] for row in rows]
    if "dialogs" in case:
        assert sorted(dialogs) == sorted(case["dialogs"])
    if "splits" in case:
        actual = zip(dialogs, [row["split"] for row in rows], strict=True)
        assert sorted(actual) == sorted(zip(case["dialogs"], case["splits"], strict=True))
    assert [text for text in case.get("contains", []) if text not in json.dumps(rows)] == []
    assert [text for text in case.get("lacks", []) if text in json.dumps(rows)] == []
    assert [text for text in case.get("output", []) if text not in result.output] == []
