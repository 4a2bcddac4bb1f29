"""`preview`: how the start of a user's logs would be read and stored."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from galaxy_data.common.arrow_io import save_batch
from galaxy_data.common.errors import GalaxyError, prefix_errors, translate_os_errors
from galaxy_data.common.paths import PathLike
from galaxy_data.config.build import BuildConfig
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import ShardKind
from galaxy_data.corpus_format.schemas import decode_dialogs
from galaxy_data.inputs.archives import extract_in_process
from galaxy_data.inputs.files import InputFile, find_files, list_unmatched_paths
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.pipeline.build import build_corpus
from galaxy_data.readers.logs import RAW_DIALOGS_NAME, READER
from galaxy_data.readers.logs.sampling import LogSample

_SOURCE_NAME = "logs"


@translate_os_errors()
def preview(
    path: PathLike,
    *,
    act_map: PathLike | None = None,
    config: PathLike | None = None,
    settings: dict[str, Any] | None = None,
    limit: int = 3,
) -> dict[str, Any]:
    """Build the first messages of the logs at `path` in a temporary directory, and describe the result.

    `act_map`, `config` and `settings` are those of `build_unida` and `build_undial`.

    Returns:
        `files`, with the layout and fields of each; `unread_files`; `speakers`, with their sides; up to `limit`
        `dialogs` and `rejects`; `source`, its entry in the manifest, or None; and `is_partial`. If the logs
        cannot be built, `error` says why, and `examples` may hold the values of the first record.
    """
    if limit < 0:
        raise GalaxyError(f"--limit must be at least 0, got {limit}")
    build_config = BuildConfig.resolve(config, settings)
    input_reader, sample = InputReader(build_config.get_read_config()), LogSample()
    result: dict[str, Any] = {"dialogs": [], "rejects": [], "source": None, "error": None}
    with TemporaryDirectory() as directory:
        files = _list_files(Path(path), Path(directory), input_reader)
        try:
            sample.read_jobs(input_reader, READER.plan(files))
            for display_path, line_count in input_reader.line_counts.items():
                if not sample.is_partial or 2 * line_count.malformed_count > line_count.total_count:
                    with prefix_errors(display_path):
                        line_count.check_malformed_share(build_config.limits.malformed_share)
            if not sample.dialogs:
                raise GalaxyError(f"{path} contains no messages in {READER.expected_files}")
            result |= _build_sample(sample, Path(directory), build_config, act_map, limit)
        except GalaxyError as error:
            # In a table that is not sorted by conversation, the first rows may complete no dialog.
            is_inconclusive = sample.is_partial and str(error).startswith("no dialog is left")
            result["error"] = None if is_inconclusive else str(error)
    return result | {
        "files": sample.files,
        "unread_files": sorted(input_reader.unread_files),
        "speakers": [
            {"speaker": speaker, "side": side, "messages": count}
            for (speaker, side), count in sample.speakers.most_common()
        ],
        "examples": sample.examples,
        "is_partial": sample.is_partial,
    }


def _list_files(root: Path, directory: Path, input_reader: InputReader) -> list[InputFile]:
    """Return the files under `root`, with its archives extracted into `directory`."""
    files = find_files(root, READER.files)
    input_files, unmatched_members = extract_in_process(
        files, READER.files, input_reader.settings.limits, directory
    )
    input_reader.unread_files += list_unmatched_paths(root, files) + unmatched_members
    return input_files


def _build_sample(
    sample: LogSample, directory: Path, config: BuildConfig, act_map: PathLike | None, limit: int
) -> dict[str, Any]:
    save_batch(directory / RAW_DIALOGS_NAME, pa.concat_batches(sample.dialogs))
    settings = config.model_dump()
    settings["logs"]["layout"] = None
    manifest = build_corpus(
        "unida" if act_map else "undial",
        directory / "corpus",
        raw=directory,  # It holds no benchmark, so none is read.
        sources={_SOURCE_NAME: directory / RAW_DIALOGS_NAME},
        act_map=act_map,
        settings=settings | {"fractions": {}},
        workers=1,
        report=False,
        quiet=True,
    )
    corpus = Corpus.open(directory / "corpus")

    def read_rows(kind: ShardKind) -> list[dict[str, Any]]:
        rows = []
        for shard, batch in corpus.iterate_all_batches(manifest.select_shards(kind)):
            records = decode_dialogs(batch[:limit]) if kind == "data" else batch[:limit].to_pylist()
            rows += [{"split": shard.split} | record for record in records]
        return rows[:limit]

    source = manifest.sources[_SOURCE_NAME].model_dump(mode="json", exclude={"inputs", "unread_files"})
    return {"dialogs": read_rows("data"), "rejects": read_rows("rejects"), "source": source}
