"""Fine-tuning results on the three benchmarks, with the pre-training they need. Finished runs are skipped."""

import argparse
import json
from concurrent.futures import Future
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from experiments import build_if_missing, create_experiment_parser, create_process_pool

import galaxy_data
from galaxy_data.corpus_format.card import format_markdown_table


class Pretraining(NamedTuple):
    method: str
    steps: int


class Row(NamedTuple):
    pretraining: Pretraining | None
    options: dict[str, Any]
    seed_count: int = 1
    settings: dict[str, Any] = {}


_SHORT, _LONG = Pretraining("full", 1400), Pretraining("full", 5000)
_PRETRAININGS = {"long-full": _LONG, "full": _SHORT, "multi": Pretraining("multi", 1400), "no-pre-training": None}
ROWS = {
    "long": Row(_SHORT, {"task": "multiwoz", "steps": 5000}, settings={"dropout": 0}),
    "1185-steps": Row(None, {"task": "multiwoz", "steps": 1185}),
    **{
        f"80-dialogs-{name}": Row(pretraining, {"task": "multiwoz", "dialogs": 80, "steps": 200}, 3)
        for name, pretraining in _PRETRAININGS.items()
    },
    **{
        f"400-dialogs-{name}": Row(pretraining, {"task": "multiwoz", "dialogs": 400, "steps": 400}, 2)
        for name, pretraining in _PRETRAININGS.items()
        if name != "multi"
    },
    "kvret": Row(_SHORT, {"task": "kvret", "steps": 1185}),
    "camrest": Row(_SHORT, {"task": "camrest", "steps": 632}),
}


def run_pretraining(
    directory: Path, pretraining: Pretraining, corpora: dict[str, Path], args: argparse.Namespace
) -> None:
    """Pre-train without MultiWOZ, so that the rows with few dialogs can start from the run."""
    steps = min(pretraining.steps, args.max_steps)
    settings = {"validation_examples": 256, "validate_every": steps}
    galaxy_data.train(
        directory,
        **corpora,
        method=pretraining.method,
        steps=steps,
        batch_size=16,
        without_benchmarks=["multiwoz"],
        preset=args.preset,
        settings=settings,
        quiet=True,
    )


def run_finetuning(directory: Path, init: Path | None, row: Row, seed: int, args: argparse.Namespace) -> None:
    """Train, keep the last weights, and score them on the test split."""
    options = row.options | {"steps": min(row.options["steps"], args.max_steps)}
    settings = {"validation_examples": 64, "validate_every": options["steps"]} | row.settings
    galaxy_data.train(
        directory, init=init, raw=args.raw, preset=args.preset, seed=seed, settings=settings, quiet=True, **options
    )
    task = options["task"]
    scores = galaxy_data.evaluate(
        directory,
        examples=args.few_shot_test_dialogs if "dialogs" in options else 0,
        gold_history=task != "multiwoz",
        beams=5 if task == "kvret" else 1,
        quiet=True,
    )
    (directory / "scores.json").write_text(json.dumps(scores))


def format_row(name: str, directories: list[Path]) -> list[str]:
    """Format the means over the seeds, and each seed's combined score."""
    runs = [json.loads((directory / "scores.json").read_bytes()) for directory in directories]
    keys = [*list(runs[0])[:4], "joint_goal_accuracy", "domain_accuracy"]
    means = [f"{mean(scores[key] for scores in runs):.1f}" if key in runs[0] else "" for key in keys]
    return [name, *means, ", ".join(f"{scores['combined']:.1f}" for scores in runs)]


def main() -> None:
    parser = create_experiment_parser(__doc__)
    parser.add_argument("--row", action="append", choices=ROWS, help="default: all")
    parser.add_argument("--max-steps", type=int, default=_LONG.steps, help="shortens every run, for a trial")
    parser.add_argument("--few-shot-test-dialogs", type=int, default=400, help="a seeded sample, or 0 for all")
    args = parser.parse_args()
    output_directory = args.scratch / f"task-results-{args.preset}"
    corpora = {name: build_if_missing(name, args.scratch / name, args.raw) for name in ("unida", "undial")}
    directories = {
        name: [output_directory / f"{name}-seed-{seed}" for seed in range(ROWS[name].seed_count)]
        for name in args.row or ROWS
    }
    pending = [
        (directory, ROWS[name], seed)
        for name in directories
        for seed, directory in enumerate(directories[name])
        if not (directory / "scores.json").exists()
    ]
    pretrainings = sorted({row.pretraining for _, row, _ in pending if row.pretraining})
    inits = {item: output_directory / f"pre-trained-{item.method}-{item.steps}" for item in pretrainings}
    with create_process_pool(args.jobs) as pool:
        futures = {item: pool.submit(run_pretraining, inits[item], item, corpora, args) for item in pretrainings}
        finetuning: list[Future[None]] = []
        for directory, row, seed in sorted(
            pending, key=lambda job: job[1].pretraining.steps if job[1].pretraining else 0
        ):
            if row.pretraining:
                futures[row.pretraining].result()
            finetuning.append(pool.submit(run_finetuning, directory, inits.get(row.pretraining), row, seed, args))
        for future in finetuning:
            future.result()
    header = ["row", "Inform or Match", "Success", "BLEU", "combined", "joint goal", "domain", "by seed"]
    print(format_markdown_table(header, [format_row(name, directories[name]) for name in directories]))


if __name__ == "__main__":
    main()
