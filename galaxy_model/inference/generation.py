"""Batched beam search. Greedy decoding is a search with one beam."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from galaxy_data.common.arrays import IntArray
from galaxy_data.common.errors import GalaxyError
from galaxy_model.config import MAX_POSITIONS
from galaxy_model.data.examples import ExampleBuilder
from galaxy_model.inference.kv_cache import KVCache
from galaxy_model.modeling.features import ORDER, POSITION, TOKEN
from galaxy_model.modeling.pointer import TokenLogits
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.devices import DeviceContext

TokenConstraint = Callable[[int, list[int]], int | Mapping[int, float] | None]
"""From a context's index and the ids generated so far, to the id to force, offsets for some logits, or None."""
_MAX_CACHE_VALUES = 2**29
_MAX_BEAMS = 64


@dataclass(frozen=True)
class BeamSearchConfig:
    max_tokens: int
    beam_count: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.beam_count <= _MAX_BEAMS:
            raise GalaxyError(f"beams must be from 1 to {_MAX_BEAMS}, got {self.beam_count}")
        if not 1 <= self.max_tokens <= MAX_POSITIONS:
            raise GalaxyError(f"max_tokens must be from 1 to {MAX_POSITIONS}, got {self.max_tokens}")


class Decoder:
    """Generates responses. It keeps its cache between calls, so a dialog's earlier turns are encoded once."""

    def __init__(
        self,
        transformer: GalaxyTransformer,
        example_builder: ExampleBuilder,
        config: BeamSearchConfig,
        device_context: DeviceContext,
    ) -> None:
        self._transformer, self._example_builder = transformer, example_builder
        self._config, self._device_context = config, device_context
        self._capacity = example_builder.context_config.context_tokens + config.beam_count * config.max_tokens
        values_per_row = 2 * transformer.config.layers * transformer.config.width * self._capacity
        self.max_row_count = max(1, _MAX_CACHE_VALUES // values_per_row)
        """The number of contexts that are decoded together."""
        self._cache: KVCache | None = None
        self._row_count = 0

    @torch.inference_mode()
    def generate(
        self,
        contexts: Sequence[IntArray],
        constrain_tokens: TokenConstraint | None = None,
        prefixes: Sequence[Sequence[int]] | None = None,
        stop_ids: Collection[int] = (),
    ) -> list[list[int]]:
        """Return the token ids of each context's response: its prefix, up to one of `stop_ids` or the end token.

        The end token is not returned. The work on a context and prefix is reused as far as they agree with the
        context and response at the same index in the last call.
        """
        if (row_count := min(len(contexts), self.max_row_count)) > self._row_count:
            self._cache = None  # Frees the old cache before the new one is allocated.
            self._cache = KVCache(self._transformer, row_count, self._capacity, self._device_context)
            self._row_count = row_count
        builder, responses = self._example_builder, list[list[int]]()
        prefix_lists = [list(prefix[: self._config.max_tokens - 1]) for prefix in prefixes or [()] * len(contexts)]

        def constrain_row(row: int, token_ids: list[int]) -> int | Mapping[int, float] | None:
            index = len(responses) + row
            if token_ids and token_ids[-1] in stop_ids:
                return builder.tokenizer.end_id
            return constrain_tokens(index, prefix_lists[index] + token_ids) if constrain_tokens else None

        with self._device_context.autocast(), self._device_context.select_kernels():
            for batch in batched(zip(contexts, prefix_lists, strict=True), self.max_row_count):
                inputs = [
                    np.concatenate([context, builder.build_response(context, np.array(prefix, np.int64))])
                    for context, prefix in batch
                ]
                continuations = self._run_beam_search(inputs, constrain_row)
                responses += [
                    prefix + token_ids for (_, prefix), token_ids in zip(batch, continuations, strict=True)
                ]
        return responses

    def _run_beam_search(self, inputs: Sequence[IntArray], constrain_tokens: TokenConstraint) -> list[list[int]]:
        """Continue each of `inputs`, a context with the start of its response.

        Beams are ranked by mean log-probability. A finished beam stays in the ranking with its final score.
        """
        cache, device = self._cache, self._device_context.device
        assert cache
        beam_count, end_id = self._config.beam_count, self._example_builder.tokenizer.end_id
        rows, responses = np.arange(len(inputs)), {}
        cache.prefill(rows, [features[:-1] for features in inputs], beam_count)
        features = torch.as_tensor(np.stack([item[-1:] for item in inputs]), device=device).repeat(
            1, beam_count, 1
        )
        sequences = features.new_empty(len(rows), beam_count, 0)  # [rows, beams, length]
        scores = torch.full((len(rows), beam_count), -torch.inf, device=device)
        scores[:, 0] = 0
        is_finished, lengths = torch.zeros_like(scores, dtype=torch.bool), torch.zeros_like(scores)
        while True:
            next_tokens = cache.decode_step(rows, features)
            forced_ids = _apply_constraint(
                next_tokens, sequences, is_finished, rows.tolist(), constrain_tokens
            ).masked_fill(is_finished, end_id)
            log_probabilities, columns = next_tokens.logits.log_softmax(-1).topk(
                beam_count
            )  # [rows, beams, beams]
            log_probabilities[forced_ids >= 0] = scores.new_tensor([0] + [-torch.inf] * (beam_count - 1))
            token_ids = torch.where(
                forced_ids[:, :, None] >= 0, forced_ids[:, :, None], next_tokens.token_ids[columns]
            )

            lengths, candidate_scores = lengths + ~is_finished, scores[:, :, None] + log_probabilities
            best = (candidate_scores / lengths[:, :, None]).flatten(1).topk(beam_count).indices
            parent_beams, new_ids = best // beam_count, token_ids.flatten(1).gather(1, best)
            sequences = torch.cat([sequences.take_along_dim(parent_beams[:, :, None], 1), new_ids[:, :, None]], 2)
            scores, lengths = candidate_scores.flatten(1).gather(1, best), lengths.gather(1, parent_beams)
            is_finished = new_ids == end_id
            cache.reorder_beams(rows, parent_beams)
            features[..., TOKEN] = new_ids
            features[..., [POSITION, ORDER]] += 1

            is_row_done = (
                (is_finished.all(1) | (features[:, 0, POSITION] == self._config.max_tokens)).cpu().numpy()
            )
            if is_row_done.any():
                for row, best_ids in zip(rows[is_row_done], sequences[is_row_done, 0].tolist(), strict=True):
                    responses[row] = [token_id for token_id in best_ids if token_id != end_id]
                if is_row_done.all():
                    break
                rows = rows[~is_row_done]
                features, sequences, scores, is_finished, lengths = (
                    tensor[~is_row_done] for tensor in (features, sequences, scores, is_finished, lengths)
                )
        return [responses[row] for row in range(len(inputs))]


def _apply_constraint(
    next_tokens: TokenLogits,
    sequences: Tensor,
    is_finished: Tensor,
    context_indices: list[int],
    constrain_tokens: TokenConstraint,
) -> Tensor:
    """Add the offsets to the logits in place, and return the forced token id of each beam, or -1."""
    forced_ids, cells, offsets = np.full(is_finished.shape, -1), [], list[float]()
    generated_ids = sequences.tolist()
    for row, beam in (~is_finished).nonzero().tolist():
        match constrain_tokens(context_indices[row], generated_ids[row][beam]):
            case int(token_id):
                forced_ids[row, beam] = token_id
            case Mapping() as offsets_by_id:
                cells += [(row, beam, token_id) for token_id in offsets_by_id]
                offsets += offsets_by_id.values()
    if cells:
        rows, beams, token_ids = sequences.new_tensor(cells).T.contiguous()
        columns = next_tokens.find_columns(token_ids)
        is_present = next_tokens.token_ids[columns] == token_ids
        next_tokens.logits[rows, beams, columns] += next_tokens.logits.new_tensor(offsets).where(is_present, 0)
    return torch.as_tensor(forced_ids, device=sequences.device)
