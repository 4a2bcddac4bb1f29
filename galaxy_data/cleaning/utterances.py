"""The entry point of text normalization: raw texts in, an `UtteranceBatch` out."""

from dataclasses import dataclass

import pyarrow as pa

from galaxy_data.cleaning.masking import mask_texts
from galaxy_data.cleaning.normalization import (
    ByteClass,
    ByteClassIndex,
    collapse_whitespace,
    normalize_unicode,
    strip_markdown_emphasis,
)
from galaxy_data.cleaning.repair import repair_texts
from galaxy_data.cleaning.source_rules import SourceRules
from galaxy_data.common.arrays import BoolArray, IntArray
from galaxy_data.common.words import HashedWords


@dataclass(frozen=True)
class UtteranceBatch:
    """The normalized utterances of several dialogs, with the indexes that filters and signatures share."""

    multiline_texts: pa.StringArray
    """The texts before whitespace is collapsed and PII is masked, for patterns that depend on line breaks."""
    texts: pa.StringArray
    """The texts as they are stored."""
    byte_classes: ByteClassIndex
    """The byte classes of each text before PII is masked."""
    words: HashedWords
    """The words of `texts`."""
    dialog_offsets: IntArray
    """Dialog `i` has the utterances `dialog_offsets[i]:dialog_offsets[i + 1]`."""
    is_system: BoolArray
    mask_counts: IntArray | None = None
    """See `MaskedTexts.counts`. None for a source that is not masked."""


def normalize_utterances(
    raw_texts: pa.StringArray,
    rules: SourceRules,
    *,
    dialog_offsets: IntArray,
    is_system: BoolArray,
    is_html: BoolArray | None = None,
    participants: pa.ListArray | None = None,
) -> UtteranceBatch:
    """Apply every text transformation that `rules` selects. No utterance is dropped or reordered.

    `is_html` marks the texts that the source declares to be HTML, and `participants` has each dialog's names.
    """
    if rules.source.uses_repair:
        texts, byte_classes = repair_texts(raw_texts, is_html)
        multiline_texts = texts
    else:
        multiline_texts, byte_classes = normalize_unicode(raw_texts)
        if rules.profile and "markup" in rules.profile.filters:
            multiline_texts = strip_markdown_emphasis(multiline_texts, byte_classes)
        texts = collapse_whitespace(multiline_texts)
    if not rules.source.contains_pii:
        words = HashedWords(texts, byte_classes.contains_any(ByteClass.NON_ASCII))
        return UtteranceBatch(multiline_texts, texts, byte_classes, words, dialog_offsets, is_system)
    masked = mask_texts(texts, byte_classes, dialog_offsets, participants, rules.masking, rules.source.uses_repair)
    return UtteranceBatch(
        multiline_texts, masked.texts, byte_classes, masked.words, dialog_offsets, is_system, masked.counts
    )
