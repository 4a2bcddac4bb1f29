"""The transformer, with its heads for act prediction, response selection and generation."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from galaxy_data.corpus_format.acts import ACTS
from galaxy_model.config import MAX_POSITIONS, MAX_TURNS, TransformerConfig
from galaxy_model.modeling.attention import compute_attention_bias, compute_packed_attention, get_turn_slopes
from galaxy_model.modeling.batches import PackedInput
from galaxy_model.modeling.features import ORDER, POSITION, ROLE, ROLE_COUNT, TOKEN, TURN
from galaxy_model.modeling.pointer import CopySources, Pointer, TokenLogits
from galaxy_model.modeling.sampled_softmax import sample_vocabulary
from galaxy_model.runtime.choices import Mask

AttentionFunction = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From queries, keys and values, each [tokens, width], to the attention output [queries, width]."""
_LAYER_NORM_EPSILON = 1e-12
_COPY_SLOPE = 4


class Dropout(nn.Module):
    """Dropout with the rate rounded to a multiple of 1/256, so that one 64-bit draw masks eight elements.

    On a CPU, torch's one draw per element takes as long as the matrix products.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._byte_threshold = round(rate * 256)
        self.rate = self._byte_threshold / 256

    def forward(self, hidden: Tensor) -> Tensor:
        if not (self.training and self.rate and hidden.is_cpu):
            return functional.dropout(hidden, self.rate, self.training)
        random_words = torch.empty(hidden.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        keep_mask = random_words.view(torch.uint8)[: hidden.numel()].view(hidden.shape).ge_(self._byte_threshold)
        return hidden * keep_mask.to(hidden.dtype).mul_(1 / (1 - self.rate))


class TransformerBlock(nn.Module):
    """A post-norm block, as in BERT."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query, self.key, self.value, self.attention_output = (nn.Linear(width, width) for _ in range(4))
        self.attention_norm = nn.LayerNorm(width, _LAYER_NORM_EPSILON)
        self.mlp_up, self.mlp_down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.mlp_norm = nn.LayerNorm(width, _LAYER_NORM_EPSILON)
        self.dropout = Dropout(dropout)

    def forward(self, hidden: Tensor, attention: AttentionFunction, query_indices: Tensor | None = None) -> Tensor:
        """[tokens, width] -> [queries, width]. Without `query_indices`, every token is a query."""
        keys, values = self.key(hidden), self.value(hidden)
        if query_indices is not None:
            hidden = hidden.index_select(0, query_indices)
        attended = self.attention_output(attention(self.query(hidden), keys, values))
        hidden = self.attention_norm(hidden + self.dropout(attended))
        return self.mlp_norm(hidden + self.dropout(self.mlp_down(functional.gelu(self.mlp_up(hidden)))))


class TransformerOutput(NamedTuple):
    """The final hidden states that the heads read."""

    contexts: Tensor  # [examples, width]
    responses: Tensor  # [response tokens, width]
    candidates: Tensor  # [candidates, width]
    copy_sources: CopySources | None


