"""The turns of labeled corpora with their act labels, for training and scoring the tagger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from galaxy_data.common.arrays import BoolArray, flatten_list_array, make_list_array
from galaxy_data.corpus_format.acts import expand_act_bitmasks
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import SourceEntry
from galaxy_data.corpus_format.schemas import get_act_bitmasks
from galaxy_data.corpus_format.turns import compute_act_masks
from galaxy_model.data.loading import ExclusionFilter


@dataclass(frozen=True)
class LabeledTurns:
    dialogs: pa.ListArray
    """Lists of turns with `speaker` and `text`. The other fields have one row per turn."""
    labels: BoolArray
    label_mask: BoolArray
    """[turns, acts]: the acts that the source can express. All false for a turn that is not annotated."""
    sources: npt.NDArray[np.str_]

    @classmethod
    def from_rows(cls, rows: pa.RecordBatch, source_name: str, source: SourceEntry) -> Self:
        turns, offsets = flatten_list_array(rows["turns"])
        names = ["speaker", "text"]
        return cls(
            make_list_array(pa.StructArray.from_arrays(list(map(turns.field, names)), names), offsets),
            expand_act_bitmasks(get_act_bitmasks(turns)),
            compute_act_masks(turns, source),
            np.full(len(turns), source_name),
        )

    @classmethod
    def concatenate(cls, shards: Sequence[Self]) -> Self:
        columns = zip(*((shard.labels, shard.label_mask, shard.sources) for shard in shards), strict=True)
        return cls(pa.concat_arrays([shard.dialogs for shard in shards]), *map(np.concatenate, columns))


def iterate_labeled_turns(
    corpus: Corpus, split: str, exclusions: ExclusionFilter | None = None
) -> Iterator[tuple[LabeledTurns, int]]:
    """Yield the turns of each shard of `split`, and the number of its dialogs that `exclusions` removed."""
    exclusions = exclusions or ExclusionFilter()
    for shard in corpus.manifest.select_shards("data", split):
        if shard.source not in exclusions.sources:
            is_excluded = exclusions.find_matches(corpus, shard)
            rows, source = corpus.read_shard(shard).filter(~is_excluded), corpus.manifest.sources[shard.source]
            yield LabeledTurns.from_rows(rows, shard.source, source), int(is_excluded.sum())
