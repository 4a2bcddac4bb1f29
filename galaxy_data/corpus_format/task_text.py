"""Text normalization shared by task data and the scorers."""

import re

_TOKEN_PATTERN = re.compile(r"\[\w+\]|\w+(?=n't)|n't|'(?:s|m|d|ll|re|ve)\b|\w+(?:[:.-]\w+)*|\S")


def tokenize_treebank(text: str) -> str:
    """Lowercase `text` and return its Penn Treebank-style tokens, separated by spaces."""
    return " ".join(_TOKEN_PATTERN.findall(text.lower().replace("’", "'")))


def singularize_words(text: str) -> str:
    """Strip the regular plural endings "-s" and "-ies" from the words of `text`."""
    return re.sub(r"(?<=[a-z]{2}[^\Wsuia])s\b|(?<=day)s\b", "", re.sub(r"(?<=[a-z]{2})ies\b", "y", text))


def normalize_dialog_id(dialog_id: str) -> str:
    return dialog_id.strip().lower().removesuffix(".json")
