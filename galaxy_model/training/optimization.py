"""The optimizer, its schedule, and one training step with gradient accumulation and data parallelism."""

import math
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from galaxy_data.common.errors import GalaxyError
from galaxy_model.config import METHODS, PRESETS, TrainConfig
from galaxy_model.data.collation import (
    batch_by_length,
    collate_inputs,
    collate_targets,
    count_batch,
    count_sequence_tokens,
    group_into_sequences,
)
from galaxy_model.data.examples import Example, drop_responses
from galaxy_model.modeling.losses import LOSS_TERMS, GalaxyLoss
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.allocator import trim_heap
from galaxy_model.runtime.devices import DeviceContext

_MAX_GRADIENT_NORM = 1.0
# Parameters that BERT does not initialize get a higher learning rate.
_NEW_PARAMETER_PREFIXES = ("role_", "turn_", "act_", "selection_head", "lm_", "posterior_head", "pointer")
_NEW_PARAMETER_LR_MULTIPLIER = 5


def create_optimizer(transformer: GalaxyTransformer, settings: TrainConfig) -> torch.optim.AdamW:
    """Checkpoints key the optimizer state by parameter index, so the order of the groups must not change."""
    groups: dict[tuple[int, float], list[torch.Tensor]] = {}
    for name, parameter in transformer.named_parameters():
        is_new = PRESETS[settings.preset].pretrained_model and name.startswith(_NEW_PARAMETER_PREFIXES)
        weight_decay = settings.weight_decay * (parameter.dim() > 1)
        groups.setdefault((_NEW_PARAMETER_LR_MULTIPLIER if is_new else 1, weight_decay), []).append(parameter)
    return torch.optim.AdamW(
        [
            {"params": parameters, "lr_multiplier": lr_multiplier, "weight_decay": weight_decay}
            for (lr_multiplier, weight_decay), parameters in groups.items()
        ],
        betas=(0.9, 0.98),
        fused=True,
    )


def compute_learning_rate(settings: TrainConfig, progress: float) -> float:
    """Linear warm-up, then linear decay to 0. `progress` runs from 0 to 1."""
    assert settings.learning_rate
    if progress < settings.warmup_share:
        return settings.learning_rate * progress / settings.warmup_share
    return settings.learning_rate * max(0, 1 - progress) / max(1 - settings.warmup_share, 1e-9)


class TrainingStep:
    """Splits a batch among the processes and into micro-batches, and applies one optimizer update."""

    def __init__(
        self, transformer: GalaxyTransformer, settings: TrainConfig, device_context: DeviceContext
    ) -> None:
        if settings.batch_size < device_context.world_size:
            raise GalaxyError(
                f"batch_size {settings.batch_size} cannot be split among {device_context.world_size} processes"
            )
        self._transformer = transformer.to(device_context.device).train()
        self._settings, self._device_context = settings, device_context
        self._loss = GalaxyLoss(transformer, METHODS[settings.method], settings.state_weight)
        self._distributed_loss = (
            DistributedDataParallel(self._loss, find_unused_parameters=True)
            if device_context.world_size > 1
            else None
        )
        self.optimizer = create_optimizer(transformer, settings)
        # This gradient is as large as all the others together, so its memory is kept between steps.
        self._embedding_gradient = torch.zeros_like(transformer.token_embedding.weight)

    def run(self, batch: list[Example], step: int, progress: float) -> list[float]:
        """Update the weights, and return the `LOSS_TERMS`. `progress` is that of the middle of this step."""
        settings, device_context = self._settings, self._device_context
        torch.manual_seed(np.random.default_rng([settings.seed, step, device_context.rank, 1]).integers(2**63))
        self._transformer.token_embedding.weight.grad = self._embedding_gradient.zero_()
        with device_context.select_kernels():
            losses = self.accumulate_gradients(batch, progress)
        gradient_norm = torch.nn.utils.clip_grad_norm_(self._transformer.parameters(), _MAX_GRADIENT_NORM).item()
        if not math.isfinite(sum(losses) + gradient_norm):
            raise GalaxyError(
                f"the loss of step {step + 1} or its gradient is not finite, so training stopped. The last good "
                "checkpoint is kept; try a lower --learning-rate"
            )
        for group in self.optimizer.param_groups:
            group["lr"] = group["lr_multiplier"] * compute_learning_rate(settings, progress)
        self.optimizer.step()
        self.optimizer.zero_grad()
        trim_heap()
        return losses

    def accumulate_gradients(self, batch: list[Example], progress: float) -> list[float]:
        """Accumulate the gradients of the whole batch, and return its `LOSS_TERMS`."""
        settings, device_context, distributed_loss = self._settings, self._device_context, self._distributed_loss
        batch = self._subsample_candidates(batch)
        counts = count_batch(batch)
        kl_ramp = min(1, progress / settings.kl_ramp_share) if settings.kl_ramp_share else 1
        loss_weights = torch.tensor(
            [settings.selection_share, 1, settings.act_weight, settings.kl_weight * kl_ramp],
            device=device_context.device,
        )
        sequences = sorted(group_into_sequences(batch), key=partial(count_sequence_tokens, batch))
        own_sequences = sequences[device_context.rank :: device_context.world_size]
        # A process without a sequence must still join the all-reduce, so it runs one with a weight of 0.
        batch = [batch[index] for sequence in own_sequences or sequences[:1] for index in sequence]
        micro_batches = list(batch_by_length(batch, device_context.micro_batch_tokens))
        total_losses = torch.zeros(len(LOSS_TERMS), device=device_context.device)
        for indices in micro_batches:
            examples = [batch[index] for index in indices]
            inputs, targets = (
                collate_inputs(examples, device_context),
                collate_targets(examples, device_context.device),
            )
            context_inputs = None
            if self._loss.needs_context_pass:
                context_inputs = collate_inputs(drop_responses(examples), device_context)
            is_last = indices is micro_batches[-1]
            with distributed_loss.no_sync() if distributed_loss and not is_last else nullcontext():
                with device_context.autocast():
                    losses = (distributed_loss or self._loss)(inputs, context_inputs, targets, counts)
                losses = losses * bool(own_sequences)
                loss = (losses[: len(loss_weights)] * loss_weights).sum()
                (loss * device_context.world_size).backward()  # DDP averages gradients, but these must be summed.
            total_losses += losses.detach()
        return device_context.all_reduce_sum(total_losses).tolist()

    def _subsample_candidates(self, batch: list[Example]) -> list[Example]:
        """Keep the candidates of an evenly spaced `selection_share` of the examples."""
        if METHODS[self._settings.method].has_latent_acts:  # The VAE infers acts from each first candidate.
            return batch
        share = self._settings.selection_share
        return [
            example if index * share % 1 < share else replace(example, candidates=[])
            for index, example in enumerate(batch)
        ]
