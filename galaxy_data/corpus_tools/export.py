"""The public function `export`."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from galaxy_data.common.errors import translate_os_errors
from galaxy_data.common.paths import PathLike
from galaxy_data.common.terminal import create_progress
from galaxy_data.config.choices import ExportFormat, parse_choice
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_tools.exports.convlab import write_convlab_dataset
from galaxy_data.corpus_tools.exports.job import ExportJob
from galaxy_data.corpus_tools.exports.json_lines import write_galaxy_lines, write_message_lines
from galaxy_data.corpus_tools.exports.parquet import write_dialog_rows, write_turn_rows
from galaxy_data.corpus_tools.exports.selection import restrict_manifest
from galaxy_data.corpus_tools.exports.staging import stage_export

_WRITERS: dict[ExportFormat, Callable[[ExportJob], Counter[str]]] = {
    ExportFormat.PARQUET: write_dialog_rows,
    ExportFormat.TURNS: write_turn_rows,
    ExportFormat.MESSAGES: write_message_lines,
    ExportFormat.GALAXY: write_galaxy_lines,
    ExportFormat.CONVLAB: write_convlab_dataset,
}


@translate_os_errors()
def export(
    corpus: PathLike,
    out: PathLike,
    *,
    format: ExportFormat | str = ExportFormat.PARQUET,
    sources: str | Iterable[str] | None = None,
    splits: str | Iterable[str] | None = None,
    quiet: bool = False,
) -> dict[str, int]:
    """Write a corpus in another format, and return the record count of each split.

    Args:
        corpus: The corpus directory.
        out: A new or empty directory. For `"convlab"`, its name is the dataset's.
        format: `"parquet"`, `"turns"`, `"messages"`, `"galaxy"` or `"convlab"`, in any letter case.
        sources: Only the dialogs of these sources. Default: all.
        splits: Only the dialogs of these splits. Default: all.
        quiet: Show no progress bar or warning.

    Raises:
        GalaxyError: `format`, a source or a split is unknown, no dialog is selected, `out` is not empty, or a
            shard is corrupt.
    """
    write_files = _WRITERS[parse_choice(ExportFormat, format.lower(), "--format")]
    input_corpus = Corpus.open(corpus)
    input_corpus = replace(input_corpus, manifest=restrict_manifest(input_corpus.manifest, sources, splits))
    output_directory = Path(out).expanduser().resolve()
    with stage_export(output_directory) as staging_directory, create_progress(not quiet) as progress:
        job = ExportJob(input_corpus, staging_directory, output_directory.name, progress, quiet)
        record_counts = write_files(job)
    return {split: record_counts[split] for split in input_corpus.manifest.splits}
