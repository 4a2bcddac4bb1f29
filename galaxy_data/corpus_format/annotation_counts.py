"""Counts the turns that have acts, slots, spans and state, for the manifest."""

from collections import Counter

import pyarrow as pa

from galaxy_data.common.arrays import flatten_list_array, match_value, sum_segments, to_numpy
from galaxy_data.corpus_format.acts import SPEAKERS
from galaxy_data.corpus_format.manifest import SPLITS, AnnotationShares


def count_annotated_turns(turns: pa.StructArray, split: str) -> Counter[str]:
    """Return counts by `<split>/<speaker>/<name>`, where the name is `turns` or a field of `AnnotationShares`."""
    slots, slot_offsets = flatten_list_array(turns.field("slots"))
    masks = {name: to_numpy(turns.field(name).is_valid()) for name in ("acts", "slots", "state")}
    masks["spans"] = sum_segments(to_numpy(slots.field("start").is_valid()), slot_offsets) > 0
    counts: Counter[str] = Counter()
    for speaker in SPEAKERS:
        is_speaker = match_value(turns.field("speaker"), speaker)
        counts[f"{split}/{speaker}/turns"] = int(is_speaker.sum())
        counts.update({f"{split}/{speaker}/{name}": int(mask[is_speaker].sum()) for name, mask in masks.items()})
    return counts


def compute_annotation_shares(counts: Counter[str]) -> dict[str, dict[str, AnnotationShares]]:
    """Convert summed results of `count_annotated_turns` to shares by split and speaker."""
    shares: dict[str, dict[str, AnnotationShares]] = {}
    for split in SPLITS:
        for speaker in SPEAKERS:
            if turn_count := counts[f"{split}/{speaker}/turns"]:
                shares.setdefault(split, {})[speaker] = AnnotationShares(
                    **{
                        name: counts[f"{split}/{speaker}/{name}"] / turn_count
                        for name in AnnotationShares.model_fields
                    }
                )
    return shares
