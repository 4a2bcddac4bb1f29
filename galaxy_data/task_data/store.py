"""Task shards: one Arrow file for each split, written once into the cache."""

import tempfile
from importlib import import_module
from pathlib import Path

import msgspec
import pyarrow as pa

from galaxy_data.common.batch_cache import load_cached_batch, save_cached_batch
from galaxy_data.common.cache import compute_cache_key
from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.common.paths import get_cache_directory
from galaxy_data.config.build import ReadConfig
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.manifest import compute_fingerprint
from galaxy_data.corpus_format.schemas import STRING_LIST_TYPE
from galaxy_data.corpus_format.task_dialogs import TaskSplit
from galaxy_data.inputs.archives import extract_in_process
from galaxy_data.inputs.files import InputFile, find_files
from galaxy_data.inputs.input_reader import InputReader

_TURN_TYPE = pa.struct(
    dict.fromkeys(["user", "text", "response", "reference", "state"], pa.string())
    | {
        "domains": STRING_LIST_TYPE,
        "acts": STRING_LIST_TYPE,
        "unified_acts": pa.int32(),
        "booked": STRING_LIST_TYPE,
    }
)
_SCHEMA = pa.schema({"id": pa.string(), "goal": pa.string(), "turns": pa.list_(_TURN_TYPE)})


def load_task_split(task: str, split: str, root: Path) -> TaskSplit:
    """Load `split` of `task` from the cache, or build it from the release in `root`, a directory or an archive."""
    module = import_module(f"galaxy_data.task_data.{task}")
    with prefix_errors(task):
        files = find_files(root, module.FILES)
        path = get_cache_directory() / "tasks" / f"{task}-{split}-{compute_cache_key(files)}.arrow"
        if (batch := load_cached_batch(path)) is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as work_directory, prefix_errors(root):
                input_reader = InputReader(ReadConfig())
                task_split = module.read_task_split(
                    input_reader, _extract_archives(files, module.FILES, input_reader, Path(work_directory)), split
                )
                if not task_split.dialogs:
                    raise GalaxyError(f"the {split} split is empty; see {load_catalog()[task].homepage}")
            task_split.fingerprint = compute_fingerprint(sorted(input_reader.checksums.values()))
            batch = _encode_split(task_split)
            save_cached_batch(path, batch)
    return _decode_split(batch)


def _extract_archives(
    files: list[InputFile], pattern: str, input_reader: InputReader, work_directory: Path
) -> list[InputFile]:
    return extract_in_process(files, pattern, input_reader.settings.limits, work_directory)[0]


def _encode_split(split: TaskSplit) -> pa.RecordBatch:
    metadata = msgspec.to_builtins(split)
    rows = metadata.pop("dialogs")
    for row in rows:
        row["goal"] = msgspec.json.encode(row["goal"])
        for turn in row["turns"]:
            turn["state"] = msgspec.json.encode(turn["state"])
    return pa.RecordBatch.from_pylist(rows, _SCHEMA.with_metadata({"about": msgspec.json.encode(metadata)}))


def _decode_split(batch: pa.RecordBatch) -> TaskSplit:
    rows = batch.to_pylist()
    for row in rows:
        row["goal"] = msgspec.json.decode(row["goal"])
        for turn in row["turns"]:
            turn["state"] = msgspec.json.decode(turn["state"])
    return msgspec.convert(msgspec.json.decode(batch.schema.metadata[b"about"]) | {"dialogs": rows}, TaskSplit)
