"""The user-facing exception, and conversions of other exceptions to it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class GalaxyError(Exception):
    """An expected failure. Its message names the cause and the location."""


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prepend `location` to the message of any GalaxyError raised in the block."""
    try:
        yield
    except GalaxyError as error:
        raise GalaxyError(f"{location}: {error}") from None


def format_validation_error(error: "ValidationError") -> str:
    """Format the location and cause of the first failure, as in `at [3].turns[0].text: Field required`."""
    details = error.errors(include_url=False, include_input=False)[0]
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in details["loc"])
    message = details["msg"].removeprefix("Value error, ")
    return f"at {path.lstrip('.')}: {message}" if path else message


@contextmanager
def translate_os_errors() -> Iterator[None]:
    """Convert OSError to GalaxyError: a full disk or a missing permission needs no traceback."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise GalaxyError(
                "the disk is full. Finished tasks are saved: free disk space and run again"
            ) from None
        raise GalaxyError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
