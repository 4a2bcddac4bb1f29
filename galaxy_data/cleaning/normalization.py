"""Normalization of HTML entities, Unicode, Markdown emphasis and whitespace."""

import html
import html.entities
import re
import unicodedata
from collections.abc import Callable
from enum import IntFlag

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    BoolArray,
    contains_byte,
    get_string_bytes,
    make_string_array,
    map_strings,
    match_regex,
    reduce_segments,
    transform_rows,
)


class ByteClass(IntFlag):
    """Classes of bytes. A text without a byte of the relevant class can skip a regular expression."""

    AMPERSAND = 1
    NON_ASCII = 2
    CONTROL = 4
    AT = 8
    DIGIT = 16
    SLASH = 32
    MARKUP = 64
    LINE_BREAK = 128


_BYTES_BY_CLASS = {
    ByteClass.AMPERSAND: b"&",
    ByteClass.NON_ASCII: bytes(range(128, 256)),
    ByteClass.CONTROL: bytes([*range(9), 11, 12, *range(14, 32), 127]),
    ByteClass.AT: b"@",
    ByteClass.DIGIT: b"0123456789",
    ByteClass.SLASH: b"/",
    ByteClass.MARKUP: b"[]{}<>|*_~#^`\\",
    ByteClass.LINE_BREAK: b"\n\r",
}
_BYTE_CLASS_TABLE = bytes(
    sum(byte_class for byte_class, members in _BYTES_BY_CLASS.items() if byte in members) for byte in range(256)
)
_WHITESPACE_TABLE = bytes.maketrans(b"\t\n\v\f\r", b"     ")
# The semicolon is required: html.unescape alone would also turn "a&copy=1" into "a©=1".
_ENTITY_PATTERN = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")
_COMMON_ENTITIES = {"&gt;": ">", "&lt;": "<", "&quot;": '"', "&amp; ": "& "}
_EMOJI_RANGES = (
    r"\x{1F000}-\x{1FAFF}\x{2600}-\x{27BF}\x{2B00}-\x{2BFF}\x{231A}\x{231B}\x{23E9}-\x{23FA}"
    r"\x{25FB}-\x{25FE}\x{203C}\x{2049}\x{3030}\x{303D}\x{3297}\x{3299}"
)
# Joiners, variation selectors, the keycap and tags are parts of an emoji, and are invisible elsewhere.
_MODIFIER_RANGES = r"\x{200C}\x{200D}\x{FE00}-\x{FE0F}\x{20E3}\x{E0020}-\x{E007F}"
# Modifiers after an ASCII character, other than those of the keycap emoji for "#", "*" and the digits.
_STRAY_MODIFIER_PATTERN = rf"(^|[^#*\d[:^ascii:]])[{_MODIFIER_RANGES}]+|(\d)[\x{{200C}}\x{{200D}}]+"
_UNICODE_SPACE_RANGES = r"\x{A0}\x{1680}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}"
_LINE_BREAK_RANGES = r"\x0B\x0C\x{85}\x{2028}\x{2029}"
_INVISIBLE_PATTERN = (
    r"[\x00-\x08\x0E-\x1F\x7F-\x{84}\x{86}-\x{9F}\p{Co}\x{FFFC}-\x{FFFF}]"
    rf"|[^\P{{Cf}}{_MODIFIER_RANGES}]"
)
_ANSI_ESCAPE_PATTERN = r"\x1B\[[0-9;]*[A-Za-z]"
# Ligatures, full-width forms and mathematical alphanumeric symbols.
_COMPATIBILITY_PATTERN = "[\ufb00-\ufb06\uff01-\uff5e\U0001d400-\U0001d7ff]"
_ASTERISK_BODY, _UNDERSCORE_BODY = r"([^*\s](?:[^*\n]*[^*\s])?)", r"([^_\s](?:[^_\n]*[^_\s])?)"
_EMPHASIS_PATTERN = rf"(^|[\s(\"])(?:\*\*{_ASTERISK_BODY}\*\*\B|\*{_ASTERISK_BODY}\*\B|_{_UNDERSCORE_BODY}_\b)"


class ByteClassIndex:
    """The byte classes that occur in each of `texts`, computed in one pass."""

    def __init__(self, texts: pa.StringArray) -> None:
        data, offsets = get_string_bytes(texts)
        byte_flags = np.frombuffer(data.tobytes().translate(_BYTE_CLASS_TABLE), np.uint8)
        self._flags = reduce_segments(np.bitwise_or, byte_flags, offsets)

    def contains_any(self, byte_classes: ByteClass) -> BoolArray:
        """Return a mask of the texts that contain a byte of any of `byte_classes`."""
        return (self._flags & int(byte_classes)) != 0

    def transform_rows(
        self, texts: pa.StringArray, row_mask: BoolArray, transform: Callable[[pa.StringArray], pa.StringArray]
    ) -> pa.StringArray:
        """Apply `transform` to the `texts` in `row_mask`, and update the byte classes of those rows."""

        def transform_and_index(rows: pa.StringArray) -> pa.StringArray:
            transformed = transform(rows)
            self._flags[row_mask] = ByteClassIndex(transformed)._flags
            return transformed

        return transform_rows(texts, row_mask, transform_and_index)


