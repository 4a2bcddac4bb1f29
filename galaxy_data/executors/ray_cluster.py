"""The Ray executor. Ray schedules the tasks, and retries those whose worker or node dies."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from galaxy_data.common.errors import GalaxyError
from galaxy_data.executors.local import TaskExecutor, TaskList
from galaxy_data.executors.tasks import Task, execute_task

_HIGH_MEMORY_TASK_BYTES = 2**31


@contextmanager
def start_ray_executor(address: str | None, worker_count: int) -> Iterator[TaskExecutor]:
    """Yield an executor on the cluster at `address`, or on a new local one with `worker_count` CPUs."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system: listen on loopback only.
    try:
        import ray
    except ImportError:
        if sys.version_info >= (3, 15):
            raise GalaxyError(
                "--engine ray needs Ray, which has no build for Python 3.15 or later: "
                "use --engine local, or install this package with its `ray` extra on Python 3.14"
            ) from None
        raise GalaxyError("--engine ray needs Ray: install this package with its `ray` extra") from None

    owns_connection = not ray.is_initialized()
    if owns_connection:
        local_options = {} if address else {"num_cpus": worker_count, "include_dashboard": False}
        try:
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **local_options)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise GalaxyError(f"cannot use Ray at {address or 'this machine'}: {error}") from None
    remote_function = ray.remote(_execute_on_node)
    high_memory_function = remote_function.options(
        memory=min(_HIGH_MEMORY_TASK_BYTES, ray.cluster_resources().get("memory", 0))
    )

    def execute_tasks(tasks: TaskList) -> Iterator[None]:
        running = [
            (high_memory_function if task.high_memory else remote_function).remote(task, directory)
            for task, directory in tasks
        ]
        try:
            while running:
                finished, running = ray.wait(running)
                yield ray.get(finished[0])
        finally:
            for object_ref in running:
                ray.cancel(object_ref, force=True)

    try:
        yield execute_tasks
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise GalaxyError(
            f"a Ray task failed after its last retry; finished tasks are saved, so run again. {error}"
        ) from None
    finally:
        if owns_connection:
            ray.shutdown()


def _execute_on_node(task: Task[Any], directory: Path) -> None:
    if not directory.parent.is_dir():
        raise GalaxyError(f"a Ray node cannot access {directory.parent}: put --out on a shared file system")
    execute_task(task, directory)
