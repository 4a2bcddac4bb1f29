"""The dataset card. Its metadata tells `load_dataset` which files to read."""

import json
from collections.abc import Iterable, Sequence

from galaxy_data.corpus_format.manifest import AnnotationShares, Manifest, ShardKind, get_shard_prefix

_TITLES = {"unida": "UniDA: dialogs with unified acts", "undial": "UnDial: unlabeled dialogs"}
_CORPUS_ROW_DESCRIPTION = (
    "One row is one dialog. `manifest.json` accounts for every utterance, and the `rejects` config holds the "
    "dropped ones, offensive text included."
)


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ((f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def format_card_configs(manifest: Manifest, exported: bool = False) -> str:
    """Return the YAML `configs` block, which maps each config and split to a file pattern."""

    def get_file_pattern(kind: ShardKind, split: str | None) -> str:
        return get_shard_prefix(kind, split, manifest.fingerprint) + ("*.parquet" if exported else "*.arrow")

    configs = {"default": {split: get_file_pattern("data", split) for split in manifest.splits}}
    if manifest.select_shards("rejects") and not exported:
        configs["rejects"] = {"train": get_file_pattern("rejects", None)}
    lines = ["configs:"]
    for config, patterns in configs.items():
        lines += [f"- config_name: {config}", "  data_files:"]
        lines += [f"  - split: {split}\n    path: {path}" for split, path in patterns.items()]
    return "\n".join(lines)


def _format_annotation_section(manifest: Manifest) -> str:
    """Return the table of annotation shares, without the sources that have no annotation."""
    rows = [
        [f"`{name}`", split, speaker, *(f"{share:.0%}" for share in shares.model_dump().values())]
        for name, source in manifest.sources.items()
        if any(
            shares.acts or shares.slots or shares.state
            for shares_by_speaker in source.annotation_shares.values()
            for shares in shares_by_speaker.values()
        )
        for split, shares_by_speaker in source.annotation_shares.items()
        for speaker, shares in shares_by_speaker.items()
    ]
    if not rows:
        return ""
    return (
        "## Annotations\n\nThe share of turns whose `acts`, `slots` and `state` are not null, and of turns with "
        "at least one span. A source that is not listed has none.\n\n"
        + format_markdown_table(["source", "split", "speaker", *AnnotationShares.model_fields], rows)
    )


def render_dataset_card(manifest: Manifest) -> str:
    """Return the text of a corpus's `README.md`."""
    return f"{format_card_metadata(manifest)}\n\n{format_card_body(manifest, _CORPUS_ROW_DESCRIPTION)}"


def format_card_metadata(manifest: Manifest, exported: bool = False) -> str:
    """Return the YAML front matter. An `exported` corpus is in Parquet, and has no rejects."""
    return (
        f"---\npretty_name: {json.dumps(_TITLES[manifest.corpus])}\nlanguage:\n- en\nlicense: other\n"
        f"license_name: per-source-terms\n{format_card_configs(manifest, exported)}\n---"
    )


def format_card_body(manifest: Manifest, row_description: str) -> str:
    """Return the card from its title on. `row_description` describes the rows and files."""
    title, sources = _TITLES[manifest.corpus], manifest.sources.items()
    checked_benchmarks = [name for name, benchmark in manifest.benchmarks.items() if benchmark.checked]
    unchecked_benchmarks = [name for name in manifest.benchmarks if name not in checked_benchmarks]
    paragraphs = [
        f"# {title}",
        "Built by galaxy-data, by the method of GALAXY (He et al., AAAI 2022); these are not its authors' files.",
        row_description,
        "**Every dialog here is made up:** this was built from the bundled samples."
        if manifest.is_synthetic
        else "",
        "`native_acts` are the labels of each source's makers. `acts` follow from them by an act map; "
        "those of the catalogue's sources are model-labelled."
        if manifest.corpus == "unida"
        else "",
        "`predicted_acts` and `gates` are model-labelled: a run's predictions for each system turn, from the "
        "turns before it."
        if manifest.predicted_by
        else "",
        "`tagged_acts` and `tagged_act_probabilities` are model-labelled: a tagger's acts for each turn of both "
        "speakers."
        if manifest.tagged_by
        else "",
        format_markdown_table(["split", "dialogs"], manifest.splits.items()),
        "## Sources",
        format_markdown_table(
            ["source", "dialogs", "utterances read", "kept", "terms", "cite"],
            (
                [
                    f"`{name}`",
                    source.dialogs.written,
                    source.utterances.read,
                    source.utterances.kept,
                    source.licence,
                    source.citation,
                ]
                for name, source in sources
            ),
        ),
        f"**Their terms do not allow passing on, or do not say:** {', '.join(restricted_sources)}."
        if (restricted_sources := manifest.restricted_sources)
        else "",
        "Left out: " + ", ".join(f"{name} ({reason})" for name, reason in manifest.left_out.items()) + "."
        if manifest.left_out
        else "",
        f"The train split was checked against: {', '.join(checked_benchmarks) or 'no benchmark'}."
        + (f" Not available, so not checked: {', '.join(unchecked_benchmarks)}." if unchecked_benchmarks else "")
        if manifest.benchmarks
        else "",
        _format_annotation_section(manifest),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