def normalize_unicode(texts: pa.StringArray) -> tuple[pa.StringArray, ByteClassIndex]:
    """Decode entities, compose Unicode, and remove emoji and control characters. Line breaks are preserved.

    Return the normalized texts and their byte classes.
    """
    byte_classes = ByteClassIndex(texts)

    def normalize_rows(rows: pa.StringArray) -> pa.StringArray:
        rows = normalize_characters(rows, keep_emoji=False)
        # Full-width characters can spell an entity, and an entity can encode a full-width character.
        return transform_rows(
            rows,
            find_entities(rows, contains_byte(rows, b"&")),
            lambda escaped: normalize_characters(decode_entities(escaped), keep_emoji=False),
        )

    candidate_mask = byte_classes.contains_any(ByteClass.NON_ASCII | ByteClass.CONTROL | ByteClass.AMPERSAND)
    return byte_classes.transform_rows(texts, candidate_mask, normalize_rows), byte_classes


def find_entities(texts: pa.StringArray, candidate_mask: BoolArray) -> BoolArray:
    return match_regex(texts, r"&#?\w+;", candidate_mask)


def decode_entities(texts: pa.StringArray) -> pa.StringArray:
    # Most rows have no other entities than the common ones, and so never reach Python.
    for entity, replacement in _COMMON_ENTITIES.items():
        texts = pc.replace_substring(texts, entity, replacement)
    return transform_rows(
        texts, contains_byte(texts, b"&"), map_strings(lambda text: _ENTITY_PATTERN.sub(_decode_entity, text))
    )


def _decode_entity(match: re.Match[str]) -> str:
    name = match[1]
    return html.unescape(f"&{name};") if name[0] == "#" else html.entities.html5.get(f"{name};", match[0])


def normalize_characters(texts: pa.StringArray, keep_emoji: bool = True) -> pa.StringArray:
    """Compose characters, fold compatibility forms and unusual whitespace, and remove invisible characters."""

    def replace_characters(rows: pa.StringArray) -> pa.StringArray:
        spaces = _UNICODE_SPACE_RANGES + ("" if keep_emoji else _EMOJI_RANGES + _LINE_BREAK_RANGES)
        rows = pc.replace_substring_regex(rows, f"[{spaces}]", " ")
        rows = pc.replace_substring_regex(rows, f"{_ANSI_ESCAPE_PATTERN}|{_INVISIBLE_PATTERN}", "")
        # NFKC on the whole text would turn "m²" into "m2".
        has_compatibility_form = match_regex(rows, _COMPATIBILITY_PATTERN, np.ones(len(rows), bool))
        rows = transform_rows(rows, has_compatibility_form, map_strings(_fold_compatibility_forms))
        if not keep_emoji:
            return pc.replace_substring_regex(rows, f"[{_MODIFIER_RANGES}]", "")
        rows = pc.replace_substring_regex(rows, f"[{_LINE_BREAK_RANGES}]", "\n")
        return pc.replace_substring_regex(rows, _STRAY_MODIFIER_PATTERN, r"\1\2")

    # Most non-ASCII texts have only accented letters, quotation marks and dashes, which need no replacement.
    candidate_pattern = r"[^\t\n\r -~\x{A1}-\x{AC}\x{AE}-\x{17F}\x{2010}-\x{2027}]"
    candidate_mask = match_regex(texts, candidate_pattern, np.ones(len(texts), bool))
    return transform_rows(texts, candidate_mask, lambda rows: pc.utf8_normalize(replace_characters(rows), "NFC"))


def _fold_compatibility_forms(text: str) -> str:
    return re.sub(_COMPATIBILITY_PATTERN, lambda match: unicodedata.normalize("NFKC", match[0]), text)


def strip_markdown_emphasis(texts: pa.StringArray, byte_classes: ByteClassIndex) -> pa.StringArray:
    """Remove the delimiters of `*emphasis*`, `**emphasis**` and `_emphasis_`."""
    return transform_rows(
        texts,
        match_regex(texts, "[*_]", byte_classes.contains_any(ByteClass.MARKUP)),
        lambda rows: pc.replace_substring_regex(rows, _EMPHASIS_PATTERN, r"\1\2\3\4"),
    )


def collapse_whitespace(texts: pa.StringArray) -> pa.StringArray:
    """Trim each text, and replace each run of ASCII whitespace by one space."""
    data, offsets = get_string_bytes(pc.ascii_trim_whitespace(texts))
    data = np.frombuffer(data.tobytes().translate(_WHITESPACE_TABLE), np.uint8)
    is_space = data == ord(" ")
    redundant_indices = np.flatnonzero(is_space[1:] & is_space[:-1])
    if not len(redundant_indices):
        return make_string_array(data, offsets)
    return make_string_array(
        np.delete(data, redundant_indices), offsets - np.searchsorted(redundant_indices, offsets)
    )
