"""A process pool whose workers exit with their parent."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress

from galaxy_data.common.errors import GalaxyError

WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",
    # By default glibc unmaps each large array when it is freed, so the next allocation page-faults again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


@contextmanager
def start_worker_pool(worker_count: int) -> Iterator[Executor]:
    """Yield a pool of `worker_count` processes, which are killed when the block ends."""
    # loky, unlike multiprocessing, does not re-import the caller's `__main__` in each worker.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
    )
    try:
        yield pool
    except BrokenExecutor:
        raise GalaxyError(
            "a worker process died, perhaps for lack of memory. Finished tasks are saved: "
            "run the command again, with fewer --workers if it recurs"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C and kills its workers.
    sys.setswitchinterval(1e-4)  # A thread that decompresses needs the GIL often, but only briefly.
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent_process = psutil.Process(parent_pid)
        while parent_process.is_running() and parent_process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
