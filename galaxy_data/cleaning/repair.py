"""Normalization for the `repair` profile, which keeps line breaks, indentation, code and emoji."""

import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.code_spans import transform_prose
from galaxy_data.cleaning.html_text import HTML_CANDIDATE_PATTERN, convert_html_to_text, is_html_body
from galaxy_data.cleaning.normalization import (
    ByteClass,
    ByteClassIndex,
    decode_entities,
    find_entities,
    normalize_characters,
)
from galaxy_data.cleaning.quoted_mail import QUOTED_MAIL_CANDIDATE_PATTERN, remove_quoted_mail
from galaxy_data.common.arrays import BoolArray, contains_byte, map_strings, match_regex, to_numpy, transform_rows

_ESCAPED_HTML_BODY = r"(?is)^\s*&lt;(p|div|html)\b.*&lt;/(p|div|html)&gt;\s*$"


def repair_texts(
    texts: pa.StringArray, is_declared_html: BoolArray | None = None
) -> tuple[pa.StringArray, ByteClassIndex]:
    """Normalize Unicode and line endings, convert HTML bodies to text, and remove quoted mail history.

    `is_declared_html` marks the texts that their layout declares to be HTML; other HTML bodies are detected.
    Return the repaired texts and their byte classes.
    """
    byte_classes = ByteClassIndex(texts)
    texts = transform_rows(texts, contains_byte(texts, b"\r"), _normalize_line_endings)
    texts = byte_classes.transform_rows(
        texts, byte_classes.contains_any(ByteClass.NON_ASCII | ByteClass.CONTROL), normalize_characters
    )

    has_entity = find_entities(texts, byte_classes.contains_any(ByteClass.AMPERSAND))
    texts = byte_classes.transform_rows(texts, match_regex(texts, _ESCAPED_HTML_BODY, has_entity), decode_entities)
    has_bracket = contains_byte(texts, b"<")
    is_html = match_regex(texts, HTML_CANDIDATE_PATTERN, has_bracket)
    is_html[is_html] = [is_html_body(text) for text in texts.filter(is_html).to_pylist()]
    if is_declared_html is not None:
        is_html |= is_declared_html & has_bracket
    texts = byte_classes.transform_rows(
        texts, is_html, lambda rows: normalize_characters(map_strings(convert_html_to_text)(rows))
    )
    texts = byte_classes.transform_rows(texts, has_entity & ~is_html, _decode_prose_entities)

    has_history = match_regex(
        texts, QUOTED_MAIL_CANDIDATE_PATTERN, byte_classes.contains_any(ByteClass.LINE_BREAK)
    )
    return _trim_whitespace(transform_rows(texts, has_history, map_strings(remove_quoted_mail))), byte_classes


def _normalize_line_endings(texts: pa.StringArray) -> pa.StringArray:
    return pc.replace_substring(pc.replace_substring(texts, "\r\n", "\n"), "\r", "\n")


def _decode_prose_entities(texts: pa.StringArray) -> pa.StringArray:
    return normalize_characters(_normalize_line_endings(transform_prose(texts, decode_entities)))


def _trim_whitespace(texts: pa.StringArray) -> pa.StringArray:
    """Trim both ends, but keep the indentation of the first of several lines."""
    trimmed = pc.ascii_trim_whitespace(texts)
    is_trimmed = to_numpy(pc.binary_length(trimmed)) != to_numpy(pc.binary_length(texts))
    is_indented = match_regex(texts, r"^(\s*\n)?(  |\t)[ \t]*\S.*\n\s*\S", is_trimmed)
    return transform_rows(
        trimmed, is_indented, lambda _: pc.replace_substring_regex(texts.filter(is_indented), r"^\s*\n|\s+$", "")
    )
