"""The dataset card's metadata, parsed by `huggingface_hub`."""

import pytest
from helpers import comment, lines
from huggingface_hub import DatasetCard

from galaxy_data.corpus_format.card import format_card_metadata


@pytest.mark.parametrize(("exported", "suffix"), [(False, "arrow"), (True, "parquet")])
def test_card_metadata_has_the_license_and_the_file_patterns(build, exported, suffix):
    comments = [comment("a", None), comment("b", "a"), comment("c", "b", "[deleted]")]
    manifest = build("reddit", {"RC_1": lines(comments)}).manifest
    (split,), fingerprint = manifest.splits, manifest.fingerprint[:12]
    data_files = {"default": {"split": split, "path": f"data/{split}-{fingerprint}-*.{suffix}"}}
    if not exported:
        data_files["rejects"] = {"split": "train", "path": f"rejects/rejects-{fingerprint}-*.arrow"}
    assert DatasetCard(format_card_metadata(manifest, exported) + "\n").data.to_dict() == {
        "pretty_name": "UnDial: unlabeled dialogs",
        "language": ["en"],
        "license": "other",
        "license_name": "per-source-terms",
        "configs": [{"config_name": name, "data_files": [files]} for name, files in data_files.items()],
    }
