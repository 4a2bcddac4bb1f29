"""Renders the result of `preview`."""

from typing import Any

from galaxy_data.cli.rendering.corpora import print_unread_files
from galaxy_data.cli.rendering.inspection import print_inspection
from galaxy_data.common.terminal import format_counts, print_message, print_table

_MAX_SPEAKERS = 12


def print_preview(preview: dict[str, Any]) -> None:
    names_by_description: dict[str, list[str]] = {}
    for file in preview["files"]:
        fields = "".join(f"\n  {field}: {path}" for field, path in file["fields"].items())
        description = f"{file['container']}, layout {file['layout']}{fields}"
        names_by_description.setdefault(description, []).append(file["name"])
    for description, (name, *others) in names_by_description.items():
        print_message(f"{name}{f' and {len(others)} more' if others else ''}: {description}")
    print_unread_files(preview["unread_files"], "Files ")
    if preview["examples"]:
        print_table(["field", "in the first record"], preview["examples"].items())
    if speakers := preview["speakers"]:
        print_table(
            ["speaker", "side or reason", "messages"], [[*row.values()] for row in speakers[:_MAX_SPEAKERS]]
        )
        if len(speakers) > _MAX_SPEAKERS:
            print_message(f"--json lists {len(speakers) - _MAX_SPEAKERS:,} more speakers.")
    if source := preview["source"]:
        if preview["dialogs"] or preview["rejects"]:
            print_inspection(preview)
        counts = source["utterances"]
        scope = f"{'The first' if preview['is_partial'] else 'All'} {counts['read']:,} messages"
        print_message(f"\n{scope} give {source['dialogs']['written']:,} dialogs.")
        print_message(f"Dropped: {format_counts(counts['dropped']) or 'nothing'}")
        print_message(f"Masked: {format_counts(source['masked']) or 'nothing'}")
    elif not preview["error"]:
        print_message("The first messages complete no dialog. A build also reads the rest.")
