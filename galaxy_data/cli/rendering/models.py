"""Renders the results of `train`, `evaluate`, `tag` and `demo`. This module does not import torch."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from galaxy_data.common.terminal import format_counts, print_message, print_table
from galaxy_data.corpus_format.directory import REPORT_FILE
from galaxy_data.corpus_format.manifest import Manifest
from galaxy_model.artifacts.records import RunRecord, TaggerRecord

if TYPE_CHECKING:
    from galaxy_data.task_data.corpus_task import TaskSummary
    from galaxy_model.training.trainer import TrainingResult


_SHOWN_VALUE_COUNT = 4


def print_task_summary(summary: "TaskSummary") -> None:
    rows = (
        [
            item.column.domain,
            item.column.header,
            item.column.slot,
            item.column.role,
            item.placeholder_count,
            format_counts(dict(item.user_value_counts.most_common(_SHOWN_VALUE_COUNT))),
        ]
        for item in summary.columns
    )
    print_table(["domain", "column", "slot", "role", "in replies", "asked for most (dialogs)"], rows)
    print_message(
        f"States of {summary.dialog_count:,} training dialogs: "
        f"{summary.annotated_dialog_count:,} from the corpus, "
        f"{summary.dialog_count - summary.annotated_dialog_count:,} derived by matching the tables' values. "
        f"{summary.constrained_dialog_count:,} dialogs search a table."
    )


def print_training_plan(record: RunRecord | TaggerRecord, directory: Path) -> None:
    print_table(
        ["corpus", "training examples", "dialogs left out as leaks"],
        ([name, corpus.examples, corpus.dialogs_left_out] for name, corpus in record.corpora.items()),
    )
    if isinstance(record, TaggerRecord):
        print_message(f"Training an act tagger in {directory}, for {record.settings.steps:,} steps")
        return
    settings = record.settings
    limits = [
        f"{value:,g} {unit}" for unit, value in (("steps", settings.steps), ("minutes", settings.minutes)) if value
    ]
    print_message(f"Training {settings.preset} in {directory}, for {' or '.join(limits)}")


def print_training_result(result: "TrainingResult") -> None:
    """Print the best validation metrics and the throughput. Under torchrun, only the main process prints."""
    if not result.is_main_process:
        return
    print_table(["best validation", ""], result.best.items())
    throughput = result.examples / result.seconds
    print_message(f"Wrote {result.directory}: {result.steps:,} steps, {throughput:,.1f} examples/s")


def print_tagging_result(manifest: Manifest, directory: Path) -> None:
    turn_count = sum(source.utterances.written for source in manifest.sources.values())
    print_message(f"Wrote {directory}: {turn_count:,} turns, with model-labelled acts")
    if (directory / REPORT_FILE).exists():
        print_message(f"Look at {directory / REPORT_FILE}")


def print_demo_result(directory: Path) -> None:
    unida, tagged, run = directory / "unida", directory / "tagged", directory / "run"
    print_message(
        f"\nThe dialogs are made up, and too few to learn from. Next:\n"
        f"  open {unida / 'report.html'}, {tagged / 'report.html'} and {run / 'curves.png'}\n"
        f"  galaxy-data inspect {unida} --act request\n"
        f"  galaxy-data build-unida    # the real corpus; it downloads its sources"
    )


def print_evaluation(evaluation: dict[str, Any]) -> None:
    """Print the result of `galaxy_data.evaluate`: either metrics, or the turns of one dialog."""
    if turns := evaluation.get("turns"):
        print_table(list(turns[0]), (list(turn.values()) for turn in turns), show_lines=True)
        return
    scalar_rows = (
        [name, f"{value:.5g}" if isinstance(value, float) else "none" if value is None else str(value)]
        for name, value in evaluation.items()
        if not isinstance(value, dict)
    )
    print_table(["", ""], scalar_rows)
    if "f1_by_act" in evaluation:
        print_table(["act", "F1"], evaluation["f1_by_act"].items())
        source_rows = ([name, *scores.values()] for name, scores in evaluation["f1_by_source"].items())
        print_table(["source", "micro-F1", "macro-F1"], source_rows)
    if "domains" in evaluation:
        domain_rows = ([name, *map(str, scores.values())] for name, scores in evaluation["domains"].items())
        print_table(["domain", "Inform", "Success"], domain_rows)
