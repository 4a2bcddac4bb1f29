"""The reasons for which an utterance is dropped."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import BoolArray, to_numpy

# In order of precedence: a post that is dropped from several reply chains is counted under the earliest reason.
DROP_REASONS = (
    "malformed",
    "zero_weight",
    "rejected_reply",
    "empty",
    "deleted",
    "url",
    "markup",
    "repetition",
    "offensive",
    "length",
    "language",
    "benchmark_overlap",
    "duplicate",
    "near_duplicate",
    "not_sampled",
    "unpaired",
)
KEPT = -1


class DropReasons:
    """One code for each utterance or segment: an index into `DROP_REASONS`, or `KEPT`."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes.astype(np.int8)

    @classmethod
    def from_names(cls, names: pa.StringArray) -> "DropReasons":
        """Encode reason names. A null name becomes `KEPT`."""
        return cls(to_numpy(pc.index_in(names, pa.array(DROP_REASONS)).fill_null(KEPT)))

    @property
    def is_kept(self) -> BoolArray:
        return self.codes == KEPT

    def assign(self, reason: str, mask: BoolArray) -> None:
        """Set `reason` where `mask` is true, except for items that already have a reason."""
        self.codes[mask & self.is_kept] = DROP_REASONS.index(reason)
