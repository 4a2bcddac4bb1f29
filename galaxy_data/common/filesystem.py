"""Directory locks and atomic file writes."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from galaxy_data.common.errors import GalaxyError


@contextmanager
def lock_directory(directory: Path, activity: str) -> Iterator[None]:
    """Hold an exclusive lock on `directory`. Raise GalaxyError, naming `activity`, if it is already locked."""
    lock = FileLock(directory / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise GalaxyError(f"another {activity} is already writing to {directory}; wait for it to end") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replace_atomically(path: Path, *, concurrent: bool = False) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` if the block succeeds, and deleted otherwise.

    The temporary name is fixed by default, so that the next write overwrites what a killed process left.
    Set `concurrent` for a unique name if other processes may write `path` at the same time.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}" if concurrent else f".{path.name}.new")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(contents: Mapping[Path, str | bytes]) -> None:
    """Write all of `contents`, then replace the paths in order, so that a full disk changes no file."""
    with ExitStack() as stack:
        for path, content in reversed(list(contents.items())):  # ExitStack unwinds in reverse order.
            temporary_path = stack.enter_context(replace_atomically(path))
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)
