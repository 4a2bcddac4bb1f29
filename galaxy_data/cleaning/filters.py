"""The noise filters. Each implements `UtteranceFilter`, and `apply_filters` runs those of a cleaning profile."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.drop_reasons import DropReasons
from galaxy_data.cleaning.language import detect_non_english
from galaxy_data.cleaning.normalization import ByteClass
from galaxy_data.cleaning.profanity import find_profanity
from galaxy_data.cleaning.utterances import UtteranceBatch
from galaxy_data.common.arrays import BoolArray, match_regex, to_numpy
from galaxy_data.common.words import WordSet
from galaxy_data.config.cleaning import CleaningProfile, FilterName, LanguageConfig

_URL_PATTERN = (
    r"(?i)\b(https?|ftp) ?: ?/|\bwww\.\w|__url__|\b(bit\.ly|youtu\.be|t\.co)/"
    r"|\w\.(com|org|net|edu|gov|io|co\.[a-z]{2})(\.[a-z]{2})?/\w"
)
# A URL without a slash contains one of these words.
_URL_WORDS = WordSet(("www", "url"))
_HTML_PATTERN = (
    r"(?i)</[a-z][a-z0-9]*>|<[a-z][a-z0-9]* [a-z-]+=[\"'][^<>]*>|<!--"
    r"|<(br|hr|p|b|i|div|span|img|script|style|li|ul|td|tr|table) ?/?>"
)
_MARKUP_PATTERN = (
    r"(?m)[\[\]{}]|`[^`]*`\B|^\s*(>|#{1,6} |\* |[*_]{3})|\*\*|~~|\|.*\||\^\(|(^|\s)\^+[[:alnum:]]|\\[*_#>]"
)


class UtteranceFilter(ABC):
    """The interface of a noise filter. A filter only reports failing utterances; it never modifies the batch.

    To add a filter, subclass this, register the class in `FILTERS`, and add its name to `FilterName`.
    """

    drop_reason: ClassVar[str]
    """The entry of `DROP_REASONS` that is recorded for the utterances that this filter rejects."""

    def __init__(self, profile: CleaningProfile, language: LanguageConfig) -> None:
        self.profile = profile
        self.language = language

    @abstractmethod
    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        """Return a mask of the utterances of `batch` that fail this filter.

        `is_kept` is false for utterances that are already dropped. The result is ignored for those.
        """


class DeletedFilter(UtteranceFilter):
    """Rejects the placeholders of deleted posts."""

    drop_reason = "deleted"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        return is_deleted(batch.texts)


class UrlFilter(UtteranceFilter):
    """Rejects utterances that contain a URL."""

    drop_reason = "url"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        candidates = batch.byte_classes.contains_any(ByteClass.SLASH) | batch.words.contains_any(_URL_WORDS)
        return match_regex(batch.texts, _URL_PATTERN, candidates)


class HtmlFilter(UtteranceFilter):
    """Rejects utterances that contain an HTML tag."""

    drop_reason = "markup"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        return match_regex(batch.multiline_texts, _HTML_PATTERN, batch.byte_classes.contains_any(ByteClass.MARKUP))


class MarkupFilter(UtteranceFilter):
    """Rejects forum markup: quotes, lists, tables, brackets and code."""

    drop_reason = "markup"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        return match_regex(
            batch.multiline_texts, _MARKUP_PATTERN, batch.byte_classes.contains_any(ByteClass.MARKUP)
        )


class RepetitionFilter(UtteranceFilter):
    """Rejects utterances with three consecutive occurrences of a word."""

    drop_reason = "repetition"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        words = batch.words
        equals_next = words.hashes[1:] == words.hashes[:-1]
        starts = np.flatnonzero(equals_next[1:] & equals_next[:-1])
        is_within_text = np.searchsorted(words.offsets, starts, "right") == np.searchsorted(
            words.offsets, starts + 2, "right"
        )
        # The zeros of 1,000,000,000 and the letters of A.A.A. are not words.
        is_word = ~words.starts_with_digit(starts) & (words.lengths[starts] > 1)
        return words.find_texts_containing(starts[is_within_text & is_word])


class OffensiveFilter(UtteranceFilter):
    """Rejects utterances with a word of `offensive.txt`, or with an offensive use of an ambiguous word."""

    drop_reason = "offensive"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        return find_profanity(batch.texts, batch.words)


class LengthFilter(UtteranceFilter):
    """Rejects utterances longer than the profile's `max_words` or `max_characters`."""

    drop_reason = "length"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        character_counts = to_numpy(pc.utf8_length(batch.texts))
        return (batch.words.counts > self.profile.max_words) | (character_counts > self.profile.max_characters)


class LanguageFilter(UtteranceFilter):
    """Rejects utterances that are not English."""

    drop_reason = "language"

    def find_rejected(self, batch: UtteranceBatch, is_kept: BoolArray) -> BoolArray:
        return detect_non_english(batch, is_kept, self.language, self.profile.language_scope)


FILTERS: dict[FilterName, type[UtteranceFilter]] = {
    "deleted": DeletedFilter,
    "url": UrlFilter,
    "html": HtmlFilter,
    "markup": MarkupFilter,
    "repetition": RepetitionFilter,
    "offensive": OffensiveFilter,
    "length": LengthFilter,
    "language": LanguageFilter,
}
"""The filters by configuration name, in execution order."""


def apply_filters(
    batch: UtteranceBatch, profile: CleaningProfile, language: LanguageConfig, reasons: DropReasons
) -> None:
    """Run the filters that `profile` names, and record in `reasons` the first one that rejects each utterance."""
    for name, filter_class in FILTERS.items():
        if name in profile.filters:
            is_rejected = filter_class(profile, language).find_rejected(batch, reasons.is_kept)
            reasons.assign(filter_class.drop_reason, is_rejected)


def is_deleted(texts: pa.StringArray) -> BoolArray:
    """Return a mask of the texts that are only a placeholder such as `[deleted]` or `[removed by moderator]`."""
    starts_with_bracket = to_numpy(pc.starts_with(texts, "["))
    return match_regex(texts, r"(?i)^\[ ?(deleted|removed)( by \w+)? ?\]$", starts_with_bracket)
