"""Executors on one machine: in the current process, or in a process pool."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from galaxy_data.common.processes import start_worker_pool
from galaxy_data.executors.tasks import Task, execute_task

TaskList = list[tuple[Task[Any], Path]]


class TaskExecutor(Protocol):
    def __call__(self, tasks: TaskList) -> Iterator[None]:
        """Execute each task into its output directory, yielding once per finished task."""


def execute_in_process(tasks: TaskList) -> Iterator[None]:
    for task, directory in tasks:
        execute_task(task, directory)
        yield


@contextmanager
def start_process_executor(worker_count: int) -> Iterator[TaskExecutor]:
    """Yield an executor that runs `high_memory` tasks on at most half of its `worker_count` processes."""

    def execute_tasks(tasks: TaskList) -> Iterator[None]:
        pending = list(tasks)
        running: dict[Future[None], Task[Any]] = {}
        while pending or running:
            high_memory_count = sum(task.high_memory for task in running.values())
            allow_high_memory = high_memory_count < max(1, worker_count // 2)
            next_item = next((item for item in pending if allow_high_memory or not item[0].high_memory), None)
            if next_item and len(running) <= worker_count:
                pending = [item for item in pending if item is not next_item]
                running[pool.submit(execute_task, *next_item)] = next_item[0]
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                yield future.result()

    with start_worker_pool(worker_count) as pool:
        yield execute_tasks
