"""Prints what the library logs while a command runs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from galaxy_data.cli.rendering.sources import print_pending_downloads
from galaxy_data.common.terminal import print_message


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if pending_downloads := getattr(record, "pending_downloads", None):
            print_pending_downloads(pending_downloads)
        print_message(record.getMessage(), stderr=record.levelno >= logging.WARNING)


@contextmanager
def print_log_records() -> Iterator[None]:
    """Print the INFO records of the `galaxy_data` logger to stdout, and its warnings to stderr."""
    logger, handler = logging.getLogger("galaxy_data"), _TerminalHandler()
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
