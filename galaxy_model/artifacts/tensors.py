"""Safetensors files, and the names under which the transformer's tensors are stored."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.filesystem import write_atomically

# Module attribute names, and their spelling in stored runs, which must not change.
_STORED_NAMES = {
    "token_embedding": "tokens",
    "role_embedding": "roles",
    "turn_embedding": "turns",
    "position_embedding": "positions",
    "embedding_norm": "input_norm",
    "blocks": "layers",
    "attention_output": "mix",
    "attention_norm": "mix_norm",
    "mlp_up": "up",
    "mlp_down": "down",
    "mlp_norm": "down_norm",
    "lm_head": "token_head",
    "lm_bias": "token_bias",
    "continuation_bonus": "continuing",
    "generatable_mask": "written",
}
_ATTRIBUTE_NAMES = {stored: attribute for attribute, stored in _STORED_NAMES.items()}


def to_stored_names(state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return _rename_tensors(state_dict, _STORED_NAMES)


def from_stored_names(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return _rename_tensors(tensors, _ATTRIBUTE_NAMES)


def _rename_tensors(tensors: Mapping[str, Tensor], names: Mapping[str, str]) -> dict[str, Tensor]:
    return {
        ".".join(names.get(component, component) for component in name.split(".")): tensor
        for name, tensor in tensors.items()
    }


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise GalaxyError(f"{path} is damaged ({error})") from None


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_atomically({path: save({name: tensor.cpu() for name, tensor in tensors.items()})})
