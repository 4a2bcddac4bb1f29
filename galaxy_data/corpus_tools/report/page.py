"""`report.html`: a self-contained page without scripts or external resources."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from galaxy_data.common.arrays import IntArray
from galaxy_data.common.filesystem import write_atomically
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.acts import ACT_DESCRIPTIONS, ACTS
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.directory import REPORT_FILE
from galaxy_data.corpus_tools.annotations import (
    COVERAGE_COLUMNS,
    format_percent,
    format_slots,
    get_annotation_coverage,
    split_at_spans,
)
from galaxy_data.corpus_tools.report.statistics import compute_statistics

_BIN_STARTS = (0, 3, 5, 9, 17, 33, 65)
_BIN_NAMES = ("0–2", "3–4", "5–8", "9–16", "17–32", "33–64", "65+")
_MAX_TEXT_LENGTH = 1200
# A code fence, or an indented line. Such a text is set in a monospace font, which preserves its alignment.
_CODE_PATTERN = re.compile(r"```|^(?:\t|  )", re.MULTILINE)


def write_report(corpus: Corpus) -> None:
    """Render the statistics of `corpus` to `report.html` in its directory."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {
        "thousands": lambda number: f"{int(number):,}",
        "percent": format_percent,
        "histogram": _compute_histogram,
        "split_at_spans": split_at_spans,
        "format_slots": format_slots,
    }
    environment.tests["code"] = lambda text: bool(_CODE_PATTERN.search(text))
    context = _build_corpus_context(corpus) | (_build_tag_context(corpus) if corpus.manifest.tagged_by else {})
    write_atomically({corpus.directory / REPORT_FILE: environment.get_template("report.html").render(context)})


def _build_corpus_context(corpus: Corpus) -> dict[str, Any]:
    manifest, statistics, catalog = corpus.manifest, compute_statistics(corpus), load_catalog()
    utterance_counts = [source.utterances for source in manifest.sources.values()]
    turn_counts = {name: manifest.sources[name].utterances.written for name in statistics.sources}
    return {
        "manifest": manifest,
        "statistics": statistics,
        "acts": ACTS,
        "bin_names": _BIN_NAMES,
        "max_text_length": _MAX_TEXT_LENGTH,
        "catalog": catalog,
        "paper": {name: source.paper for name, source in catalog.items() if source.paper},
        "coverage": get_annotation_coverage(manifest),
        "coverage_columns": COVERAGE_COLUMNS,
        "masked_counts": {name: source.masked for name, source in manifest.sources.items() if source.masked},
        "dialog_count": sum(manifest.splits.values()),
        "read_count": sum(counts.read for counts in utterance_counts),
        "kept_count": sum(counts.kept for counts in utterance_counts),
        "turn_count": sum(turn_counts.values()),
        "word_count": sum(
            turn_counts[name] * source.words_per_turn.mean() for name, source in statistics.sources.items()
        ),
        "drop_counts": sum((Counter(counts.dropped) for counts in utterance_counts), Counter[str]()),
    }


def _build_tag_context(corpus: Corpus) -> dict[str, Any]:
    # These modules import pandas.
    from galaxy_data.corpus_tools.report.tags import breakdowns, flow_diagram, flows, outcomes, statistics

    tags = statistics.compute_tag_statistics(corpus)
    return {
        "tags": tags,
        "diagram": flow_diagram.lay_out_flow_diagram(tags.flow_counts),
        "breakdowns": breakdowns.compute_breakdowns(tags.sampled_rows, tags.sampled_dialogs),
        "outcomes": outcomes.OUTCOMES,
        "stages": list(flows.STAGE_TITLES),
        "step_labels": flows.STEP_LABELS,
        "no_step": flows.NO_STEP,
        "act_descriptions": ACT_DESCRIPTIONS,
    }


def _compute_histogram(lengths: IntArray) -> list[float]:
    """Return the fraction of `lengths` in each bin."""
    return (np.histogram(lengths, [*_BIN_STARTS, np.inf])[0] / len(lengths)).tolist()
