"""Renders the results of the build commands, `verify` and `export`."""

from pathlib import Path

from galaxy_data.common.terminal import format_counts, print_message, print_table
from galaxy_data.config.choices import ExportFormat
from galaxy_data.corpus_format.directory import REPORT_FILE
from galaxy_data.corpus_format.manifest import Manifest


def print_build_result(manifest: Manifest, directory: Path) -> None:
    print_manifest(manifest)
    print_message(f"Wrote {directory}")
    if (directory / REPORT_FILE).expanduser().exists():
        print_message(f"Look at {directory / REPORT_FILE}")


def print_verification(manifest: Manifest, directory: Path) -> None:
    dialog_count = sum(manifest.splits.values())
    print_message(f"{directory} is valid: {len(manifest.shards):,} shards, {dialog_count:,} dialogs")


def print_export_result(
    record_counts: dict[str, int], manifest: Manifest, export_format: ExportFormat, directory: Path
) -> None:
    print_table(["split", "records"], record_counts.items())
    if export_format == ExportFormat.GALAXY:
        print_message(
            "`act_list` follows the order of the paper's table; GALAXY's release does not publish its own."
        )
    if manifest.tagged_by:
        print_message("`tagged_acts` and `tagged_act_probabilities` are model-labelled.")
    if restricted_sources := manifest.restricted_sources:
        print_message(f"Not redistributable: {', '.join(restricted_sources)}. Select the others with --source.")
    print_message(f"Wrote {directory}")


def print_unread_files(relative_paths: list[str], prefix: str = "", max_count: int = 10) -> None:
    if relative_paths:
        remainder = f" and {len(relative_paths) - max_count:,} more" if len(relative_paths) > max_count else ""
        print_message(f"{prefix}not read: {', '.join(relative_paths[:max_count])}{remainder}")


def print_manifest(manifest: Manifest) -> None:
    rows = (
        [
            name,
            source.dialogs.written,
            source.utterances.read,
            source.utterances.kept,
            format_counts(source.utterances.dropped),
        ]
        for name, source in manifest.sources.items()
    )
    print_table(["source", "dialogs\nwritten", "utterances\nread", "kept", "dropped"], rows)
    for name, source in manifest.sources.items():
        print_unread_files(source.unread_files, f"{name}: ")
        if source.masked:
            print_message(f"Masked in {name}: {format_counts(source.masked)}")
    for reason in dict.fromkeys(manifest.left_out.values()):
        names = [name for name in manifest.left_out if manifest.left_out[name] == reason]
        print_message(f"Left out ({reason}): {', '.join(names)}")
    for name, benchmark in manifest.benchmarks.items():
        if benchmark.checked:
            print_message(f"{name}: {sum(benchmark.found_in_train.values()):,} matching dialogs kept out of train")
        else:
            print_message(f"{name}: not available, so not checked for leaks")
    print_message(f"Dialogs: {', '.join(f'{split} {count:,}' for split, count in manifest.splits.items())}")
