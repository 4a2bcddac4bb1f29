"""Renders the result of `inspect`."""

from typing import Any

from rich.text import Text

from galaxy_data.cli.rendering.corpora import print_manifest
from galaxy_data.common.terminal import create_console, escape_control_characters, print_message, print_table
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS
from galaxy_data.corpus_format.manifest import Manifest
from galaxy_data.corpus_tools.annotations import (
    COVERAGE_COLUMNS,
    format_percent,
    format_slots,
    get_annotation_coverage,
    split_at_spans,
)

# A text's later lines carry a margin, so that they cannot be mistaken for a turn or an annotation.
_LINE_BREAK = "\n        | "
_ANNOTATION_INDENT = " " * 10


def print_inspection(inspection: dict[str, Any]) -> None:
    """Print the result of `galaxy_data.inspect`: either statistics, or dialogs and rejects."""
    if "manifest" in inspection:
        _print_statistics(inspection)
        return
    for dialog in inspection["dialogs"]:
        _print_dialog(dialog)
    for reject in inspection["rejects"]:
        original = f" of {reject['duplicate_of']}" if reject["duplicate_of"] else ""
        location = f"{reject['id']}, turn {reject['source_turn']}"
        print_message(_format_text(f"Dropped, {reject['reason']}{original}: {location}: {reject['text']}"))
    if not (inspection["dialogs"] or inspection["rejects"]):
        print_message("No dialog matches.")


def _print_statistics(statistics: dict[str, Any]) -> None:
    manifest = Manifest(**statistics["manifest"])
    print_manifest(manifest)
    print_table(
        ["source", "words per turn"], ([name, round(mean)] for name, mean in statistics["words_a_turn"].items())
    )
    if coverage := get_annotation_coverage(manifest):
        print_message("Share of turns that the source annotates:")
        print_table(
            ["source", "split", *map("\n".join, COVERAGE_COLUMNS)],
            (
                [name, split, *map(format_percent, shares)]
                for name, splits in coverage.items()
                for split, shares in splits.items()
            ),
        )
    if statistics["acts"]:
        print_table(["act", "turns"], statistics["acts"].items())
    if "tagged_acts" in statistics:
        print_message("Model-labelled:")
        act_counts = {
            act: [statistics["tagged_acts"][speaker].get(act, 0) for speaker in SPEAKERS] for act in ACTS
        }
        print_table(
            ["tagged act", *(f"{speaker} turns" for speaker in SPEAKERS)],
            ([act, *counts] for act, counts in act_counts.items() if any(counts)),
        )
        print_table(["outcome", "dialogs"], statistics["outcomes"].items())


def _print_dialog(dialog: dict[str, Any]) -> None:
    console = create_console()
    print_message(f"\n{_format_text(dialog['id'])} ({dialog['split']})")
    for index, turn in enumerate(dialog["turns"]):
        line = Text(f"  {turn['speaker']:>6}: ")
        for segment in split_at_spans(turn["text"], turn["slots"]):
            line.append(_format_text(segment.text), "bold underline" if segment.slot_names else None)
        line.append(_format_acts(dialog, index))
        for field in ("slots", "state"):
            if turn[field]:
                line.append(f"\n{_ANNOTATION_INDENT}{field}: {_format_text(format_slots(turn[field]))}", "dim")
        console.print(line, soft_wrap=True)


def _format_acts(dialog: dict[str, Any], turn_index: int) -> str:
    acts = dialog["turns"][turn_index]["acts"]
    text = "" if acts is None else f"  [{', '.join(acts)}]"
    if predicted_acts := "predicted_acts" in dialog and dialog["predicted_acts"][turn_index]:
        text += f"  (predicted: {', '.join(predicted_acts)})"
    if "tagged_acts" in dialog:
        tags = zip(dialog["tagged_acts"][turn_index], dialog["tagged_act_probabilities"][turn_index], strict=True)
        labels = ", ".join(f"{act} {probability:.2f}" for act, probability in tags)
        text += f"  (model-labelled: {labels or 'no act'})"
    return text


def _format_text(text: str) -> str:
    return escape_control_characters(text).replace("\n", _LINE_BREAK)
