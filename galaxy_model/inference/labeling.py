"""Adds columns of model predictions to the rows of a corpus."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa

from galaxy_data.common.arrays import (
    flatten_list_array,
    lengths_to_offsets,
    make_list_array,
    match_value,
)
from galaxy_data.corpus_format.schemas import set_prediction_columns
from galaxy_model.data.examples import drop_responses
from galaxy_model.inference.model import Model
from galaxy_model.inference.prediction import predict_batch
from galaxy_model.inference.tagger import Tagger


def add_predicted_acts(
    model: Model, dialogs: pa.RecordBatch, on_progress: Callable[[float], object]
) -> pa.RecordBatch:
    """Return `dialogs` with the columns `predicted_acts` and `gates`. `on_progress` receives dialog counts."""
    turns, offsets = flatten_list_array(dialogs["turns"])
    utterances = model.run.tokenizer.encode(turns.field("text").to_pylist())
    is_system, examples = match_value(turns.field("speaker"), "system"), []
    for start, stop in pairwise(offsets):
        if len(system_turns := np.flatnonzero(is_system[start:stop])):
            no_candidates = [()] * len(system_turns)
            examples += drop_responses(
                model.example_builder.build_examples(utterances[start:stop], int(system_turns[0]), no_candidates)
            )
    predictions = predict_batch(
        model.transformer,
        examples,
        model.device_context,
        lambda example_count: on_progress(example_count * len(dialogs) / len(examples)),
    )
    is_predicted = predictions.acts.probabilities >= model.threshold
    acts = make_list_array(pa.array(np.nonzero(is_predicted)[1]), lengths_to_offsets(is_predicted.sum(1)))
    example_indices = pa.array(np.cumsum(is_system) - 1, mask=~is_system)
    predicted_acts, gates = [
        make_list_array(column.take(example_indices), offsets) for column in (acts, pa.array(predictions.gates))
    ]
    return set_prediction_columns(dialogs, predicted_acts=predicted_acts, gates=gates)


def add_tagged_acts(tagger: Tagger, dialogs: pa.RecordBatch) -> pa.RecordBatch:
    """Return `dialogs` with the columns `tagged_acts` and `tagged_act_probabilities`."""
    is_tagged, probabilities = tagger.tag_column(dialogs["turns"])
    _, turn_offsets = flatten_list_array(dialogs["turns"])
    tag_offsets = lengths_to_offsets(is_tagged.sum(1))
    acts, act_probabilities = (
        make_list_array(make_list_array(pa.array(values), tag_offsets), turn_offsets)
        for values in (np.nonzero(is_tagged)[1], probabilities[is_tagged])
    )
    return set_prediction_columns(dialogs, tagged_acts=acts, tagged_act_probabilities=act_probabilities)
