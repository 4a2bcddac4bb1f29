"""The settings that apply to the utterances of one source."""

from dataclasses import dataclass, field

from galaxy_data.config.act_maps import ActMap
from galaxy_data.config.catalog import SourceSpec
from galaxy_data.config.cleaning import CleaningProfile, LanguageConfig, MaskingConfig


@dataclass(frozen=True)
class SourceRules:
    source: SourceSpec
    language: LanguageConfig
    profile: CleaningProfile | None = None
    """None disables the noise filters, so that no dialog is split."""
    act_map: ActMap | None = None
    """None for an unlabeled source."""
    masking: MaskingConfig = field(default_factory=MaskingConfig)
