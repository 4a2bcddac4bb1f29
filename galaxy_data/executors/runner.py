"""Running a stage's tasks on an executor, reusing the results of earlier runs."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rich.progress import Progress

from galaxy_data.executors.local import TaskExecutor
from galaxy_data.executors.tasks import Task, TaskResult


@dataclass
class TaskRunner:
    work_directory: Path
    executor: TaskExecutor
    progress: Progress
    retained_directories: set[Path] = field(default_factory=set)
    """The task directories that `remove_unused` keeps."""
    reused_count: int = 0
    """The number of tasks whose results already existed."""

    def run[R](self, title: str, tasks: list[Task[R]]) -> list[TaskResult[R]]:
        """Execute the `tasks` that have no output directory yet, and return all results in order."""
        directories = [task.get_output_directory(self.work_directory) for task in tasks]
        unique_tasks = dict(zip(directories, tasks, strict=True))
        pending = [(task, directory) for directory, task in unique_tasks.items() if not directory.exists()]
        self.retained_directories.update(directories)
        self.reused_count += len(unique_tasks) - len(pending)
        if pending:
            progress_id = self.progress.add_task(
                title, total=len(unique_tasks), completed=len(unique_tasks) - len(pending)
            )
            for _ in self.executor(pending):
                self.progress.advance(progress_id)
        return [task.load_result(directory) for task, directory in zip(tasks, directories, strict=True)]

    def run_groups[R](self, title: str, groups: list[list[Task[R]]]) -> list[list[TaskResult[R]]]:
        """Run all `groups` as one stage, and return the results grouped in the same way."""
        results = iter(self.run(title, [task for group in groups for task in group]))
        return [[next(results) for _ in group] for group in groups]

    def remove_unused(self) -> None:
        """Delete every entry of `work_directory` that is not in `retained_directories`."""
        for directory in set(self.work_directory.iterdir()) - self.retained_directories:
            # Rename first, so that a partially deleted directory is never mistaken for a finished task.
            shutil.rmtree(directory.rename(directory.with_name(f"attempt-{directory.name}")), ignore_errors=True)
        if not self.retained_directories:
            with suppress(OSError):
                self.work_directory.rmdir()
