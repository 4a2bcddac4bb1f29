"""Prepares slots, spans and states for display, in the terminal and in the report."""

from itertools import pairwise
from typing import Any, NamedTuple

from galaxy_data.corpus_format.manifest import Manifest

COVERAGE_COLUMNS = (
    *(("user", annotation) for annotation in ("acts", "slots", "spans", "state")),
    *(("system", annotation) for annotation in ("acts", "slots", "spans")),
)


class TextSegment(NamedTuple):
    text: str
    slot_names: list[str]
    """The slots whose spans cover `text`."""


def split_at_spans(text: str, slots: list[dict[str, Any]] | None) -> list[TextSegment]:
    """Split `text` at both ends of each span. Spans may overlap, and may extend past a truncated `text`."""
    spans = [slot for slot in slots or () if slot["start"] is not None]
    boundaries = {0, len(text), *(min(slot[key], len(text)) for slot in spans for key in ("start", "end"))}
    return [
        TextSegment(
            text[start:end],
            list(dict.fromkeys(format_slot_name(slot) for slot in spans if slot["start"] <= start < slot["end"])),
        )
        for start, end in pairwise(sorted(boundaries))
    ]


def format_slot_name(slot: dict[str, Any]) -> str:
    return ".".join(filter(None, (slot["domain"], slot["slot"])))


def format_slots(slots: list[dict[str, Any]]) -> str:
    """Format a turn's `slots` or `state`, as in `inform hotel.area=north; request hotel.phone`."""
    return "; ".join(
        (f"{slot['act']} " if slot.get("act") else "")
        + format_slot_name(slot)
        + ("" if slot["value"] is None else f"={slot['value']}")
        for slot in slots
    )


def format_percent(fraction: float) -> str:
    """Format `fraction` in whole percent. Only exactly 0 and 1 are shown as 0% and 100%."""
    if 0 < fraction < 0.01:
        return "<1%"
    return ">99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def get_annotation_coverage(manifest: Manifest) -> dict[str, dict[str, list[float]]]:
    """Return the share of turns for each of `COVERAGE_COLUMNS`, by source and split.

    Sources without annotations are omitted, and so is every source of a format 1 corpus.
    """
    coverage = {
        name: {
            split: [
                getattr(shares[speaker], annotation) if speaker in shares else 0.0
                for speaker, annotation in COVERAGE_COLUMNS
            ]
            for split, shares in source.annotation_shares.items()
        }
        for name, source in manifest.sources.items()
    }
    return {name: splits for name, splits in coverage.items() if any(map(any, splits.values()))}
