"""The checkpoint: everything that an interrupted run needs to resume, in one atomically replaced file."""

from pathlib import Path

import msgspec
import torch

from galaxy_model.artifacts.tensors import from_stored_names, load_tensors, save_tensors, to_stored_names
from galaxy_model.modeling.transformer import GalaxyTransformer

# Stored key prefixes. The optimizer state of a parameter is under the parameter's index.
_WEIGHTS_PREFIX, _STATE_PREFIX = "network", "position"


class TrainerState(msgspec.Struct):
    step: int = 0
    step_seconds: float = msgspec.field(default=0.0, name="seconds")
    """Time spent in training steps."""
    elapsed_seconds: float = msgspec.field(default=0.0, name="elapsed")
    """Time of the whole run, which `minutes` limits."""
    metrics_bytes: int = 0
    """The size of the metrics file. Lines after it are discarded on resuming."""
    unlogged_losses: list[list[float]] = msgspec.field(default_factory=list, name="unlogged")
    """The `LOSS_TERMS` of each step since the last line of metrics."""
    best_metrics: dict[str, float] = msgspec.field(default_factory=dict, name="best")


def save_checkpoint(
    path: Path, transformer: GalaxyTransformer, optimizer: torch.optim.Optimizer, state: TrainerState
) -> None:
    groups = {
        _WEIGHTS_PREFIX: to_stored_names(transformer.state_dict()),
        **optimizer.state_dict()["state"],
        _STATE_PREFIX: {"json": torch.frombuffer(bytearray(msgspec.json.encode(state)), dtype=torch.uint8)},
    }
    save_tensors(
        path, {f"{prefix}/{name}": tensor for prefix, group in groups.items() for name, tensor in group.items()}
    )


def load_checkpoint(path: Path, transformer: GalaxyTransformer, optimizer: torch.optim.Optimizer) -> TrainerState:
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in load_tensors(path).items():
        prefix, _, name = key.partition("/")
        groups.setdefault(prefix, {})[name] = tensor.clone()
    transformer.load_state_dict(from_stored_names(groups.pop(_WEIGHTS_PREFIX)))
    state = msgspec.json.decode(groups.pop(_STATE_PREFIX)["json"].numpy().tobytes(), type=TrainerState)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(index): groups[index] for index in groups}})
    return state
