"""The settings that determine which rows a build writes. `BuildConfig` is the schema of `--config FILE.toml`."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from galaxy_data.common.base_config import BaseConfig, Proportion, merge_nested
from galaxy_data.config.cleaning import (
    DEFAULT_PROFILES,
    CleaningProfile,
    DedupConfig,
    LanguageConfig,
    MaskingConfig,
    ProfileName,
)
from galaxy_data.config.logs import ChatLogConfig

MIB = 2**20


class RedditConfig(BaseConfig):
    """Selects Reddit posts by subreddit, date and score."""

    subreddits: tuple[str, ...] = ()
    exclude_subreddits: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None
    min_score: int | None = None

    @model_validator(mode="after")
    def _validate_date_range(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("`since` is later than `until`")
        return self


class InputLimits(BaseConfig):
    """Limits on malformed records, record and document sizes, and archive nesting and expansion."""

    malformed_share: Proportion = 0.01
    record_mb: int = Field(default=16, gt=0, le=512)
    document_mb: int = Field(default=1024, gt=0)
    archive_depth: int = Field(default=3, gt=0)
    expansion: int = Field(default=200, gt=0)
    free_expansion_mb: int = Field(default=512, ge=0)


class ReadConfig(BaseConfig):
    """The settings that readers receive. Changing any other setting keeps the cached read tasks valid."""

    partition_mb: float = Field(default=16, gt=0, le=128)
    reddit: RedditConfig = RedditConfig()
    logs: ChatLogConfig = ChatLogConfig()
    limits: InputLimits = InputLimits()

    @property
    def partition_bytes(self) -> int:
        return max(1, int(self.partition_mb * MIB))


class BuildConfig(ReadConfig):
    """The settings of `build-unida` and `build-undial`."""

    seed: int = Field(default=0, ge=0, lt=2**63)
    max_dialogs: int | None = Field(default=None, gt=0)
    redistributable: bool = False
    fractions: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}
    profiles: dict[ProfileName, CleaningProfile] = {}
    language: LanguageConfig = LanguageConfig()
    masking: MaskingConfig = MaskingConfig()
    dedup: DedupConfig = DedupConfig()

    @model_validator(mode="before")
    @classmethod
    def _merge_default_profiles(cls, values: dict[str, Any]) -> dict[str, Any]:
        return merge_nested({"profiles": DEFAULT_PROFILES}, values)

    def get_read_config(self) -> ReadConfig:
        return ReadConfig(**{name: getattr(self, name) for name in ReadConfig.model_fields})
