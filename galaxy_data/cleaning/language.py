"""Detection of non-English utterances: by a word list first, then py3langid, and langdetect for close cases."""

from functools import partial
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.language_model import load_language_model
from galaxy_data.cleaning.utterances import UtteranceBatch
from galaxy_data.cleaning.word_lists import load_word_set
from galaxy_data.common.arrays import (
    BoolArray,
    IntArray,
    find_run_starts,
    get_segment_ids,
    make_list_array,
    starts_to_offsets,
    sum_segments,
    to_numpy,
)
from galaxy_data.config.cleaning import LanguageConfig, LanguageScope

_MAX_DETECTOR_CHARACTERS = 600
# py3langid's labels that are kept: English, Nigerian Pidgin (often given to informal English), and no language.
_KEPT_LABELS = ("en", "pcm", "zxx")
# Bounds on the odds of the best label against the best kept one. Only texts between them go to langdetect,
# which is far slower.
_MIN_NON_ENGLISH_ODDS = 3
_CERTAIN_NON_ENGLISH_ODDS = 30
# Below this probability of its best label, a text is too short or too symbolic to classify, and is kept.
_MIN_PROBABILITY = 0.1
_TEXTS_PER_BATCH = 256
_MIN_WORDS_AMONG_OTHER_TURNS = 12


def detect_non_english(
    batch: UtteranceBatch, is_kept: BoolArray, config: LanguageConfig, scope: LanguageScope = "utterance"
) -> BoolArray:
    """Return a mask of the non-English utterances. Those where `is_kept` is false are ignored.

    An utterance with few common English words is classified with its whole dialog, then with the other
    utterances of its speaker, and last on its own, if it has at least `config.min_words_alone` words.
    With the `scope` "dialog", the first step decides for the whole dialog. With "speaker", the last step skips the
    short utterances of a speaker who has others, since those are mostly names and addresses.
    """
    texts, words = batch.texts, batch.words
    character_counts = to_numpy(pc.utf8_length(texts))
    is_non_latin = to_numpy(pc.binary_length(texts)) > 1.5 * character_counts
    # Scripts without spaces have few "words", so their characters are counted instead.
    lengths = np.where(is_non_latin, np.maximum(words.counts, character_counts), words.counts) * is_kept
    english_counts = sum_segments(load_word_set("english.txt").contains(words.hashes), words.offsets) * is_kept
    is_candidate = english_counts < config.english_word_share * lengths
    classify_texts = partial(_classify_texts, verdicts={})

    def classify_groups(group_ids: IntArray, candidates: BoolArray) -> BoolArray:
        """Classify the joined texts of each group with a candidate. Return each utterance's group result."""
        group_lengths = np.bincount(group_ids, lengths)
        group_mask = np.bincount(group_ids, english_counts) < config.english_word_share * group_lengths
        group_mask &= (np.bincount(group_ids, candidates) > 0) & (group_lengths >= config.min_words_alone)
        members = np.flatnonzero(group_mask[group_ids] & is_kept)
        members = members[np.argsort(group_ids[members], kind="stable")]
        group_offsets = starts_to_offsets(find_run_starts(group_ids[members]))
        joined_texts = pc.binary_join(make_list_array(texts.take(members), group_offsets), " ")
        group_mask[group_mask] = classify_texts(joined_texts)
        return group_mask[group_ids]

    dialog_ids = get_segment_ids(batch.dialog_offsets)
    is_non_english = classify_groups(dialog_ids, is_candidate)
    if scope == "dialog":
        return is_non_english
    is_non_english &= is_candidate
    # The two speakers of a dialog may use different languages.
    speaker_ids = 2 * dialog_ids + batch.is_system
    has_several_turns = np.bincount(speaker_ids, is_kept)[speaker_ids] > 1
    is_non_english |= is_candidate & classify_groups(
        speaker_ids, is_candidate & ~is_non_english & has_several_turns
    )
    remaining = is_candidate & ~is_non_english & (lengths >= config.min_words_alone)
    if scope == "speaker":
        remaining &= ~has_several_turns | (lengths >= _MIN_WORDS_AMONG_OTHER_TURNS)
    is_non_english[remaining] = classify_texts(texts.filter(remaining))
    return is_non_english


def _classify_texts(texts: pa.StringArray, verdicts: dict[str, bool]) -> list[bool]:
    """Return whether each text is not English. `verdicts` has the results so far, and gets the new ones."""
    prefixes = [text[:_MAX_DETECTOR_CHARACTERS] for text in texts.to_pylist()]
    for new_texts in batched(sorted(set(prefixes) - verdicts.keys()), _TEXTS_PER_BATCH, strict=False):
        model = load_language_model()
        probabilities = model.compute_probabilities(new_texts)
        best = probabilities.max(axis=1)
        best_kept = probabilities[:, list(map(model.labels.index, _KEPT_LABELS))].max(axis=1)
        is_likely = best >= np.maximum(_MIN_PROBABILITY, _MIN_NON_ENGLISH_ODDS * best_kept)
        is_certain = best >= _CERTAIN_NON_ENGLISH_ODDS * best_kept
        for text, likely, certain in zip(new_texts, is_likely.tolist(), is_certain.tolist(), strict=True):
            verdicts[text] = likely and (certain or not _langdetect_finds_english(text))
    return [verdicts[text] for text in prefixes]


def _langdetect_finds_english(text: str) -> bool:
    from galaxy_data.cleaning.language_detector import detect_languages  # The import takes 50 ms.

    return "en" in detect_languages(text)
