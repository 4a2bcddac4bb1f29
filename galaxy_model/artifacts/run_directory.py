"""Finding, choosing and locking a run directory. This module does not import torch."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.filesystem import lock_directory, write_atomically
from galaxy_model.artifacts.hub import download_from_hub
from galaxy_model.artifacts.records import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    CURVES_FILE,
    DATABASE_FILE,
    METRICS_FILE,
    RESULT_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    BaseRunRecord,
    is_tagger_run,
    read_task,
)
from galaxy_model.runtime.choices import Task

RUNS_DIRECTORY = Path("runs")
_OUTPUT_FILES = (
    RESULT_FILE,
    CHECKPOINT_FILE,
    WEIGHTS_FILE,
    METRICS_FILE,
    CURVES_FILE,
    DATABASE_FILE,
    TOKENIZER_FILE,
)
_REPOSITORY_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


def locate_run(location: str | Path) -> Path:
    """Return a run's directory, downloading it if `location` is a Hub id. `runs/NAME` is always a local path."""
    directory = Path(location).expanduser()
    is_repository_id = isinstance(location, str) and _REPOSITORY_ID.fullmatch(location)
    if not is_repository_id or directory.parent == RUNS_DIRECTORY or directory.parent.exists():
        return directory
    directory = download_from_hub(str(location), [CONFIG_FILE, WEIGHTS_FILE], "It is not a local directory either")
    if (task := read_task(directory)) != Task.ACTS:
        file_names = [TOKENIZER_FILE, DATABASE_FILE] if task else [TOKENIZER_FILE]
        download_from_hub(str(location), file_names, f"The run needs {' and '.join(file_names)}")
    return directory


def locate_weights(directory: Path) -> Path:
    if not (directory / WEIGHTS_FILE).exists():
        raise GalaxyError(f"{directory} has no {WEIGHTS_FILE} yet: resume its training")
    return directory / WEIGHTS_FILE


def choose_run_directory(name: str, record: BaseRunRecord) -> Path:
    """Return the first of `runs/<name>`, `runs/<name>-2`, ... that is empty or holds the same run."""
    candidates = (RUNS_DIRECTORY / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(directory for directory in candidates if _find_differences(directory, record) == [])


def _find_differences(directory: Path, record: BaseRunRecord) -> list[str] | None:
    """Return the identity keys in which the run in `directory` differs from `record`; None if it is no run."""
    if not directory.exists() or (directory.is_dir() and not any(directory.glob("[!.]*"))):
        return []
    try:
        if is_tagger_run(directory) != record.is_tagger:
            return ["task"]
        stored, requested = record.read(directory).get_identity(), record.get_identity()
    except GalaxyError:
        return None
    return [key for key in requested | stored if requested.get(key) != stored.get(key)]


@contextmanager
def lock_run_directory(
    directory: Path, record: BaseRunRecord, files: Mapping[str, str | bytes], overwrite: bool
) -> Iterator[None]:
    """Lock `directory`, which must be empty or hold the same run, and write `record` and `files` into it."""
    differences = _find_differences(directory, record)
    if differences is None:
        raise GalaxyError(f"--out {directory} is not a run directory; name another")
    if differences and not overwrite:
        raise GalaxyError(
            f"--out {directory} holds a run that differs in {', '.join(differences)}; "
            "name another directory, or give --overwrite"
        )
    directory.mkdir(parents=True, exist_ok=True)
    with lock_directory(directory, "training"):
        for name in _OUTPUT_FILES if overwrite else ():
            (directory / name).unlink(missing_ok=True)
        contents = {CONFIG_FILE: record.model_dump_json(indent=1), **files}
        write_atomically({directory / name: content for name, content in contents.items()})
        yield
