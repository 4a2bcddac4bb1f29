import json
from collections import Counter
from statistics import mean

import numpy as np
import pytest
import reference_model
import torch
from model_helpers import create_cpu_context

import galaxy_model
from galaxy_data.common.terminal import create_progress
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_model.data.loading import load_example_dataset
from galaxy_model.inference.metrics import ActScores
from galaxy_model.inference.prediction import predict_batch


def compute_expected_f1(transformer, examples):
    """Return the micro-F1, and the F1 of each act that occurs in the labels, in plain Python."""
    true_positives, predicted, labeled = Counter(), Counter(), Counter()
    for example in examples:
        probabilities = reference_model.compute_act_probabilities(transformer, example.context).tolist()
        for index, act in enumerate(ACTS):
            if example.coverage_bitmask >> index & 1:
                is_predicted = probabilities[index] >= transformer.act_threshold.item()
                is_labeled = example.act_bitmask >> index & 1
                true_positives[act] += is_predicted and is_labeled
                predicted[act] += is_predicted
                labeled[act] += is_labeled
    micro_f1 = 2 * true_positives.total() / max(predicted.total() + labeled.total(), 1)
    return micro_f1, {act: 2 * true_positives[act] / (predicted[act] + labeled[act]) for act in +labeled}


def test_f1_counts_only_the_acts_that_a_source_can_express():
    probabilities, labels, label_mask = np.zeros((3, 2, 20))
    probabilities[0, [0, 1, 5]] = 0.9
    labels[:, 0] = 1
    label_mask[:, :3] = 1
    scores = ActScores(probabilities, labels > 0, label_mask > 0)
    assert (scores.compute_micro_f1(0.5), scores.compute_macro_f1(0.5)) == (2 / 4, 2 / 3)


@torch.no_grad()
def test_token_metrics_match_the_reference(transformer, batch):
    predictions = predict_batch(transformer, batch, create_cpu_context())
    probabilities = torch.cat(
        [
            reference_model.compute_target_probabilities(transformer, example)
            for example in reference_model.separate_examples(batch)
        ]
    )
    assert predictions.mean_token_probability == pytest.approx(probabilities.mean().item(), rel=1e-4)
    assert predictions.perplexity == pytest.approx((-probabilities.log().mean()).exp().item(), rel=1e-4)


def test_a_tie_with_a_duplicate_candidate_is_never_a_correct_selection(transformer, example_builder):
    responses = [np.arange(3, 3 + length) for length in range(1, 21)]
    examples = [example_builder.build_examples([response] * 2, 1, [[response] * 2])[0] for response in responses]
    assert predict_batch(transformer, examples, create_cpu_context()).is_selection_correct.tolist() == [False] * 20


@torch.no_grad()
def test_evaluate_matches_the_reference(cli, tiny_run, samples, disable_bf16):
    scores = json.loads(cli("evaluate", tiny_run, "--json", "--device=cpu").stdout)
    model = galaxy_model.load(tiny_run, "cpu")
    dataset = load_example_dataset(
        Corpus.open(samples["unida"]), "test", model.example_builder, create_progress(False)
    )
    transformer, examples = model.transformer, dataset.sample_examples(len(dataset), negative_count=9)

    micro_f1, f1_by_act = compute_expected_f1(transformer, examples)
    assert scores["examples"] == len(examples)
    assert scores["micro_f1"] == pytest.approx(micro_f1)
    assert scores["macro_f1"] == pytest.approx(mean(f1_by_act.values()))
    assert scores["f1_by_act"] == pytest.approx(f1_by_act)
    assert list(scores["f1_by_source"]) == sorted({example.source for example in examples})
    for source, source_scores in scores["f1_by_source"].items():
        micro_f1, _ = compute_expected_f1(
            transformer, [example for example in examples if example.source == source]
        )
        assert source_scores["micro_f1"] == pytest.approx(micro_f1), source

    probabilities = torch.cat(
        [reference_model.compute_target_probabilities(transformer, example) for example in examples]
    )
    assert scores["perplexity"] == pytest.approx((-probabilities.log().mean()).exp().item(), rel=1e-4)
    selected = [
        reference_model.compute_selection_probabilities(transformer, example).argmax() for example in examples
    ]
    assert scores["recall_at_1_of_10"] == pytest.approx(selected.count(0) / len(examples))


def test_evaluate_prints_the_scores_of_the_selected_split(cli, tiny_run):
    scores = json.loads(cli("evaluate", tiny_run, "--split=validation", "--json").stdout)
    output = cli("evaluate", tiny_run, "--split=validation").stdout
    assert scores["split"] == "validation"
    line = next(line for line in output.splitlines() if "macro_f1" in line)
    assert float(line.split()[-1]) == pytest.approx(scores["macro_f1"], abs=1e-3)
