"""Trains on CamRest as a user's own task, from plain messages and a CSV, and scores against its true labels."""

import argparse
import csv
import json
from pathlib import Path
from typing import Any

import galaxy_data
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import SPLITS
from galaxy_data.corpus_format.task_dialogs import DONT_CARE, DialogState, TaskSplit
from galaxy_data.corpus_format.task_tables import load_tables
from galaxy_data.task_data.corpus_task import CorpusTaskReader
from galaxy_data.task_data.store import load_task_split
from galaxy_data.workflows.releases import locate_task_release
from galaxy_model.scoring.predictions import align_predictions, read_predictions
from galaxy_model.scoring.table_task import score_offers


def write_user_files(splits: dict[str, TaskSplit], directory: Path) -> tuple[Path, Path]:
    """Write the texts of all dialogs, without any label, and the database. Return the two paths."""
    directory.mkdir(parents=True, exist_ok=True)
    messages_path, table_path = directory / "messages.jsonl", directory / "restaurants.csv"
    with messages_path.open("w", encoding="utf-8") as file:
        for name, split in splits.items():
            for dialog in split.dialogs:
                messages = [
                    {"role": role, "content": text}
                    for turn in dialog.turns
                    for role, text in (("user", turn.user), ("assistant", turn.text))
                ]
                print(json.dumps({"id": dialog.id, "split": name, "messages": messages}), file=file)
    rows = splits["train"].database["restaurant"]
    with table_path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
    return messages_path, table_path


def score_derived_states(derived: TaskSplit, gold: TaskSplit) -> dict[str, Any]:
    """Return the percentage of turns whose derived food, area and price range all equal the release's."""

    def get_constraints(state: DialogState, ignored_value: str | None) -> dict[str, str]:
        slots = state.get("restaurant", {})
        return {slot: value for slot, value in slots.items() if slot != "name" and value != ignored_value}

    gold_turns = {dialog.id: dialog.turns for dialog in gold.dialogs}
    # A dialog that the build cut or shortened cannot be aligned.
    state_pairs = [
        (derived_turn.state, gold_turn.state)
        for dialog in derived.dialogs
        if len(turns := gold_turns.get(dialog.id.partition(":")[2], ())) == len(dialog.turns)
        for derived_turn, gold_turn in zip(dialog.turns, turns, strict=True)
    ]
    return {"turns": len(state_pairs)} | {
        name: round(
            100
            * sum(get_constraints(left, ignored) == get_constraints(right, ignored) for left, right in state_pairs)
            / len(state_pairs),
            2,
        )
        for name, ignored in (("state_accuracy", None), ("state_accuracy_without_dontcare", DONT_CARE))
    }


def score_run(run: Path, release: Path, gold: TaskSplit, split: str) -> dict[str, Any]:
    """Return the benchmark metrics of `run`, and the share of requests that get a matching restaurant."""
    metrics = galaxy_data.evaluate(run, task="camrest", raw=release, split=split, quiet=True)
    pairs = align_predictions(gold.dialogs, read_predictions(Path(metrics["predictions"])))
    paper_metrics = galaxy_data.evaluate(
        run, task="camrest", raw=release, split=split, gold_history=True, quiet=True
    )
    return {
        "offers": score_offers(pairs, load_tables(gold.database)),
        "end to end": metrics,
        "gold history": paper_metrics,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raw", type=Path, help="the CamRest release, or its parent; default: the download cache")
    parser.add_argument("--scratch", type=Path, required=True, help="for the messages, the corpus and the run")
    limits = parser.add_mutually_exclusive_group()
    limits.add_argument("--minutes", type=float, default=10)
    limits.add_argument("--steps", type=int, help="0 only scores the derived states")
    parser.add_argument("--preset")
    parser.add_argument("--init", type=Path, help="a run pre-trained with --without-benchmark camrest")
    parser.add_argument("--supervised", type=Path, help="a run of `train --task camrest`, scored in the same way")
    parser.add_argument("--split", choices=SPLITS[1:], default="test")
    args = parser.parse_args()

    release = locate_task_release("camrest", args.raw, quiet=True)
    splits = {name: load_task_split("camrest", name, release) for name in SPLITS}
    messages_path, table_path = write_user_files(splits, args.scratch)
    corpus_path = args.scratch / "corpus"
    galaxy_data.build_undial(corpus_path, sources={"logs": messages_path}, overwrite=True, workers=1, quiet=True)
    derived = CorpusTaskReader.from_files(Corpus.open(corpus_path), table_path).load_split("train")
    results = {"derived states of the train split": score_derived_states(derived, splits["train"])}
    if args.steps != 0:
        run = galaxy_data.train(
            args.scratch / "run",
            task_corpus=corpus_path,
            database=table_path,
            init=args.init,
            preset=args.preset,
            steps=args.steps,
            minutes=None if args.steps else args.minutes,
            quiet=True,
        ).directory
        results["own task"] = score_run(run, release, splits[args.split], args.split)
    if args.supervised:
        results["supervised"] = score_run(args.supervised, release, splits[args.split], args.split)
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
