from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galaxy_data.corpus_format import leak_index
from galaxy_data.corpus_format.leak_index import LeakIndex
from galaxy_data.corpus_format.schemas import SIGNATURE_SCHEMA


def count_letters(utterance):
    return 10 + utterance % 4 * 10


def make_signatures(dialogs):
    """Each utterance is a non-negative integer."""
    rows = [
        {
            "id": str(index),
            "utterances": [utterance << 8 | count_letters(utterance) for utterance in dialog],
            "whole": hash(tuple(dialog)) % 2**64,
            "templated": False,
        }
        for index, dialog in enumerate(dialogs)
    ]
    return pa.RecordBatch.from_pylist(rows, SIGNATURE_SCHEMA)


def find_pairs_naively(training, held_out):
    """The matching rule at a `min_overlap` of 0.5, applied to every pair of dialogs that are not identical."""
    held_out_counts = Counter(utterance for dialog in set(held_out) for utterance in set(dialog))
    candidates = {dialog for dialog in training if held_out_counts.keys() & dialog}
    training_counts = Counter(utterance for dialog in candidates for utterance in set(dialog))

    def is_match(first, second):
        shared, (min_size, max_size) = first & second, sorted([len(first), len(second)])
        rare_in_second = {utterance for utterance in second if held_out_counts[utterance] <= 8}
        rare = {item for item in first if max(held_out_counts[item], training_counts[item]) <= 8}
        letters = sum(map(count_letters, shared & rare))
        min_letters = min(sum(map(count_letters, utterances)) for utterances in (rare, rare_in_second))
        is_near_identical = len(shared) == min_size >= max_size - 1
        has_evidence = len(shared & rare) >= 2 or len(shared) > max_size / 2
        is_partial = has_evidence and len(shared) > min_size / 2 and letters >= max(30, min_letters / 2)
        return len(shared) >= 2 and shared & rare_in_second and (is_near_identical or is_partial)

    return {
        (row, held_out_row)
        for row, first in enumerate(training)
        for held_out_row, second in enumerate(held_out)
        if is_match(set(first), set(second))
    }


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_index_agrees_with_the_pairwise_rule(seed):
    generator = np.random.default_rng(seed)
    # A geometric distribution gives both common and rare utterances.
    dialogs = [tuple(generator.geometric(0.12, generator.integers(2, 8)).tolist()) for _ in range(80)]
    held_out = dialogs[:40]
    training = [dialog for dialog in dialogs[40:] if dialog not in held_out]
    pairs, index = find_pairs_naively(training, held_out), LeakIndex(make_signatures(held_out))
    assert index.find_matches(make_signatures(training), 0.5).tolist() == [
        min((second for first, second in pairs if first == row), default=-1) for row in range(len(training))
    ]
    assert index.find_leaked_rows(make_signatures(training), 0.5).tolist() == [
        min((first for first, second in pairs if second == row), default=-1) for row in range(len(held_out))
    ]


@pytest.mark.parametrize("long_side", ["training", "held_out"])
def test_a_long_dialog_is_not_scanned_for_each_partner(monkeypatch, long_side):
    dialog_count, common = 2000, list(range(10**6, 10**6 + 2000))
    long_dialogs = [[4 * index + 3 for index in range(dialog_count)] + common]
    short_dialogs = [[4 * index + 3, 4 * index + 2, common[0]] for index in range(dialog_count)]
    training, held_out = (long_dialogs, short_dialogs)[:: 1 if long_side == "training" else -1]
    held_out = held_out + [[*common, 10**7 + index] for index in range(9)]
    index, query_counts, find_sorted = LeakIndex(make_signatures(held_out)), [], leak_index.find_sorted

    def count_queries(values, queries):
        query_counts.append(len(queries))
        return find_sorted(values, queries)

    monkeypatch.setattr(leak_index, "find_sorted", count_queries)
    index.find_matches(make_signatures(training), 0.5)
    assert 0 < sum(query_counts) <= 10 * dialog_count
