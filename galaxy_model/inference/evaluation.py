"""The metrics of a pre-trained run or an act tagger on one split of a corpus."""

from functools import partial
from typing import Any

import numpy as np
from rich.progress import Progress

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_model.data.examples import drop_responses
from galaxy_model.data.labeled_turns import LabeledTurns, iterate_labeled_turns
from galaxy_model.data.loading import load_example_dataset
from galaxy_model.inference.metrics import ActScores
from galaxy_model.inference.model import Model
from galaxy_model.inference.prediction import predict_batch
from galaxy_model.inference.tagger import Tagger

_CANDIDATE_COUNT = 10
# Ten candidates triple the cost of an example, so selection and perplexity use at most this many examples.
_MAX_SELECTION_EXAMPLES = 2000


def score_split(
    model: Model, corpus: Corpus, split: str, example_count: int, progress: Progress
) -> dict[str, Any]:
    """Score a seeded sample of `example_count` examples of `split`, or all of them if it is 0."""
    dataset = load_example_dataset(corpus, split, model.example_builder, progress)
    if not dataset:
        raise GalaxyError(f"{corpus.directory} has no example in its {split} split")
    example_count = min(example_count or len(dataset), len(dataset))
    on_progress = partial(progress.advance, progress.add_task("Scoring", total=example_count))
    predict = partial(
        predict_batch, model.transformer, device_context=model.device_context, on_progress=on_progress
    )

    examples = dataset.sample_examples(min(example_count, _MAX_SELECTION_EXAMPLES), _CANDIDATE_COUNT - 1)
    predictions = predict(examples)
    metrics = {
        "split": split,
        "examples": example_count,
        "perplexity": predictions.perplexity,
        "recall_at_1_of_10": float(predictions.is_selection_correct.mean()),
        "mean_gate": float(predictions.gates.mean()),
    }
    act_batches, sources = [predictions.acts], [example.source for example in examples]
    for start in range(_MAX_SELECTION_EXAMPLES, example_count, _MAX_SELECTION_EXAMPLES):
        examples = dataset.sample_examples(min(example_count, start + _MAX_SELECTION_EXAMPLES), 0, start)
        act_batches.append(predict(drop_responses(examples)).acts)
        sources += [example.source for example in examples]
    acts = ActScores.concatenate(act_batches)
    if acts.label_mask.any():
        metrics |= {"threshold": round(model.threshold, 2)} | acts.summarize(np.array(sources), model.threshold)
    return metrics


def score_tagger(tagger: Tagger, corpus: Corpus, split: str) -> dict[str, Any]:
    """Score the tags of every labeled turn of `split`, on the acts that its source can express."""
    shards = [turns for turns, _ in iterate_labeled_turns(corpus, split) if turns.label_mask.any()]
    if not shards:
        raise GalaxyError(f"{corpus.directory} has no labeled turn in its {split} split")
    turns = LabeledTurns.concatenate(shards)
    scores = ActScores(tagger.tag_column(turns.dialogs)[1], turns.labels, turns.label_mask)
    example_count = int(turns.label_mask.any(1).sum())
    return {"split": split, "examples": example_count} | scores.summarize(turns.sources, tagger.thresholds)
