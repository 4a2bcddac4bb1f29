"""The act tagger's network: bags of n-gram embeddings for a turn and the one before it, and one hidden layer."""

import torch
from torch import Tensor, nn

from galaxy_data.corpus_format.acts import ACTS, SPEAKERS

# Between a sum (0) and a mean (1), so that a short phrase in a long turn still counts.
_LENGTH_EXPONENT = 0.25


class ActClassifier(nn.Module):
    feature_hashes: Tensor
    """[features]: the n-gram hash of each embedding, as int64."""
    thresholds: Tensor
    """[acts]: the probability from which each act is tagged."""
    act_coverage: Tensor
    """[speakers, acts]: true where a training source can give the act to the speaker."""

    def __init__(self, feature_count: int, embedding_width: int, hidden_width: int) -> None:
        super().__init__()
        self.embedding = nn.EmbeddingBag(
            feature_count, embedding_width, mode="sum", sparse=True, include_last_offset=True
        )
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.mlp = nn.Sequential(
            nn.Linear(2 * embedding_width + 2, hidden_width), nn.ReLU(), nn.Linear(hidden_width, len(ACTS))
        )
        self.register_buffer("feature_hashes", torch.zeros(feature_count, dtype=torch.int64))
        self.register_buffer("thresholds", torch.full((len(ACTS),), 0.5))
        self.register_buffer("act_coverage", torch.ones(len(SPEAKERS), len(ACTS), dtype=torch.bool))

    def embed(self, feature_ids: Tensor, offsets: Tensor) -> Tensor:
        """`feature_ids` [features] and `offsets` [turns + 1] -> [turns, embedding width]."""
        lengths = offsets.diff().clamp(min=1)[:, None]
        return self.embedding(feature_ids, offsets) / lengths**_LENGTH_EXPONENT

    def forward(self, turns: Tensor, previous_turns: Tensor, is_system: Tensor, is_first_turn: Tensor) -> Tensor:
        """Embeddings [turns, embedding width] and flags [turns] -> act logits [turns, acts]."""
        flags = torch.stack([is_system.float() - 0.5, is_first_turn.float()], 1)
        return self.mlp(torch.cat([turns, previous_turns * ~is_first_turn[:, None], flags], 1))
