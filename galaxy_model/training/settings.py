"""Resolves a run's settings from its defaults, the settings file and the options."""

from pathlib import Path
from typing import Any

from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.paths import PathLike
from galaxy_model.artifacts.records import RunRecord
from galaxy_model.artifacts.runs import Run
from galaxy_model.config import TrainConfig, get_default_settings
from galaxy_model.runtime.choices import Mask


def resolve_settings(
    config_path: PathLike | None, overrides: dict[str, Any], init: Run | None, resumed_directory: PathLike | None
) -> TrainConfig:
    """The default mask is that of the run in `resumed_directory`, else that of `init`."""
    file_values = TrainConfig.from_toml(Path(config_path)).model_dump(exclude_unset=True) if config_path else {}
    inherited_mask = _read_mask(resumed_directory) or (init.record.settings.mask if init else Mask.TURN)
    mask = overrides.get("mask") or file_values.get("mask") or inherited_mask
    defaults = get_default_settings(mask, bool(overrides.get("task") or file_values.get("task")))
    settings = TrainConfig.validate_values(defaults | file_values).apply_overrides(overrides)
    if not init:
        return settings
    preset = init.record.settings.preset
    if overrides.get("preset") not in (None, preset):
        raise GalaxyError(f"--init {init.directory} has the preset {preset}; leave --preset out")
    return settings.apply_overrides({"preset": preset})


def _read_mask(directory: PathLike | None) -> Mask | None:
    if directory is None:
        return None
    try:
        return RunRecord.read(Path(directory).expanduser()).settings.mask
    except GalaxyError:
        return None
