"""The split that a field's value or a file's path names."""

import re

from galaxy_data.inputs.files import InputFile
from galaxy_data.readers.base import SPLIT_NAMES

_SPLIT_NAMES = SPLIT_NAMES | {"testing": "test", "evaluation": "validation", "development": "validation"}
_NAME = "|".join(_SPLIT_NAMES)
# `x_test`, `test-00001-of-00002`, then `test_sft`; not `blood-test-bookings` or `test-drives`.
_FILE_STEMS = (rf"(?:^|[\W_])({_NAME})(?:[\W_]?(?:set|data|split))?(?:[\W_]*\d.*)?$", rf"^({_NAME})[_.]")


def parse_split(name: str) -> str | None:
    """Return the split for a value such as `Dev` or `test_seen`, or None if it names none."""
    return _SPLIT_NAMES.get(re.split(r"[^a-z]", name.strip().lower())[0])


def find_split_in_path(file: InputFile) -> str | None:
    """Return the split of the innermost directory that has exactly a split's name, or else of the file's name.

    Directories above the source's own do not count: `~/dev/logs` names no split.
    """
    depth = 0 if file.is_explicit else file.relative_path.count("/") + 1
    for directory in reversed(file.parts[-1 - depth : -1]):
        if directory.lower() in _SPLIT_NAMES:
            return _SPLIT_NAMES[directory.lower()]
    matches = (re.search(pattern, file.stem.lower()) for pattern in _FILE_STEMS)
    return next((_SPLIT_NAMES[match[1]] for match in matches if match), None)
