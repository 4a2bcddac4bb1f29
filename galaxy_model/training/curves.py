"""Plots a run's learning curves."""

import json
from pathlib import Path

from galaxy_model.modeling.losses import LOSS_TERMS

_PANELS = [("train", name) for name in LOSS_TERMS] + [
    ("validation", name) for name in ("act_f1", "perplexity", "selection_accuracy")
]


def plot_curves(metrics_path: Path, image_path: Path) -> None:
    from matplotlib.figure import Figure

    entries = [json.loads(line) for line in metrics_path.read_bytes().splitlines()]
    figure = Figure(figsize=(13, 6))
    figure.subplots_adjust(0.05, 0.08, 0.98, 0.94, wspace=0.3, hspace=0.4)
    for axes, (split, metric) in zip(figure.subplots(2, 4).flat, _PANELS, strict=True):
        points = [entry for entry in entries if entry["split"] == split and metric in entry]
        style = "C0-" if split == "train" else "C1.-"
        axes.plot([point["step"] for point in points], [point[metric] for point in points], style)
        axes.set(
            title=f"{split}: {metric}",
            xlabel="step",
            yscale="log" if points and metric == "perplexity" else "linear",
        )
    figure.savefig(image_path, dpi=90)
