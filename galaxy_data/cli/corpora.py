"""The commands that list and download sources, and inspect, verify and export corpora."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument

import galaxy_data
from galaxy_data.cli.options import CorpusArgument, JsonFlag, QuietFlag, RawOption, StringList, declare_option
from galaxy_data.config.choices import ExportFormat


def sources(raw: RawOption = None, as_json: JsonFlag = False) -> None:
    """List the sources, with their sizes, terms and download status."""
    from galaxy_data.cli.rendering.sources import print_sources

    descriptions = galaxy_data.sources(raw)
    if as_json:
        print(json.dumps(descriptions))
    else:
        print_sources(descriptions)


def fetch(
    names: Annotated[StringList, Argument(metavar="[NAME]...", help="Default: all.")] = None,
    source: Annotated[StringList, declare_option("NAME", "The same as a NAME. Repeatable.")] = None,
    raw: RawOption = None,
    quiet: QuietFlag = False,
) -> None:
    """Download the sources that are missing."""
    from galaxy_data.cli.rendering.sources import print_fetch_result

    raw_directory = galaxy_data.fetch([*(names or ()), *(source or ())], raw=raw, quiet=quiet)
    if not quiet:
        print_fetch_result(raw_directory)


@dataclass
class InspectOptions:
    """The field names are parameters of `galaxy_data.inspect`."""

    source: Annotated[str | None, declare_option("NAME", "Dialogs of this source.")] = None
    split: Annotated[str | None, declare_option("NAME", "Dialogs of this split.")] = None
    act: Annotated[str | None, declare_option("NAME", "Dialogs with this act; in a tagged UnDial, this tag.")] = (
        None
    )
    tagged_act: Annotated[str | None, declare_option("NAME", "Dialogs that `tag` gave this act.")] = None
    id: Annotated[str | None, declare_option("ID", "This dialog or Reddit post, or why it was dropped.")] = None
    text: Annotated[str | None, declare_option("TEXT", "Dialogs that contain this text, ignoring case.")] = None
    limit: Annotated[int, declare_option("N", "At most this many dialogs.")] = 5


def inspect(corpus: CorpusArgument, options: InspectOptions, as_json: JsonFlag = False) -> None:
    """Print a corpus's statistics, or some of its dialogs."""
    from galaxy_data.cli.rendering.inspection import print_inspection

    inspection = galaxy_data.inspect(corpus, **vars(options))
    if as_json:
        print(json.dumps(inspection))
    else:
        print_inspection(inspection)


def verify(
    corpus: CorpusArgument,
    others: Annotated[
        list[Path] | None, Argument(metavar="[OTHER]...", help="Corpora to check for leaks to and from CORPUS.")
    ] = None,
    quiet: QuietFlag = False,
) -> None:
    """Check a corpus against its manifest and schema, and against other corpora."""
    from galaxy_data.cli.rendering.corpora import print_verification
    from galaxy_data.common.terminal import print_message
    from galaxy_data.corpus_format.corpus import Corpus

    galaxy_data.verify(corpus, *(others or ()), quiet=quiet)
    if not quiet:
        for directory in (corpus, *(others or ())):
            print_verification(Corpus.open(directory).manifest, directory)
        if others:
            print_message("No training dialog of one matches a held-out dialog of another")


def export(
    corpus: CorpusArgument,
    out: Annotated[Path, declare_option("DIR", "A new or empty directory.")],
    format: Annotated[
        ExportFormat,
        declare_option(
            "|".join(ExportFormat),
            "For the Hub, a classifier, chat models, GALAXY's code or ConvLab-3.",
            case_sensitive=False,
        ),
    ] = ExportFormat.PARQUET,
    source: Annotated[StringList, declare_option("NAME", "Only this source. Repeatable.")] = None,
    split: Annotated[StringList, declare_option("NAME", "Only this split. Repeatable.")] = None,
    quiet: QuietFlag = False,
) -> None:
    """Write a corpus in another format."""
    from galaxy_data.cli.rendering.corpora import print_export_result
    from galaxy_data.corpus_format.corpus import Corpus
    from galaxy_data.corpus_tools.exports.selection import restrict_manifest

    record_counts = galaxy_data.export(corpus, out, format=format, sources=source, splits=split, quiet=quiet)
    if not quiet:
        manifest = restrict_manifest(Corpus.open(corpus).manifest, source, split)
        print_export_result(record_counts, manifest, format, out)
