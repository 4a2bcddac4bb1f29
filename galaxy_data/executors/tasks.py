"""A task is a function call that writes an output directory, named by its cache key and created atomically."""

import gc
import shutil
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, get_type_hints

import msgspec

from galaxy_data.common.cache import compute_cache_key
from galaxy_data.common.errors import prefix_errors

_RESULT_FILE = "result.json"


@dataclass(frozen=True)
class TaskResult[R]:
    directory: Path
    result: R


@dataclass
class Task[R]:
    function: Callable[..., R]
    arguments: tuple[Any, ...]
    source: str | None = None
    """The source name that prefixes the task's error messages."""
    high_memory: bool = False
    """Whether the task may allocate a decompression window of up to 2 GiB."""

    @classmethod
    def create[**P](cls, function: Callable[Concatenate[Path, P], R], *args: P.args, **_: P.kwargs) -> "Task[R]":
        """Create a task that calls `function(output_directory, *args)`, with `args` type-checked."""
        return cls(function, args)

    def get_output_directory(self, work_directory: Path) -> Path:
        return work_directory / f"{self.function.__name__}-{compute_cache_key(self.arguments)}"

    def load_result(self, directory: Path) -> TaskResult[R]:
        """Decode the result stored in `directory` as the return type of `function`."""
        result_type = get_type_hints(self.function)["return"]
        return TaskResult(
            directory, msgspec.json.decode((directory / _RESULT_FILE).read_bytes(), type=result_type)
        )


def execute_task(task: Task[Any], directory: Path) -> None:
    """Run `task` in a temporary directory, and rename it to `directory` on success."""
    attempt_directory = directory.with_name(f"attempt-{uuid.uuid4().hex}")
    attempt_directory.mkdir()
    # Readers allocate millions of acyclic objects; cyclic garbage collection would double their run time.
    gc_was_enabled = gc.isenabled()
    gc.disable()
    try:
        with prefix_errors(task.source) if task.source else nullcontext():
            result = task.function(attempt_directory, *task.arguments)
        (attempt_directory / _RESULT_FILE).write_bytes(msgspec.json.encode(result))
        if not directory.exists():  # Ray may retry a task whose first attempt succeeded.
            attempt_directory.rename(directory)
    finally:
        shutil.rmtree(attempt_directory, ignore_errors=True)
        if gc_was_enabled:
            gc.enable()
