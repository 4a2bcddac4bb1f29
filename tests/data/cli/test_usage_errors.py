"""Exit codes and messages for invalid commands, and the CLI's startup imports."""

import subprocess
import sys

import pytest
from helpers import Built

from galaxy_data.config.catalog import load_catalog


def test_a_missing_source_fails_the_build_without_allow_missing(cli, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/sgd").symlink_to(load_catalog()["sgd"].sample_directory)
    arguments = ("build-unida", "--raw", tmp_path / "raw", "--out", tmp_path / "out")
    result = cli(*arguments)
    assert (result.exit_code, "multiwoz, frames" in result.stderr) == (1, True)
    assert "Left out (not found): multiwoz" in cli(*arguments, "--allow-missing").stdout
    assert Built(tmp_path / "out").manifest.left_out["star"] == "not found"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build-unida --source sdg", "unknown source 'sdg'"),
        ("build-unida --source reddit", "build-undial"),
        ("build-unida --sample --workers 0", "--workers"),
        ("build-undial --sample --fraction woz=2", "fractions.woz"),
        ("build-undial --sample --config none.toml", "none.toml"),
        ("build-undial --raw nowhere", "no such directory"),
        ("train", "run `galaxy-data build-unida`"),
        ("train --preset huge", "preset"),
        ("evaluate nowhere", "not a run"),
    ],
)
def test_invalid_arguments_print_a_one_line_error(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments.split())
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


def test_cli_module_imports_no_slow_dependency():
    code = "import sys, galaxy_data.cli; print(*{'torch', 'pyarrow', 'numpy', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
