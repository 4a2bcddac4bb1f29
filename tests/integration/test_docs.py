"""Runs the manual's examples on the samples. A block with a file name is written to that file.

An `sh` block runs as it is written. A `bash` block needs real data, hours or a cluster, so it is scaled down.
"""

import argparse
import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import REPOSITORY, chats, write_files, zip_directory, zipped

from galaxy_data.common.paths import CORPORA_DIRECTORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"(?ms)^```(\w+) ?(\S*)\n(.*?)^```$")
# The options that need hours, the network or a cluster. Ray and torchrun have tests of their own.
REMOVED_OPTION_PATTERN = re.compile(r" --(?:steps|minutes|batch-size|preset|ray-address) \S+| --raw /shared/raw")


def parse_commands(block):
    return filter(None, (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()))


def make_named_files():
    """Return the made-up content of the files that examples name without showing them."""
    products = {"Kettle Nine": "red", "Lamp Ten": "blue", "Clock Two": "green"}
    tickets = [
        [f"Do you sell anything {colour} for my {room}?", f"For a {room} we have the {name}."]
        for name, colour in products.items()
        for room in ("kitchen", "garage", "hallway")
    ]
    return {
        "tickets.json": json.dumps(list(map(json.loads, chats(tickets).splitlines()))),
        "products.csv": "name,colour\n" + "".join(f"{name},{colour}\n" for name, colour in products.items()),
        "tm1/data.zip": zip_directory(CORPORA_DIRECTORY / "taskmaster1" / "sample"),
        "data.zip": zipped({"chats.jsonl": chats(tickets)}),
    }


def check_script_options(script, arguments, monkeypatch):
    """A benchmark needs the real sources, so it is imported and run only as far as parsing its options."""
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_exit(parser):
        parse_args(parser, arguments)
        sys.exit(0)

    with monkeypatch.context() as patches, pytest.raises(SystemExit, match=r"^0$"):
        patches.syspath_prepend(REPOSITORY / "benchmarks")
        patches.setattr(argparse.ArgumentParser, "parse_args", parse_and_exit)
        runpy.run_path(str(REPOSITORY / script), run_name="__main__")


@pytest.fixture
def run_command(cli):
    def run(*arguments):
        result = cli(*arguments, input="I need something cheap.\n")
        assert result.exit_code == 0, (arguments, result.output)

    return run


@pytest.fixture
def run_scaled_down(run_command, tiny_run, monkeypatch):
    def run(command):
        match command:
            case ["galaxy-data", "train", *options] | ["torchrun", _, _, "-m", "galaxy_data", "train", *options]:
                if "--init" in options and not Path("runs/compact").exists():
                    shutil.copytree(tiny_run, "runs/compact")
                if "--init" not in options and "acts" not in options:
                    options += ["--preset", "tiny", "--out", "runs/compact"]
                run_command("train", *options, "--steps", 2, "--overwrite")
            case ["galaxy-data", *arguments]:
                run_command(*arguments)
            case ["python", script, *arguments]:
                check_script_options(script, arguments, monkeypatch)
            case ["make", target]:
                subprocess.run(["make", "--dry-run", target], cwd=REPOSITORY, check=True, capture_output=True)
            case _:
                assert command[:2] == ["ray", "start"]

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, samples_online, run_command, run_scaled_down, tmp_path):
    write_files(tmp_path, make_named_files())
    for language, file_name, block in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8")):
        if file_name:
            (tmp_path / file_name).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, {})
        elif language == "sh":
            for _, *arguments in parse_commands(block):
                run_command(*arguments)
        elif language == "bash":
            for command in parse_commands(REMOVED_OPTION_PATTERN.sub("", block).replace("/shared/", "")):
                run_scaled_down(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        linked_path = page.parent / target if target else page
        assert linked_path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked_path.read_text(encoding="utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
