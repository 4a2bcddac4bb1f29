"""The paper's semi-supervised study: seven methods on 10% of UniDA with UnDial. Finished runs are skipped."""

import json
import statistics
from concurrent.futures import Future
from pathlib import Path

import numpy as np
from experiments import build_if_missing, create_experiment_parser, create_process_pool
from matplotlib.figure import Figure

from galaxy_data.common.terminal import create_progress
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.card import format_markdown_table
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.workflows.train import get_benchmark_sources
from galaxy_model import load
from galaxy_model.artifacts.records import METRICS_FILE
from galaxy_model.artifacts.runs import Run
from galaxy_model.config import METHODS, TrainConfig, get_default_settings
from galaxy_model.data.datasets import ExampleDataset
from galaxy_model.data.examples import Example, ExampleBuilder, drop_responses
from galaxy_model.data.loading import load_example_dataset
from galaxy_model.inference.prediction import predict_batch
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.choices import Mask
from galaxy_model.runtime.devices import DeviceContext
from galaxy_model.training.pretraining import PretrainingRecipe
from galaxy_model.training.trainer import run_training

_SEED_COUNTS = {"full": 3, "multi": 3, "no-gate": 3}
# Ablations of L_KL. They are used to choose defaults, so only their validation metrics are reported.
_ABLATIONS: dict[str, dict[str, object]] = {
    "weight-5": {"kl_weight": 5},
    "weight-5-no-gate": {"kl_weight": 5, "method": "no-gate"},
    "weight-5-ramp": {"kl_weight": 5, "kl_ramp_share": 0.5},
    "dropout-0.3": {"dropout": 0.3},
}
_CURVE_POINT_COUNT = 5
_SCORED_EXAMPLE_COUNT = 3000
# Plotted metric -> the `split` of the entries in the metrics file that have it.
_PLOTTED_METRICS = {"train_act_f1": "validation", "test_act_f1": "validation", "loss_kl": "train"}
Corpora = dict[str, Corpus]
Scores = dict[str, float]


def sample_contexts(
    corpus: Corpus, split: str, example_builder: ExampleBuilder, count: int, source: str | None = None
) -> list[Example]:
    """Return a fixed sample of at most `count` examples without responses, from `source` or from all sources."""
    shards = load_example_dataset(corpus, split, example_builder, create_progress(False)).shards
    dataset = ExampleDataset([shard for shard in shards if source in (None, shard.source_name)], example_builder)
    return drop_responses(dataset.sample_examples(count, negative_count=0))


def run_experiment(directory: Path, corpora: Corpora, settings: TrainConfig, teacher: Path | None) -> Scores:
    device_context = DeviceContext.create()
    parents = {"teacher": Run.open(teacher)} if teacher else {}
    recipe = PretrainingRecipe(
        corpora, settings, parents, get_benchmark_sources(), device_context, create_progress(False)
    )
    example_builder = ExampleBuilder(recipe.tokenizer, settings)
    curve_examples = {
        split: sample_contexts(corpora["unida"], split, example_builder, settings.validation_examples)
        for split in ("train", "test")
    }

    def compute_act_f1(transformer: GalaxyTransformer) -> Scores:
        threshold = transformer.act_threshold.item()
        return {
            f"{split}_act_f1": predict_batch(transformer, examples, device_context).acts.compute_micro_f1(
                threshold
            )
            for split, examples in curve_examples.items()
        }

    result = run_training(recipe, directory, device_context, quiet=True, compute_extra_metrics=compute_act_f1)
    scores_path = directory / "scores.json"
    if not scores_path.exists():
        scores = score_acts(directory, corpora["unida"]) | {"validation perplexity": result.best["perplexity"]}
        scores_path.write_text(json.dumps(scores))
    return json.loads(scores_path.read_bytes())


def score_acts(run_directory: Path, corpus: Corpus) -> Scores:
    model, act_scores = load(run_directory), {}
    for split in ("validation", "test"):
        examples = sample_contexts(corpus, split, model.example_builder, _SCORED_EXAMPLE_COUNT)
        act_scores[split] = predict_batch(model.transformer, examples, model.device_context).acts
    threshold = act_scores["validation"].find_best_threshold()
    return {
        "test micro-F1": act_scores["test"].compute_micro_f1(threshold),
        "test macro-F1": act_scores["test"].compute_macro_f1(threshold),
        "validation micro-F1": act_scores["validation"].compute_micro_f1(threshold),
    }


def read_curve(run_directory: Path, metric: str, split: str) -> list[tuple[int, float]]:
    entries = map(json.loads, (run_directory / METRICS_FILE).read_bytes().splitlines())
    return [(entry["step"], entry[metric]) for entry in entries if entry["split"] == split]


