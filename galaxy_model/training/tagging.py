"""Trains the act tagger. It takes about a minute, so it writes no checkpoints."""

import math
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from galaxy_data.common.arrays import BoolArray, IntArray, concat_ranges, lengths_to_offsets, sum_segments
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.terminal import create_progress
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_model.artifacts.records import RESULT_FILE, WEIGHTS_FILE, CorpusRecord, TaggerRecord
from galaxy_model.artifacts.run_directory import lock_run_directory
from galaxy_model.artifacts.tensors import save_tensors
from galaxy_model.config import TaggerConfig
from galaxy_model.data.labeled_turns import LabeledTurns, iterate_labeled_turns
from galaxy_model.data.loading import ExclusionFilter, select_held_out_signatures
from galaxy_model.data.turn_features import TurnFeatures
from galaxy_model.inference.metrics import ActScores, FloatArray
from galaxy_model.inference.tagger import predict_act_probabilities
from galaxy_model.modeling.act_classifier import ActClassifier
from galaxy_model.runtime.allocator import configure_cpu_memory
from galaxy_model.training.trainer import TrainingResult, write_result

_DEFAULT_EPOCHS, _MIN_DEFAULT_STEPS, _MAX_DEFAULT_STEPS = 3, 300, 8000
_MLP_LEARNING_RATE = 3e-3
_SINGLE_SOURCE_SHARE = 0.9
# A small corpus keeps every n-gram. In a larger one, those that occur once or twice only add noise.
_MIN_FEATURE_COUNT, _SMALL_CORPUS_TURNS = 3, 5000


class TaggerRecipe:
    def __init__(self, corpora: Mapping[str, Corpus], settings: TaggerConfig) -> None:
        excluded_sources = frozenset(settings.without_sources)
        if unknown := excluded_sources.difference(*(corpus.manifest.sources for corpus in corpora.values())):
            raise GalaxyError(f"without_sources names {min(unknown)!r}, which is in none of the corpora")
        train_shards, validation_shards, corpus_records = [], [], {}
        for name, corpus in corpora.items():
            exclusions = ExclusionFilter(select_held_out_signatures(corpora, name), excluded_sources)
            loaded = list(iterate_labeled_turns(corpus, "train", exclusions))
            train_shards += [turns for turns, _ in loaded]
            validation = iterate_labeled_turns(corpus, "validation", ExclusionFilter(sources=excluded_sources))
            validation_shards += [turns for turns, _ in validation]
            corpus_records[name] = CorpusRecord(
                path=str(corpus.directory.resolve()),
                fingerprint=corpus.manifest.fingerprint,
                examples=sum(int(turns.label_mask.any(1).sum()) for turns, _ in loaded),
                dialogs_left_out=sum(count for _, count in loaded),
            )
        if not (example_count := sum(record.examples for record in corpus_records.values())):
            raise GalaxyError("no labeled turn is left: the train splits are empty, or all in them is excluded")
        self.train = LabeledTurns.concatenate(train_shards)
        self.validation = LabeledTurns.concatenate(validation_shards) if validation_shards else None
        default_steps = math.ceil(_DEFAULT_EPOCHS * example_count / settings.batch_size)
        steps = settings.steps or min(max(default_steps, _MIN_DEFAULT_STEPS), _MAX_DEFAULT_STEPS)
        self.record = TaggerRecord(settings=settings.apply_overrides({"steps": steps}), corpora=corpus_records)


def train_tagger(recipe: TaggerRecipe, directory: Path, *, overwrite: bool, quiet: bool) -> TrainingResult:
    """Train `recipe` in `directory`, unless that run is already finished there."""
    settings = recipe.record.settings
    assert settings.steps
    with lock_run_directory(directory, recipe.record, {}, overwrite):
        if not (directory / RESULT_FILE).exists():
            start_time, metrics = time.monotonic(), {}
            classifier = _fit_classifier(recipe.train, settings, quiet)
            if validation := recipe.validation:
                probabilities = predict_act_probabilities(classifier, validation.dialogs)
                scores = ActScores(probabilities, validation.labels, validation.label_mask)
                thresholds = scores.find_act_thresholds()
                classifier.thresholds.copy_(torch.as_tensor(thresholds))
                metrics = {
                    "micro_f1": scores.compute_micro_f1(thresholds),
                    "macro_f1": scores.compute_macro_f1(thresholds),
                }
            save_tensors(directory / WEIGHTS_FILE, classifier.state_dict())
            seconds = time.monotonic() - start_time
            write_result(
                directory, settings.steps, settings.batch_size, seconds, metrics | {"step": settings.steps}
            )
        return TrainingResult.read(directory)


