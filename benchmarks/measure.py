"""Whole-process wall time, and the peak memory of a command with all its child processes."""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

GALAXY_DATA_COMMAND = [sys.executable, "-m", "galaxy_data"]
_POLL_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_gib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_gib:.2f} GiB"


def measure_command(*command: object, input_text: str = "") -> Measurement:
    """Run `command`, and exit if it fails. Memory is the sum of RSS, so shared pages count more than once."""
    start_time, peak_bytes = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    assert process.stdin
    with process.stdin:
        process.stdin.write(input_text.encode())
    root = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            process_tree = [root, *root.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_INTERVAL_SECONDS)
    if process.returncode:
        sys.exit(f"command exited with status {process.returncode}: {command}")
    return Measurement(time.perf_counter() - start_time, peak_bytes / 2**30)


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--raw", type=Path, required=True, help="the real sources, one directory each")
    parser.add_argument("--scratch", type=Path, required=True, help="for generated inputs and outputs")
    return parser
