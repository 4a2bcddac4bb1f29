"""Replacement of links by `<url>`."""

import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.code_spans import transform_prose

_EXCLUDED = r"\s<>\"`()\[\]{}|\\\x{2018}-\x{201F}\x{2026}\x{3001}\x{3002}"
_BRACKETED = r"\([^\s()]*\)|\[[\w:]*\]"
# A link does not end in punctuation, and holds brackets only in pairs.
_TAIL = rf"(?:[^{_EXCLUDED}]|{_BRACKETED})*(?:[^{_EXCLUDED}.,;:!?*']|{_BRACKETED})"
_SCHEME = r"(?:https?|s?ftps?|wss?)://"
_TOP_LEVEL_DOMAINS = "com|org|net|edu|gov|io|co|ai|app|dev|info|biz|me|ly|be|gl|gg|tv|us|uk|eu|de|fr|nl|ca|au|in"
_HOST_WITH_PATH = rf"(?:[a-z0-9-]+\.)+(?-i:{_TOP_LEVEL_DOMAINS})(?::\d+)?/"
_LINK = rf"(?i)<{_SCHEME}[^\s<>|]+>|{_SCHEME}{_TAIL}|\b(?:www\.|{_HOST_WITH_PATH}){_TAIL}"
_LINK_WITH_CREDENTIALS = rf"(?i){_SCHEME}[^\s'\"`?@]*[?@][^\s'\"`<>)]+"

LINK_CANDIDATE_PATTERN = r"(?i)://|www\.|\.[a-z]{2,4}(:\d+)?/"
"""An RE2 pattern that matches every text that `replace_links` changes."""


def replace_links(texts: pa.StringArray) -> pa.StringArray:
    """Replace each link in prose, and each link in code that has a query string or a user name."""
    return transform_prose(
        texts,
        lambda prose: pc.replace_substring_regex(prose, _LINK, "<url>"),
        lambda code: pc.replace_substring_regex(code, _LINK_WITH_CREDENTIALS, "<url>"),
    )