class GalaxyTransformer(nn.Module):
    """Checkpoints key the optimizer state by parameter index, so the order of the parameters must not change."""

    act_threshold: Tensor
    turn_slopes: Tensor
    """[1 or heads, 1, 1]: the factors of the attention bias."""

    def __init__(
        self,
        config: TransformerConfig,
        vocab_size: int,
        dropout: float = 0,
        has_latent_acts: bool = False,
        has_pointer: bool = False,
        mask: Mask = Mask.UNILM,
        has_sampled_softmax: bool = False,
    ) -> None:
        super().__init__()
        width = config.width
        self.config, self.mask, self._has_sampled_softmax = config, mask, has_sampled_softmax
        self.token_embedding = nn.Embedding(vocab_size, width)
        self.role_embedding = nn.Embedding(ROLE_COUNT, width)
        self.turn_embedding = nn.Embedding(MAX_TURNS, width)
        self.position_embedding = nn.Embedding(MAX_POSITIONS, width)
        self.embedding_norm = nn.LayerNorm(width, _LAYER_NORM_EPSILON)
        self.dropout = Dropout(dropout)
        self.blocks = nn.ModuleList(TransformerBlock(width, dropout) for _ in range(config.layers))
        self.act_head = nn.Linear(width, len(ACTS))
        self.selection_head = nn.Linear(width, 1)
        self.lm_head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width, _LAYER_NORM_EPSILON))
        self.lm_bias = nn.Parameter(torch.zeros(vocab_size))
        # The VAE infers the acts from context and response, and conditions generation on them.
        self.posterior_head = nn.Linear(width, len(ACTS)) if has_latent_acts else None
        self.act_condition = nn.Linear(len(ACTS), width) if has_latent_acts else None
        self.pointer = Pointer(width, vocab_size) if has_pointer else None
        self.register_buffer("act_threshold", torch.tensor(0.5))
        slopes = torch.tensor(get_turn_slopes(mask, config.heads), dtype=torch.float32)
        self.register_buffer("turn_slopes", slopes[:, None, None], persistent=False)
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    @property
    def device(self) -> torch.device:
        return self.lm_bias.device

    def _embed_tokens(self, token_ids: Tensor) -> Tensor:
        """If a CPU holds a dense gradient already, add a sparse one to it: a new one takes a sixth of a step."""
        weight = self.token_embedding.weight
        return functional.embedding(token_ids, weight, sparse=weight.is_cpu and weight.grad is not None)

    def embed(self, features: Tensor) -> Tensor:
        """[tokens, FEATURE_COUNT] -> [tokens, width], in the dtype of the current autocast."""
        hidden = self._embed_tokens(features[:, TOKEN]) + self.role_embedding(features[:, ROLE])
        if self.mask == Mask.UNILM:  # Under the turn mask a token is at another distance from each response.
            hidden = hidden + self.turn_embedding(features[:, TURN])
        hidden = hidden + self.position_embedding(features[:, POSITION])
        dtype = torch.bfloat16 if torch.is_autocast_enabled(features.device.type) else torch.float32
        return self.dropout(self.embedding_norm(hidden).to(dtype))

    def forward(self, inputs: PackedInput) -> TransformerOutput:
        *blocks, last_block = self.blocks
        hidden, copy_sources = self.embed(inputs.features), None
        layout, output_layout = (
            item.apply_slopes(self.turn_slopes) for item in (inputs.layout, inputs.output_layout)
        )
        for block in blocks:
            hidden = block(hidden, partial(compute_packed_attention, layout, self.config.heads))
        if self.pointer is not None and len(inputs.response_indices):
            sources, queries = inputs.context_indices, inputs.response_indices
            source_features, query_features = inputs.features[sources][None], inputs.features[queries][None]
            is_visible = (inputs.sequence_ids[queries, None] == inputs.sequence_ids[sources]) & (
                source_features[:, None, :, ORDER] <= query_features[:, :, None, ORDER]
            )
            keys = self.pointer.key(hidden.index_select(0, sources))[None]
            copy_sources = self.build_copy_sources(keys, source_features, query_features, is_visible)
        last_attention = partial(compute_packed_attention, output_layout, self.config.heads)
        hidden = last_block(hidden, last_attention, inputs.output_indices)
        return TransformerOutput(
            hidden.index_select(0, inputs.context_outputs),
            hidden.index_select(0, inputs.response_outputs),
            hidden.index_select(0, inputs.candidate_outputs),
            copy_sources,
        )

    def build_copy_sources(
        self, keys: Tensor, sources: Tensor, queries: Tensor, is_visible: Tensor
    ) -> CopySources:
        """`sources` and `queries` are features, [rows, tokens, FEATURE_COUNT]."""
        token_ids, sources, queries = sources[..., TOKEN], sources[:, None], queries[:, :, None]
        # Without a turn embedding, only this bias tells the pointer which turn is the latest.
        turn_distances = (queries[..., TURN] - sources[..., TURN]).float() * (self.mask == Mask.TURN)
        is_continuation = torch.where(
            sources[..., POSITION] == 0,
            queries[..., POSITION] == 0,
            queries[..., TOKEN] == token_ids.roll(1, 1)[:, None],
        )
        bias = compute_attention_bias(is_visible, turn_distances, torch.float32)[:, 0] * _COPY_SLOPE
        return CopySources(keys, token_ids, bias, is_continuation)

    def compute_token_logits(
        self,
        hidden: Tensor,
        acts: Tensor,
        copy_sources: CopySources | None,
        target_ids: Tensor | None = None,
    ) -> TokenLogits:
        """Return the next-token logits [rows, queries, columns] of `hidden` [rows, queries, width].

        Only the VAE reads `acts` [rows, queries or 1, acts]. With `target_ids`, the vocabulary may be sampled.
        """
        if self.act_condition is not None:
            hidden = hidden + self.act_condition(acts)
        weight: Tensor = self.token_embedding.weight
        bias: Tensor = self.lm_bias
        token_ids = torch.arange(len(bias), device=self.device)
        if self.pointer is not None:
            token_ids = token_ids[self.pointer.generatable_mask]
        if target_ids is not None and self.training and self._has_sampled_softmax:
            token_ids, log_weights = sample_vocabulary(token_ids, bias.detach(), target_ids)
            weight, bias = self._embed_tokens(token_ids), bias[token_ids] + log_weights
        elif len(token_ids) < len(bias):
            weight, bias = self._embed_tokens(token_ids), bias[token_ids]
        generated = TokenLogits(functional.linear(self.lm_head(hidden), weight, bias).float(), token_ids)
        return generated if self.pointer is None else self.pointer(generated, hidden, copy_sources)
