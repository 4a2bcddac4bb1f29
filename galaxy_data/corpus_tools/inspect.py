"""The public function `inspect`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import BoolArray, flatten_list_array, match_value, sum_segments, to_numpy
from galaxy_data.common.errors import GalaxyError, translate_os_errors
from galaxy_data.common.paths import PathLike
from galaxy_data.config.choices import parse_name
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import Manifest
from galaxy_data.corpus_format.schemas import decode_dialogs, get_act_bitmasks
from galaxy_data.corpus_tools.report.statistics import compute_statistics
from galaxy_data.corpus_tools.report.tags.outcomes import OUTCOMES
from galaxy_data.corpus_tools.report.tags.turns import TaggedTurns


@dataclass(frozen=True)
class _DialogQuery:
    """The conditions that a dialog must meet. None matches every dialog."""

    source: str | None
    split: str | None
    act: str | None
    tagged_act: str | None
    native_id: str | None
    """The dialog's id without its `source:` prefix."""
    text: str | None


@translate_os_errors()
def inspect(
    corpus: PathLike,
    *,
    source: str | None = None,
    split: str | None = None,
    act: str | None = None,
    tagged_act: str | None = None,
    id: str | None = None,
    text: str | None = None,
    limit: int = 5,
) -> dict[str, Any]:
    """Find the dialogs that meet every given condition or, if none is given, compute the corpus's statistics.

    Args:
        corpus: The corpus directory.
        source: Only dialogs of this source.
        split: Only dialogs of this split.
        act: Only dialogs with this act in some turn: among the makers' `acts` in UniDA, and among the
            model-labelled `tagged_acts` in a tagged UnDial.
        tagged_act: Only dialogs with this act among the `tagged_acts` of some turn.
        id: Only this dialog, with or without its `source:` prefix, or the dialogs with this Reddit post.
        text: Only dialogs with a turn that contains this text, ignoring case.
        limit: The maximum number of dialogs.

    Returns:
        With a condition, `dialogs` and `rejects`, the dropped utterances of `id`. Without one, `manifest`,
        `words_a_turn` (the mean, by source) and `acts` (turn counts); for a tagged corpus also `tagged_acts`
        (turn counts, by speaker) and `outcomes` (dialog counts).

    Raises:
        GalaxyError: `source`, `split`, an act or `id` does not exist, `limit` is less than 1, or `tagged_act`
            is given for an untagged corpus.
    """
    input_corpus = Corpus.open(corpus)
    manifest = input_corpus.manifest
    if not (source or split or act or tagged_act or id or text):
        return _summarize_corpus(input_corpus)
    source = parse_name("source", source, manifest.sources)
    split = parse_name("split", split, manifest.splits)
    act = parse_name("act", act, ACTS)
    tagged_act = parse_name("act", tagged_act, ACTS)
    if tagged_act and not manifest.tagged_by:
        raise GalaxyError(f"--tagged-act needs a tagged corpus, and {corpus} is not one; run `galaxy-data tag`")
    if limit < 1:
        raise GalaxyError(f"--limit must be at least 1, got {limit}")
    if id and id.partition(":")[0] in manifest.sources:
        source, _, id = id.partition(":")
    query = _DialogQuery(source, split, act, tagged_act, id, text)
    dialogs = list(islice(_find_dialogs(input_corpus, query, limit), limit))
    rejects = list(_find_rejects(input_corpus, source, id)) if id else []
    if id and not (dialogs or rejects):
        raise GalaxyError(f"no dialog or reject has the id {id!r}")
    return {"dialogs": dialogs, "rejects": rejects}


def _find_dialogs(corpus: Corpus, query: _DialogQuery, max_rows_per_batch: int) -> Iterator[dict[str, Any]]:
    splits = [query.split] if query.split else []
    for shard in corpus.manifest.select_shards("data", *splits, source=query.source):
        with corpus.open_unverified(shard) as batches:
            for batch in batches:
                if (mask := _match_query(batch, shard.source, query, corpus.manifest)).any():
                    for dialog in decode_dialogs(batch.filter(mask)[:max_rows_per_batch]):
                        yield {"split": shard.split} | dialog


def _find_rejects(corpus: Corpus, source: str | None, native_id: str) -> Iterator[dict[str, Any]]:
    for shard in corpus.manifest.select_shards("rejects", source=source):
        with corpus.open_unverified(shard) as batches:
            for batch in batches:
                mask = _match_id(batch, shard.source, native_id)
                if shard.source == "reddit":
                    mask |= match_value(batch["source_turn"], native_id)
                yield from batch.filter(mask).to_pylist()


def _match_id(batch: pa.RecordBatch, source: str, native_id: str) -> BoolArray:
    """Match the id itself, and the id with the suffix of a later segment (`#`) or of an id collision (`~`)."""
    full_id = f"{source}:{native_id}"
    if not (has_prefix := to_numpy(pc.starts_with(batch["id"], full_id))).any():
        return has_prefix
    next_character = pc.utf8_slice_codeunits(batch["id"], len(full_id), len(full_id) + 1)
    return has_prefix & to_numpy(pc.is_in(next_character, pa.array(["", "#", "~"])))


def _match_query(batch: pa.RecordBatch, source: str, query: _DialogQuery, manifest: Manifest) -> BoolArray:
    turns, offsets = flatten_list_array(batch["turns"])
    mask = np.ones(len(batch), bool)
    if query.native_id:
        mask = _match_id(batch, source, query.native_id)
        if source == "reddit":  # Each turn is exactly one post, so `offsets` also index `source_turns`.
            mask |= sum_segments(match_value(turns.field("source_turns").flatten(), query.native_id), offsets) > 0
    if query.act and manifest.tagged_by and manifest.corpus == "undial":
        mask &= _match_tagged_act(batch, query.act)
    elif query.act:
        mask &= sum_segments(get_act_bitmasks(turns) >> ACTS.index(query.act) & 1, offsets) > 0
    if query.tagged_act:
        mask &= _match_tagged_act(batch, query.tagged_act)
    if query.text:
        has_text = to_numpy(pc.match_substring(turns.field("text"), query.text, ignore_case=True))
        mask &= sum_segments(has_text, offsets) > 0
    return mask


def _match_tagged_act(batch: pa.RecordBatch, act: str) -> BoolArray:
    turns = TaggedTurns(batch)
    return turns.find_last(turns.has_any_act(act)) >= 0


def _summarize_corpus(corpus: Corpus) -> dict[str, Any]:
    sources = compute_statistics(corpus).sources
    act_counts = np.sum([source.acts for source in sources.values()], axis=0).tolist()
    summary = {
        "manifest": corpus.manifest.model_dump(),
        "words_a_turn": {name: float(source.words_per_turn.mean()) for name, source in sources.items()},
        "acts": {act: count for act, count in zip(ACTS, act_counts, strict=True) if count},
    }
    return summary | (_summarize_tags(corpus) if corpus.manifest.tagged_by else {})


def _summarize_tags(corpus: Corpus) -> dict[str, Any]:
    from galaxy_data.corpus_tools.report.tags.statistics import compute_tag_statistics  # It imports pandas.

    tags = compute_tag_statistics(corpus)
    return {
        "tagged_acts": {speaker: counts[counts > 0].to_dict() for speaker, counts in tags.act_counts.items()},
        "outcomes": {outcome.name: count for outcome, count in zip(OUTCOMES, tags.outcome_counts, strict=True)},
    }
