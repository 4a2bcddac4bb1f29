"""The settings of the noise filters, masking, language detection and deduplication."""

from typing import Literal

from pydantic import Field

from galaxy_data.common.base_config import BaseConfig, Proportion

FilterName = Literal["deleted", "url", "html", "markup", "repetition", "offensive", "length", "language"]
LanguageScope = Literal["utterance", "speaker", "dialog"]
ProfileName = Literal["task", "forum", "repair"]


class CleaningProfile(BaseConfig):
    """The noise filters and utterance length limits for one type of source."""

    filters: tuple[FilterName, ...]
    max_words: int = Field(gt=0)
    max_characters: int = Field(gt=0)
    language_scope: LanguageScope = Field(
        default="utterance", description="The smallest unit in which the language filter classifies a short turn"
    )


# Dictionaries, not CleaningProfile instances: a settings file overrides single keys of a profile.
DEFAULT_PROFILES = {
    "task": {
        "filters": ("deleted", "url", "html", "offensive", "length", "language"),
        "max_words": 500,
        "max_characters": 4000,
        "language_scope": "speaker",
    },
    "forum": {
        "filters": ("deleted", "url", "html", "markup", "repetition", "offensive", "length", "language"),
        "max_words": 200,
        "max_characters": 1500,
    },
    "repair": {
        "filters": ("deleted", "length", "language"),
        "max_words": 20_000,
        "max_characters": 100_000,
        "language_scope": "dialog",
    },
}


class MaskingConfig(BaseConfig):
    """Which kinds of detail become placeholders. `url` and `profanity` apply only in the `repair` profile."""

    email: bool = True
    phone: bool = True
    card: bool = True
    iban: bool = True
    ssn: bool = True
    ip: bool = True
    user: bool = True
    secret: bool = True
    name: bool = True
    url: bool = True
    profanity: bool = True

    @property
    def enabled_kinds(self) -> frozenset[str]:
        return frozenset(kind for kind in MASK_KINDS if getattr(self, kind))


MASK_KINDS = tuple(MaskingConfig.model_fields)


class LanguageConfig(BaseConfig):
    """The thresholds of the language filter."""

    english_word_share: Proportion = 0.15
    min_words_alone: int = Field(default=5, gt=0)


class DedupConfig(BaseConfig):
    """The thresholds of near-duplicate and leak detection."""

    similarity: float = Field(default=0.9, ge=0.8, le=1)
    leak_share: float = Field(default=0.5, gt=0, le=1)
