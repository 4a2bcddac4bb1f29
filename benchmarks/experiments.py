"""Utilities shared by the benchmarks that train many runs."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from measure import create_parser

import galaxy_data
from galaxy_data.corpus_format.manifest import is_corpus_directory


def create_experiment_parser(description: str | None) -> argparse.ArgumentParser:
    parser = create_parser(description)
    parser.add_argument("--preset", default="compact")
    parser.add_argument(
        "--jobs", type=int, default=1, help="number of concurrent runs; one does not saturate a GPU"
    )
    return parser


def create_process_pool(job_count: int) -> ProcessPoolExecutor:
    """Return a pool of `job_count` processes that divide the CPU cores between them."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // job_count)))
    return ProcessPoolExecutor(job_count, get_context("spawn"))


def build_if_missing(corpus: str, directory: Path, raw_directory: Path | None, **options: Any) -> Path:
    if not is_corpus_directory(directory):
        getattr(galaxy_data, f"build_{corpus}")(directory, raw=raw_directory, quiet=True, **options)
    return directory
