"""The files that follow from the code. `make generated` writes them, and a test keeps them current."""

import json
import re

from helpers import REPOSITORY

from galaxy_data.config.act_maps import ActMap
from galaxy_data.config.build import BuildConfig
from galaxy_data.config.catalog import SourceSpec, load_catalog
from galaxy_data.config.layouts import Layout
from galaxy_data.corpus_format.acts import ACT_DESCRIPTIONS, SPEAKERS
from galaxy_data.corpus_format.card import format_markdown_table
from galaxy_data.corpus_format.manifest import Manifest
from galaxy_model.config import TaggerConfig, TrainConfig

MODELS = {
    "act-map": ActMap,
    "layout": Layout,
    "source": SourceSpec,
    "build": BuildConfig,
    "train": TrainConfig,
    "tagger": TaggerConfig,
    "manifest": Manifest,
}


def act_table():
    maps = {name: ActMap.load(name) for name, source in load_catalog().items() if source.corpus == "unida"}

    def sides(act, act_map):
        return "".join(speaker[0].upper() for speaker in SPEAKERS if act in act_map.get_coverage(speaker))

    rows = (
        [f"`{act}`", meaning, *(sides(act, one) for one in maps.values())]
        for act, meaning in ACT_DESCRIPTIONS.items()
    )
    return format_markdown_table(["act", "meaning", *maps], rows)


def generate_files():
    for name, model in MODELS.items():
        yield REPOSITORY / f"schemas/{name}.schema.json", json.dumps(model.model_json_schema(), indent=1) + "\n"
    page = REPOSITORY / "docs/acts.md"
    yield (
        page,
        re.sub(r"(?m)^\| act \| meaning.*(\n\|.*)*", lambda _: act_table(), page.read_text(encoding="utf-8")),
    )


if __name__ == "__main__":
    for path, text in generate_files():
        path.write_text(text, encoding="utf-8")
