"""Collects all statistics of tagged acts in one pass. Only the breakdowns and the examples are sampled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from galaxy_data.common.arrays import reduce_segments
from galaxy_data.corpus_format.acts import ACTS, SPEAKERS
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_tools.report.tags.examples import ExampleSampler, ExampleTurn
from galaxy_data.corpus_tools.report.tags.flows import count_flows, find_flow_steps
from galaxy_data.corpus_tools.report.tags.outcomes import OUTCOMES, classify_outcomes
from galaxy_data.corpus_tools.report.tags.turns import TaggedTurns

# The breakdowns parse `meta` in Python, so their cost is bounded by sampling.
BREAKDOWN_SAMPLE_SIZE = 50_000


@dataclass(frozen=True)
class TagStatistics:
    turn_counts: dict[str, int]
    """By speaker, as is `untagged_turn_counts`."""
    untagged_turn_counts: dict[str, int]
    act_counts: pd.DataFrame
    """The number of turns with each act (rows) of each speaker (columns)."""
    outcome_counts: list[int]
    """The number of dialogs with each of `OUTCOMES`."""
    flow_counts: pd.DataFrame
    examples: dict[str, dict[str, list[ExampleTurn]]]
    sampled_rows: pa.RecordBatch
    """The `source`, `domains` and `meta` of at most `BREAKDOWN_SAMPLE_SIZE` dialogs."""
    sampled_dialogs: pd.DataFrame
    """For each of `sampled_rows`: its flow, its `turn_count`, and the bitmasks `user_acts` and `system_acts`."""


def compute_tag_statistics(corpus: Corpus) -> TagStatistics:
    """Compute the statistics of a `corpus` whose manifest has `tagged_by`."""
    shards = corpus.manifest.select_shards("data")
    is_sampled = np.zeros(sum(shard.rows for shard in shards), bool)
    is_sampled[np.random.default_rng(0).permutation(len(is_sampled))[:BREAKDOWN_SAMPLE_SIZE]] = True
    turn_counts, untagged_turn_counts = np.zeros((2, len(SPEAKERS)), int)
    act_counts = np.zeros(len(SPEAKERS) * len(ACTS), int)
    sampler, dialog_frames, sampled_batches, batch_start = ExampleSampler(), [], [], 0
    for _, batch in corpus.iterate_all_batches(shards):
        turns = TaggedTurns(batch)
        turn_counts += np.bincount(turns.is_system, minlength=len(SPEAKERS))
        untagged_turn_counts += np.bincount(turns.is_system[turns.bitmasks == 0], minlength=len(SPEAKERS))
        act_counts += np.bincount(turns.tag_groups, minlength=len(act_counts))
        sampler.add_batch(batch, turns)
        dialog_frames.append(_summarize_dialogs(turns))
        sampled_indices = np.flatnonzero(is_sampled[batch_start : batch_start + len(batch)])
        sampled_batches.append(batch.select(["source", "domains", "meta"]).take(sampled_indices))
        batch_start += len(batch)
    dialogs = pd.concat(dialog_frames, ignore_index=True)
    return TagStatistics(
        turn_counts=dict(zip(SPEAKERS, turn_counts.tolist(), strict=True)),
        untagged_turn_counts=dict(zip(SPEAKERS, untagged_turn_counts.tolist(), strict=True)),
        act_counts=pd.DataFrame(act_counts.reshape(len(SPEAKERS), -1).T, index=ACTS, columns=SPEAKERS),
        outcome_counts=np.bincount(dialogs["outcome"], minlength=len(OUTCOMES)).tolist(),
        flow_counts=count_flows(dialogs),
        examples=sampler.get_examples(),
        sampled_rows=pa.concat_batches(sampled_batches),
        sampled_dialogs=dialogs[is_sampled],
    )


def _summarize_dialogs(turns: TaggedTurns) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **find_flow_steps(turns),
            "outcome": classify_outcomes(turns).astype(np.int8),
            "turn_count": np.diff(turns.offsets).astype(np.int32),
            "user_acts": reduce_segments(np.bitwise_or, turns.bitmasks * ~turns.is_system, turns.offsets),
            "system_acts": reduce_segments(np.bitwise_or, turns.bitmasks * turns.is_system, turns.offsets),
        }
    )