def plot_results(directories_by_method: dict[str, list[Path]], corpora: Corpora, image_path: Path) -> None:
    figure = Figure(figsize=(15, 3.8), layout="constrained")
    *curve_axes, gate_axes = figure.subplots(1, 4)
    for axes, (metric, split) in zip(curve_axes, _PLOTTED_METRICS.items(), strict=True):
        for method, directories in directories_by_method.items():
            points = np.array([read_curve(directory, metric, split) for directory in directories])
            steps, values = points[0, :, 0], points[:, :, 1]  # [points], [seeds, points]
            (line,) = axes.plot(steps, values.mean(0), label=method)
            axes.fill_between(steps, values.min(0), values.max(0), color=line.get_color(), alpha=0.2)
        axes.set(title=metric, xlabel="step")
    curve_axes[-1].set_yscale("log", nonpositive="mask")
    figure.legend(*curve_axes[0].get_legend_handles_labels(), loc="outside left center")
    model = load(directories_by_method["full"][0])
    for source in ("metalwoz", "woz", "reddit"):
        if examples := sample_contexts(corpora["undial"], "train", model.example_builder, 500, source):
            gates = predict_batch(model.transformer, examples, model.device_context).gates
            gate_axes.hist(
                gates, np.linspace(0, 1, 21), histtype="step", label=f"{source}: mean {gates.mean():.2f}"
            )
    gate_axes.set(title="the gate of the full objective", xlabel="gate")
    gate_axes.legend()
    figure.savefig(image_path, dpi=80)


def format_mean_and_std(values: list[float]) -> str:
    mean = statistics.mean(values)
    precision = 3 if mean < 1 else 1
    return f"{mean:.{precision}f}" + (f" ± {statistics.stdev(values):.{precision}f}" if len(values) > 1 else "")


def print_tables(method_scores: dict[str, list[Scores]], ablation_scores: dict[str, Scores]) -> None:
    """`method_scores` has the scores of each seed."""
    metrics = list(method_scores["full"][0])
    rows = [
        [
            f"`{method}`",
            len(runs),
            *(format_mean_and_std([scores[metric] for scores in runs]) for metric in metrics),
        ]
        for method, runs in method_scores.items()
    ]
    print(format_markdown_table(["method", "seeds", *metrics], rows))
    validation_metrics = [metric for metric in metrics if metric.startswith("validation")]
    rows = [
        [name, *(format_mean_and_std([scores[metric]]) for metric in validation_metrics)]
        for name, scores in (
            {method: method_scores[method][0] for method in ("full", "multi")} | ablation_scores
        ).items()
    ]
    print(format_markdown_table(["seed 0", *validation_metrics], rows))


def main() -> None:
    parser = create_experiment_parser(__doc__)
    parser.add_argument("--steps", type=int, default=750)
    parser.set_defaults(preset="tiny")
    args = parser.parse_args()
    output_directory = args.scratch / f"study-{args.preset}-{args.steps}"
    fractions = {name: 0.1 for name, source in load_catalog().items() if source.corpus == "unida"}
    unida = build_if_missing("unida", args.scratch / "tenth", args.raw, settings={"fractions": fractions})
    undial = build_if_missing("undial", args.scratch / "undial", args.raw)
    corpora = {"unida": Corpus.open(unida), "undial": Corpus.open(undial)}
    base_config = TrainConfig(
        **get_default_settings(Mask.UNILM, is_finetuning=False),
        preset=args.preset,
        steps=args.steps,
        validation_examples=max(32, args.steps // 3),
        validate_every=max(1, args.steps // _CURVE_POINT_COUNT),
    )
    directories_by_method = {
        method: [output_directory / f"{method}-{seed}" for seed in range(_SEED_COUNTS.get(method, 1))]
        for method in METHODS
    }
    teacher_directory = output_directory / "teacher"
    with create_process_pool(args.jobs) as pool:

        def submit_run(directory: Path, teacher: Path | None = None, **overrides: object) -> Future[Scores]:
            return pool.submit(run_experiment, directory, corpora, base_config.apply_overrides(overrides), teacher)

        teacher_future = submit_run(teacher_directory, method="multi", labeled_share=1)
        method_futures = {
            method: [submit_run(directory, method=method, seed=seed) for seed, directory in enumerate(directories)]
            for method, directories in directories_by_method.items()
            if method != "pseudo-label"
        }
        teacher_future.result()
        (student_directory,) = directories_by_method["pseudo-label"]
        method_futures["pseudo-label"] = [submit_run(student_directory, teacher_directory, method="pseudo-label")]
        ablation_futures = {
            name: submit_run(output_directory / name, **overrides) for name, overrides in _ABLATIONS.items()
        }
    print_tables(
        {method: [future.result() for future in futures] for method, futures in method_futures.items()},
        {name: future.result() for name, future in ablation_futures.items()},
    )
    plot_results(directories_by_method, corpora, output_directory / "study.png")


if __name__ == "__main__":
    main()
