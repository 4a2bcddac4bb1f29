"""Chooses an executor from the options `--engine`, `--ray-address` and `--workers`."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self

from loky import cpu_count

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.choices import Engine, parse_choice
from galaxy_data.executors.local import TaskExecutor, execute_in_process, start_process_executor
from galaxy_data.executors.ray_cluster import start_ray_executor


@dataclass(frozen=True)
class ExecutorConfig:
    engine: Engine
    ray_address: str | None
    workers: int | None

    @classmethod
    def parse(cls, engine: Engine | str, ray_address: str | None, workers: int | None) -> Self:
        if workers is not None and workers < 1:
            raise GalaxyError(f"--workers must be at least 1, got {workers}")
        return cls(parse_choice(Engine, engine, "--engine"), ray_address, workers)

    def start(self, is_small_input: bool) -> AbstractContextManager[TaskExecutor]:
        """Unless `workers` is set, a small input runs in this process, which saves starting a pool."""
        if self.engine == Engine.RAY or self.ray_address:
            return start_ray_executor(self.ray_address, self.workers or cpu_count())
        if self.workers == 1 or (self.workers is None and is_small_input):
            return nullcontext(execute_in_process)
        return start_process_executor(self.workers or cpu_count())
