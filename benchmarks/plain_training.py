"""The baseline of `training_speed.py`, on the corpus of a finished run.

It encodes each response with its own context under UniLM's mask, pads each batch to its longest example, doubles
the batch for L_KL, computes all logits at every response position, and has no L_RS. Its first step is not timed.
"""

import json
import sys
import time

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import BertModel

from galaxy_data.common.terminal import create_progress
from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_model.artifacts.runs import Run
from galaxy_model.config import MAX_TURNS, PRESETS, ContextConfig, RuntimeConfig
from galaxy_model.data.collation import collate_act_labels
from galaxy_model.data.datasets import MixtureSampler
from galaxy_model.data.examples import Example, ExampleBuilder
from galaxy_model.data.loading import load_example_dataset
from galaxy_model.modeling.features import POSITION, ROLE, TOKEN, TURN
from galaxy_model.modeling.losses import compute_binary_losses, compute_symmetric_kl
from galaxy_model.runtime.devices import DeviceContext

_PADDING_ID = -1


class BertBaseline(nn.Module):
    def __init__(self, repository_id: str) -> None:
        super().__init__()
        self.bert = BertModel.from_pretrained(repository_id, add_pooling_layer=False)
        width = self.bert.config.hidden_size
        self.turn_embedding, self.act_head = nn.Embedding(MAX_TURNS, width), nn.Linear(width, len(ACTS))

    def forward(self, batch: list[Example]) -> Tensor:
        """Return L_RG + L_DA + L_KL."""
        device, examples = self.bert.device, batch * 2
        contexts = self._pad_arrays([example.context for example in examples])
        responses = self._pad_arrays([example.response for example in examples])
        features, response_start = torch.cat([contexts, responses], 1), contexts.shape[1]
        indices = torch.arange(features.shape[1], device=device)
        unilm_mask = (indices < response_start) | (indices <= indices[:, None])  # [queries, keys]
        is_visible = (features[:, None, :, TOKEN] != _PADDING_ID) & unilm_mask  # [examples, queries, keys]
        features, token_embedding = features.clamp(min=0), self.bert.embeddings.word_embeddings
        hidden = self.bert(
            inputs_embeds=token_embedding(features[..., TOKEN]) + self.turn_embedding(features[..., TURN]),
            token_type_ids=features[..., ROLE],
            position_ids=features[..., POSITION],
            attention_mask=torch.where(is_visible, 0.0, -1e9)[:, None],
        ).last_hidden_state
        token_logits, act_logits = (
            hidden[:, response_start:] @ token_embedding.weight.T,
            self.act_head(hidden[:, 0]),
        )
        target_ids = self._pad_arrays([example.target_ids for example in examples])
        act_labels = torch.as_tensor(collate_act_labels(examples)[0], dtype=torch.float32, device=device)
        return (
            nn.functional.cross_entropy(token_logits.flatten(0, 1), target_ids.flatten(), ignore_index=_PADDING_ID)
            + compute_binary_losses(act_logits, act_labels).sum(1).mean()
            + compute_symmetric_kl(*act_logits.chunk(2)).mean()
        )

    def _pad_arrays(self, arrays: list[np.ndarray]) -> Tensor:
        tensors = list(map(torch.as_tensor, arrays))
        return pad_sequence(tensors, batch_first=True, padding_value=_PADDING_ID).to(self.bert.device)


def main(run_directory: str, step_count: int, precision: str) -> None:
    run = Run.open(run_directory)
    settings, corpus = run.record.settings, Corpus.open(run.record.corpora["unida"].path)
    example_builder = ExampleBuilder(
        run.tokenizer, ContextConfig(mask="unilm", context_tokens=256, context_turns=15)
    )
    dataset = load_example_dataset(corpus, "train", example_builder, create_progress(False))
    sampler = MixtureSampler([(dataset, 1.0)])
    device_context = DeviceContext.create(RuntimeConfig(precision=precision))
    model = BertBaseline(PRESETS[settings.preset].pretrained_model).to(device_context.device).train()
    optimizer, step_end_times = torch.optim.AdamW(model.parameters(), 1e-5), []
    for step in range(step_count + 1):
        with device_context.autocast():
            loss = model(sampler.sample_batch(step, settings.batch_size, settings.seed))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # Synchronizes with the device.
        step_end_times.append(time.perf_counter())
    result = {"examples": step_count * settings.batch_size, "seconds": step_end_times[-1] - step_end_times[0]}
    (run.directory / "plain.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
