"""The 20 unified dialog acts and the two speakers."""

import tomllib
from collections.abc import Iterable
from typing import Literal

import numpy as np
import numpy.typing as npt

from galaxy_data.common.paths import SCHEMAS_DIRECTORY

ACT_DESCRIPTIONS: dict[str, str] = tomllib.loads((SCHEMAS_DIRECTORY / "acts.toml").read_text(encoding="utf-8"))
ACTS = tuple(ACT_DESCRIPTIONS)
Speaker = Literal["user", "system"]
SPEAKERS: tuple[Speaker, ...] = ("user", "system")


def acts_to_bitmask(acts: Iterable[str]) -> int:
    """Return a bitmask in which bit i is set if `ACTS[i]` is in `acts`."""
    return sum(1 << ACTS.index(act) for act in set(acts))


def expand_act_bitmasks(bitmasks: npt.NDArray[np.integer]) -> npt.NDArray[np.bool_]:
    """Return the multi-hot form of `bitmasks`, with one more axis of length `len(ACTS)`."""
    return bitmasks[..., None] >> np.arange(len(ACTS), dtype=np.int32) & 1 > 0
