"""The format `convlab`: a dataset directory in ConvLab-3's unified format."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
import pyarrow.compute as pc

from galaxy_data.corpus_format.card import format_card_body
from galaxy_data.corpus_tools.exports.convlab_dialogs import MENTION_INTENT, Dialog, convert_dialogs
from galaxy_data.corpus_tools.exports.convlab_ontology import ACT_TYPES, Ontology
from galaxy_data.corpus_tools.exports.job import ExportJob

logger = logging.getLogger(__name__)

_DUMMY_DIALOG_COUNT = 10
_ROW_DESCRIPTION = (
    "`data.zip` has the dialogs and their ontology in ConvLab-3's unified format. The intents in `dialogue_acts` "
    f"are a turn's unified `acts`, or else its source's own labels; a slot without an act has `{MENTION_INTENT}`."
)
_PREPROCESS_SCRIPT = '''"""check.py requires this file. `galaxy-data export` wrote data.zip."""


def preprocess():
    """Do nothing: data.zip is complete."""
'''


def write_convlab_dataset(job: ExportJob) -> Counter[str]:
    """Write `data.zip` and the files that ConvLab-3's checker needs, and return each split's dialog count."""
    dataset_name = _get_dataset_name(job.output_name, job.quiet)
    ontology = _collect_ontology(job)
    dialog_counts: Counter[str] = Counter()
    dummy_records: list[dict[str, Any]] = []
    # Compression level 1 is several times faster than the default.
    with ZipFile(job.directory / "data.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("data/ontology.json", "w") as file:
            file.write(msgspec.json.format(msgspec.json.encode(ontology.to_record())))
        with archive.open("data/dialogues.json", "w", force_zip64=True) as file:
            for index, record in enumerate(_iterate_records(job, dataset_name, ontology)):
                file.write((b",\n" if index else b"[\n") + msgspec.json.encode(record))
                dialog_counts[record["data_split"]] += 1
                if index < _DUMMY_DIALOG_COUNT:
                    dummy_records.append(record)
            file.write(b"\n]\n")
    # The checker opens this file in the locale's encoding, so it is ASCII.
    job.write_text("dummy_data.json", json.dumps(dummy_records, indent=2) + "\n")
    job.write_text("preprocess.py", _PREPROCESS_SCRIPT)
    job.write_text("README.md", format_card_body(job.manifest, _ROW_DESCRIPTION))
    return dialog_counts


def _get_dataset_name(directory_name: str, quiet: bool) -> str:
    """ConvLab-3 names a dataset after its directory, and splits a dialog's id at hyphens."""
    dataset_name = re.sub(r"[-\ud800-\udfff]", "_", directory_name)
    if dataset_name != directory_name and not quiet:
        logger.warning(
            "ConvLab-3 allows no dataset named %r: copy the export to data/unified_datasets/%s",
            directory_name,
            dataset_name,
        )
    return dataset_name


def _collect_ontology(job: ExportJob) -> Ontology:
    """Read every dialog once, since a slot's type and a domain's state slots depend on all of them."""
    ontology = Ontology()
    for _, batch in job.iterate_batches("Collecting the ontology"):
        turns = batch["turns"].flatten()
        is_annotated = any(turns.field(name).null_count < len(turns) for name in ("acts", "slots", "state"))
        if is_annotated or pc.any(pc.match_substring(batch["meta"], '"convlab_id"')).as_py():
            for dialog in convert_dialogs(batch):
                ontology.add_dialog(dialog)
        else:
            ontology.add_domains(batch["domains"].flatten().unique().to_pylist())
    return ontology


def _iterate_records(job: ExportJob, dataset_name: str, ontology: Ontology) -> Iterator[dict[str, Any]]:
    dialog_counts: Counter[str | None] = Counter()
    for shard, batch in job.iterate_batches():
        # Native ids are unique only within a source.
        id_prefix = f"{shard.source}:" if len(job.manifest.sources) == 1 else ""
        for dialog in convert_dialogs(batch):
            yield {
                "dataset": dataset_name,
                "data_split": shard.split,
                "dialogue_id": f"{dataset_name}-{shard.split}-{dialog_counts[shard.split]}",
                "original_id": dialog.id.removeprefix(id_prefix),
                "source": shard.source,
                "meta": dialog.meta,
                "domains": dialog.domains,
                "turns": list(_format_turns(dialog, ontology)),
            }
            dialog_counts[shard.split] += 1


def _format_turns(dialog: Dialog, ontology: Ontology) -> Iterator[dict[str, Any]]:
    """Yield the turn records. One that is not annotated has no `dialogue_acts` or `state` key."""
    for index, turn in enumerate(dialog.turns):
        record: dict[str, Any] = {"speaker": turn.speaker, "utterance": turn.text, "utt_idx": index}
        if turn.acts is not None:
            record["dialogue_acts"] = {act_type: [] for act_type in ACT_TYPES}
            for act in turn.acts:
                fields = {name: value for name, value in zip(act._fields, act, strict=True) if value is not None}
                record["dialogue_acts"][ontology.get_act_type(act)].append(fields)
        if turn.state is not None:
            record["state"] = ontology.fill_state(turn.state, dialog.domains)
        yield record | turn.extra_fields