def _fit_classifier(turns: LabeledTurns, settings: TaggerConfig, quiet: bool) -> ActClassifier:
    assert settings.steps
    configure_cpu_memory()
    torch.manual_seed(settings.seed)
    rng, features = np.random.default_rng(settings.seed), TurnFeatures.from_dialogs(turns.dialogs)
    hashes, counts = np.unique(features.hashes, return_counts=True)
    vocabulary = hashes[counts >= (_MIN_FEATURE_COUNT if len(turns.labels) > _SMALL_CORPUS_TURNS else 1)]
    feature_ids, offsets = features.encode(vocabulary)

    classifier = ActClassifier(len(vocabulary), settings.embedding_width, settings.hidden_width)
    classifier.feature_hashes.copy_(torch.as_tensor(vocabulary.view(np.int64)))
    coverage = [turns.label_mask[features.is_system == is_system].any(0) for is_system in (False, True)]
    classifier.act_coverage.copy_(torch.as_tensor(np.stack(coverage)))
    optimizers = (
        torch.optim.Adagrad(classifier.embedding.parameters(), settings.learning_rate),
        torch.optim.AdamW(classifier.mlp.parameters(), _MLP_LEARNING_RATE, fused=True),
    )
    # Constant for the first half of the run, then a linear decay to 0.
    schedule = np.minimum(1, np.linspace(2, 0, settings.steps + 1))
    schedulers = [torch.optim.lr_scheduler.LambdaLR(optimizer, schedule.item) for optimizer in optimizers]

    _, source_ids = np.unique(turns.sources, return_inverse=True)
    loss_weights = _compute_loss_weights(
        turns, features.is_system, source_ids, settings.single_source_negative_weight
    )
    batches = sample_batches(turns, source_ids, (settings.steps, settings.batch_size), rng)
    with create_progress(not quiet) as progress, torch.sparse.check_sparse_tensor_invariants(False):
        for batch in progress.track(batches, description="Training"):
            bags = np.concatenate([batch, np.maximum(batch - 1, 0)])  # Each turn, then the one before it.
            lengths = offsets[bags + 1] - offsets[bags]
            lengths[len(batch) :] *= rng.random(len(batch)) >= settings.context_dropout
            is_kept = rng.random(lengths.sum()) >= settings.feature_dropout
            embeddings = classifier.embed(
                torch.as_tensor(feature_ids[concat_ranges(offsets[bags], lengths)[is_kept]], dtype=torch.int64),
                torch.as_tensor(lengths_to_offsets(sum_segments(is_kept, lengths_to_offsets(lengths)))),
            )
            flags = torch.as_tensor(features.is_system[batch]), torch.as_tensor(features.is_first_turn[batch])
            logits = classifier(*embeddings.chunk(2), *flags)
            labels, weights = torch.as_tensor(turns.labels[batch]).float(), torch.as_tensor(loss_weights[batch])
            classifier.zero_grad()
            (binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum") / len(batch)).backward()
            for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
                optimizer.step()
                scheduler.step()
    return classifier.eval()


def _compute_loss_weights(
    turns: LabeledTurns, is_system: BoolArray, source_ids: IntArray, negative_weight: float
) -> FloatArray:
    """Return [turns, acts]: 1 where the turn's source can express the act, and otherwise 0.

    If nearly all of a speaker's examples of an act come from one source, the act is untrained on every other style
    of text, and fires on whatever resembles that source. The other sources' turns are then negative examples of
    it, with `negative_weight`.
    """
    speaker_ids, (rows, acts) = is_system.astype(int), np.nonzero(turns.labels & turns.label_mask)
    counts = np.zeros((source_ids.max() + 1, len(SPEAKERS), len(ACTS)))
    np.add.at(counts, (source_ids[rows], speaker_ids[rows], acts), 1)
    is_single_source = counts.max(0) > _SINGLE_SOURCE_SHARE * counts.sum(0)
    return np.where(turns.label_mask, np.float32(1), np.float32(negative_weight) * is_single_source[speaker_ids])


def sample_batches(
    turns: LabeledTurns, source_ids: IntArray, shape: tuple[int, int], rng: np.random.Generator
) -> IntArray:
    """Draw turn indices, each source in proportion to the square root of its size, so that none dominates.

    A turn with an act that would be in only a share f < 1 of the batches is drawn f^-0.5 times as often.
    """
    indices = np.flatnonzero(turns.label_mask.any(1))
    weights = np.bincount(source_ids[indices])[source_ids[indices]] ** -0.5
    rows, acts = np.nonzero((turns.labels & turns.label_mask)[indices])
    counts_per_batch = np.bincount(acts, weights[rows]) * shape[1] / weights.sum()
    np.maximum.at(weights, rows, weights[rows] * counts_per_batch[acts] ** -0.5)
    return rng.choice(indices, shape, p=weights / weights.sum())
