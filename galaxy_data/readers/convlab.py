"""ConvLab-3's unified format: `dialogues.json` beside `ontology.json`, usually in a `data.zip`.

Each ConvLab act becomes one native act, `intent(slot=value)`, and one slot if it names a slot. A dialog's `meta`
keeps what the stored fields do not: `convlab_id`, `native_slots` (the slot names that snake_case changes),
`act_domains` (the domain of each intent that names no slot) and, by native domain, `categorical_slots` and
`state_slots` (the state's keys, empty ones included).
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import pyarrow as pa
from msgspec import Struct

from galaxy_data.config.domains import to_snake_case
from galaxy_data.inputs.files import InputFile, matches_file_pattern
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import Slot, SpanIndex, StateValue
from galaxy_data.readers.base import (
    USER,
    Dialog,
    Reader,
    ReadJob,
    Turn,
    encode_meta,
    format_native_act,
    parse_split_name,
)
from galaxy_data.readers.json_records import iterate_json_array

_DIALOGS_FILE, _ONTOLOGY_FILE = "dialogues.json", "ontology.json"


class Act(Struct):
    intent: str
    domain: str
    slot: str
    value: str | int | float | None = None
    start: SpanIndex | None = None
    end: SpanIndex | None = None


class Utterance(Struct):
    speaker: Literal["user", "system"]
    utterance: str
    dialogue_acts: dict[str, list[Act]] | None = None
    """Under the keys `categorical`, `non-categorical` and `binary`."""
    state: dict[str, dict[str, Any]] | None = None


class Record(Struct, kw_only=True):
    dialogue_id: str
    original_id: str | int | None = None
    data_split: str
    domains: list[str] = []
    turns: list[Utterance]


class ConvLabJob(ReadJob):
    """A job whose file is in ConvLab-3's format."""


def add_convlab_support(reader: Reader) -> Reader:
    """Return a reader that reads ConvLab-3's format where it finds it, and otherwise acts as `reader`."""

    def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
        ontology_directories = {file.directory for file in files if file.name == _ONTOLOGY_FILE}
        jobs: list[ReadJob] = []
        native_files = []
        for file in files:
            is_native_name = matches_file_pattern(file.display_path, reader.files)
            if file.name == _DIALOGS_FILE and (file.directory in ontology_directories or not is_native_name):
                jobs.append(ConvLabJob(file))
            elif is_native_name or file.is_explicit:
                native_files.append(file)
        ontologies = {(job.file.directory, _ONTOLOGY_FILE) for job in jobs}
        native_files = [file for file in native_files if (file.directory, file.name) not in ontologies]
        return jobs + (reader.plan(native_files) if native_files else [])

    def read_job(input_reader: InputReader, job: ReadJob) -> Iterable[Dialog | pa.RecordBatch]:
        return (read_dialogs if isinstance(job, ConvLabJob) else reader.read)(input_reader, job)

    return replace(
        reader,
        files=rf"{reader.files}|(dialogues|ontology)\.json",
        expected_files=f"{reader.expected_files}, or ConvLab-3's data.zip",
        read=read_job,
        plan=plan_jobs,
    )


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    """Yield dialogs under their `original_id`, which is the native reader's id, unless it is not unique."""
    seen_ids = set()
    for record in iterate_json_array(input_reader, job.file, Record):
        dialog_id = "" if record.original_id is None else str(record.original_id)
        if not dialog_id or dialog_id in seen_ids:
            dialog_id = record.dialogue_id
        seen_ids.add(dialog_id)
        turns = [_convert_turn(utterance, index) for index, utterance in enumerate(record.turns)]
        split = parse_split_name(record.data_split, job.file)
        yield Dialog(dialog_id, split, turns, record.domains, _encode_native_names(record, turns))


def _convert_turn(utterance: Utterance, index: int) -> Turn:
    turn = Turn(utterance.speaker, utterance.utterance, str(index), state=_convert_state(utterance))
    if utterance.dialogue_acts is None:
        return turn
    native_acts, slots = [], []
    for act_index, act in enumerate(_list_acts(utterance)):
        value = None if act.value in (None, "") else str(act.value)
        native_acts.append(format_native_act(act.intent, [(act.slot, value)]))
        if act.slot:
            slots.append(Slot(act_index, act.domain, act.slot, value, act.start, act.end))
    return turn._replace(native_acts=native_acts, slots=slots)


def _convert_state(utterance: Utterance) -> list[StateValue] | None:
    if utterance.state is None or utterance.speaker != USER:
        return None
    return [
        (domain, slot, str(value))
        for domain, values in utterance.state.items()
        for slot, value in values.items()
        if value != "" and value is not None
    ]


def _list_acts(utterance: Utterance) -> list[Act]:
    return [act for acts in (utterance.dialogue_acts or {}).values() for act in acts]


def _encode_native_names(record: Record, turns: list[Turn]) -> str:
    acts = [act for utterance in record.turns for act in _list_acts(utterance)]
    names = {act.slot for act in acts} | {slot for turn in turns for _, slot, _ in turn.state or ()}
    native_slots = {stored: name for name in sorted(names) if (stored := to_snake_case(name)) != name}
    act_domains = {act.intent: act.domain for act in acts if act.domain and not act.slot}
    categorical_slots = _group_slots_by_domain(
        (act.domain, act.slot)
        for utterance in record.turns
        for act in (utterance.dialogue_acts or {}).get("categorical", ())
    )
    state_slots = _group_slots_by_domain(
        (domain, slot)
        for utterance in record.turns
        for domain in record.domains
        for slot in (utterance.state or {}).get(domain, ())
    )
    return encode_meta(
        convlab_id=record.dialogue_id,
        native_slots=native_slots or None,
        act_domains=act_domains or None,
        categorical_slots=categorical_slots or None,
        state_slots=state_slots or None,
    )


def _group_slots_by_domain(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Group (domain, slot) `pairs`, in order and without repeats."""
    slots_by_domain: dict[str, list[str]] = {}
    for domain, slot in dict.fromkeys(pairs):
        slots_by_domain.setdefault(domain, []).append(slot)
    return slots_by_domain
