import json
import shutil

import pytest

import galaxy_data
from galaxy_data import GalaxyError


def corrupt_shard(directory):
    shard = next(directory.glob("data/train*"))
    shard.write_bytes(shard.read_bytes().replace(b"user", b"usex"))


def increment_turn_count(directory):
    manifest = json.loads((directory / "manifest.json").read_bytes())
    manifest["sources"]["sgd"]["utterances"]["written"] += 1
    (directory / "manifest.json").write_text(json.dumps(manifest))


def delete_shard(directory):
    next(directory.glob("signatures/*")).unlink()


def add_unlisted_shard(directory):
    shard = next(directory.glob("data/*"))
    shutil.copy(shard, f"{shard}.arrow")


def replace_card(directory):
    (directory / "README.md").write_text("Another card")


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (corrupt_shard, "checksum"),
        (increment_turn_count, "sgd, turns"),
        (delete_shard, "missing"),
        (add_unlisted_shard, "the manifest lacks"),
        (replace_card, "README.md"),
    ],
)
def test_verify_detects_corruption(samples, tmp_path, corrupt, message):
    directory = shutil.copytree(samples["unida"], tmp_path / "corpus")
    galaxy_data.verify(directory, quiet=True)
    corrupt(directory)
    with pytest.raises(GalaxyError, match=message):
        galaxy_data.verify(directory, quiet=True)
