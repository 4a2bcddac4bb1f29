"""The word lists that are packaged with the filters."""

from functools import cache
from importlib.resources import files

from galaxy_data.common.words import WordSet


def load_word_list(file_name: str) -> list[str]:
    """Load the whitespace-separated words of `file_name` in this package. Lines that start with # are comments."""
    lines = (files(__package__) / file_name).read_text(encoding="utf-8").splitlines()
    return [word for line in lines if not line.startswith("#") for word in line.split()]


@cache
def load_word_set(file_name: str) -> WordSet:
    return WordSet(load_word_list(file_name))
