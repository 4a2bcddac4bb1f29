"""MultiWOZ 2.0 and 2.1 (`data.json` with split lists) and 2.2 (a directory for each split)."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.task_text import normalize_dialog_id
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import (
    VALUE_SEPARATOR,
    Slot,
    SpanIndex,
    StateValue,
    attach_spans,
    infer_missing_spans,
)
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    Turn,
    alternate_speakers,
    find_file_by_name,
    format_native_act,
    number_utterances,
    parse_split_name,
)
from galaxy_data.readers.json_records import iterate_json_array, iterate_json_object
from galaxy_data.readers.span_alignment import align_token_span

DOMAINS = ("attraction", "bus", "hospital", "hotel", "police", "restaurant", "taxi", "train")
Acts = dict[str, list[tuple[str, str]]] | str
"""A string, "No Annotation", means that the turn is unlabeled."""
SpanInfo = list[tuple[str, str, Any, SpanIndex, SpanIndex]]
"""Act, slot, value and bounds: inclusive token indices in 2.1, a half-open character range in 2.2."""
_UNSET_VALUES = frozenset({"", "not mentioned", "none"})


class DomainState(Struct):
    semi: dict[str, str] = {}
    book: dict[str, Any] = {}


class Entry(Struct):
    text: str
    dialog_act: Acts | None = None
    span_info: SpanInfo | None = None
    metadata: dict[str, DomainState] | None = None
    """On a system entry, the state after the preceding user entry."""


class Record(Struct, kw_only=True):
    goal: dict[str, Any] = {}
    log: list[Entry]


class State22(Struct):
    slot_values: dict[str, list[str]]


class Frame22(Struct):
    service: str
    state: State22 | None = None


class Turn22(Struct):
    turn_id: str
    speaker: Literal["USER", "SYSTEM"]
    utterance: str
    frames: list[Frame22] = []


class Record22(Struct):
    dialogue_id: str
    services: list[str]
    turns: list[Turn22]


class Acts22(Struct):
    dialog_act: Acts = {}
    span_info: SpanInfo = []


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    """Select one version, since all hold the same dialogs: 2.1 if present, else 2.2, else 2.0."""
    data_files = [file for file in files if file.name.lower() == "data.json"]
    dialog_files = [file for file in files if file.name.lower().startswith("dialogues_")]

    def find_sibling(data_file: InputFile, *names: str) -> InputFile | None:
        siblings = [file for file in files if file.directory == data_file.directory]
        return find_file_by_name(siblings if len(data_files) > 1 else siblings + files, *names)

    version_2_1_files = [data_file for data_file in data_files if find_sibling(data_file, "testListFile.txt")]
    if dialog_files and not version_2_1_files:
        acts = find_file_by_name(files, "dialog_acts.json")
        if acts is None:
            raise GalaxyError(
                f"{dialog_files[0].display_path}: MultiWOZ 2.2 needs its dialog_acts.json; pass the whole release"
            )
        return [ReadJob(acts, tuple(dialog_files))]
    if not data_files:
        return []
    data_file = (version_2_1_files or data_files)[-1]
    list_files = [
        find_sibling(data_file, f"{split}ListFile.txt", f"{split}ListFile.json") for split in ("val", "test")
    ]
    if not all(list_files):
        raise GalaxyError(
            f"{data_file.display_path}: the split lists valListFile and testListFile are not both in its "
            "directory, and without them test dialogs would go into train. Pass the whole release"
        )
    return [
        ReadJob(
            data_file,
            tuple(filter(None, [*list_files, find_sibling(data_file, "dialogue_acts.json", "system_acts.json")])),
        )
    ]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    return (
        _read_version_2_2(input_reader, job)
        if job.file.name.lower() == "dialog_acts.json"
        else _read_data_json(input_reader, job)
    )


def normalize_dialog_name(name: str) -> str:
    return normalize_dialog_id(name).upper()


def read_split_lists(input_reader: InputReader, job: ReadJob) -> dict[str, str]:
    """Return the split of each held-out dialog, by its normalized name."""
    splits: dict[str, str] = {}
    for split, file in zip(("validation", "test"), job.auxiliary_files, strict=False):
        names = input_reader.read_line_set(file)
        if not names or not all(re.fullmatch(r"[\w.-]+", name) for name in names):
            raise GalaxyError(f"{file.display_path}: not a split list, which has one dialog id per line")
        splits |= dict.fromkeys(map(normalize_dialog_name, names), split)
    return splits


def read_system_acts(input_reader: InputReader, job: ReadJob) -> dict[str, dict[str, Acts]]:
    """Return the acts in 2.0's separate file of system acts, by normalized dialog name."""
    if len(job.auxiliary_files) < 3:
        return {}
    items = iterate_json_object(input_reader, job.auxiliary_files[2], dict[str, Acts])
    return {normalize_dialog_name(name): acts for name, acts in items}


def select_log_acts(log: Sequence[Entry], system_acts: dict[str, Acts]) -> list[Acts]:
    """Return each entry's own acts or, where a system entry has none, those of `system_acts`."""
    return [
        system_acts.get(str(index // 2 + 1), {})
        if index % 2 and entry.dialog_act is None
        else entry.dialog_act or {}
        for index, entry in enumerate(log)
    ]


def format_acts(acts: Acts) -> list[str] | None:
    if isinstance(acts, str) or not acts:
        return None
    return [
        format_native_act(
            label,
            [(slot.lower(), None if value == "?" else value) for slot, value in pairs if slot != "none"],
        )
        for label, pairs in acts.items()
    ]


def extract_states(log: Sequence[Entry]) -> Iterator[list[StateValue] | None]:
    """Yield the slots that have a value after each exchange of `log`. The list of bookings is not a slot."""
    previous: dict[str, tuple[DomainState, list[StateValue]]] = {}
    for entry in log[1::2]:
        state: list[StateValue] = []
        for domain, domain_state in (entry.metadata or {}).items():
            # Most domains are unchanged since the previous exchange.
            if domain not in previous or previous[domain][0] != domain_state:
                items = (domain_state.semi | domain_state.book).items()
                values = [
                    (domain, slot, value)
                    for slot, value in items
                    if isinstance(value, str) and value not in _UNSET_VALUES
                ]
                previous[domain] = domain_state, values
            state += previous[domain][1]
        yield state if entry.metadata else None


def _read_data_json(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    splits, system_acts = read_split_lists(input_reader, job), read_system_acts(input_reader, job)
    for name, record in iterate_json_object(input_reader, job.file, Record):
        dialog_id, log, turns = normalize_dialog_name(name), record.log, []
        split = splits.get(dialog_id, "train")
        if not input_reader.reads_annotations:
            yield Dialog(dialog_id, split, number_utterances(alternate_speakers(entry.text for entry in log)))
            continue
        states = extract_states(log)
        for index, acts in enumerate(select_log_acts(log, system_acts.get(dialog_id, {}))):
            text = log[index].text
            span_info = [
                (label, slot, value, *span)
                for label, slot, value, first, last in log[index].span_info or ()
                if (span := align_token_span(text, str(value), first, last + 1))
            ]
            speaker, state = (SYSTEM, None) if index % 2 else (USER, next(states, None))
            slots = _convert_slots(text, acts, span_info)
            turns.append(Turn(speaker, text, str(index), format_acts(acts), slots=slots, state=state))
        domains = [domain for domain in DOMAINS if record.goal.get(domain)] or _find_act_domains(turns)
        yield Dialog(dialog_id, split, turns, domains)


def _read_version_2_2(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    all_acts = dict(iterate_json_object(input_reader, job.file, dict[str, Acts22]))
    for file in job.auxiliary_files:
        split = parse_split_name(file.parts[-2], file)
        for record in iterate_json_array(input_reader, file, Record22):
            acts = all_acts.get(record.dialogue_id, {})
            turns = [_convert_turn_2_2(turn, acts.get(turn.turn_id) or Acts22()) for turn in record.turns]
            domains = record.services or _find_act_domains(turns)
            yield Dialog(normalize_dialog_name(record.dialogue_id), split, turns, domains)


def _convert_turn_2_2(turn: Turn22, acts: Acts22) -> Turn:
    state = [
        (frame.service, slot.removeprefix(f"{frame.service}-"), VALUE_SEPARATOR.join(values))
        for frame in turn.frames
        if frame.state
        for slot, values in frame.state.slot_values.items()
    ]
    return Turn(
        turn.speaker.lower(),
        turn.utterance,
        turn.turn_id,
        format_acts(acts.dialog_act),
        slots=_convert_slots(turn.utterance, acts.dialog_act, acts.span_info),
        state=state if any(frame.state for frame in turn.frames) else None,
    )


def _convert_slots(text: str, acts: Acts, span_info: SpanInfo) -> list[Slot] | None:
    """Return the arguments of `acts`, with the character spans in `span_info`."""
    if isinstance(acts, str) or not acts:
        return None
    act_fields = {label: (index, label.partition("-")[0].lower()) for index, label in enumerate(acts)}
    slots = [
        Slot(*act_fields[label], slot, None if value in ("?", "none", "") else value)
        for label, pairs in acts.items()
        for slot, value in pairs
        if slot != "none"
    ]
    spanned_slots = [
        Slot(*act_fields[label], slot, str(value), start, end)
        for label, slot, value, start, end in span_info
        if label in act_fields
    ]
    return infer_missing_spans(text, attach_spans(slots, spanned_slots))


def _find_act_domains(turns: list[Turn]) -> list[str]:
    mentioned = {act.partition("-")[0].lower() for turn in turns for act in turn.native_acts or ()}
    return [domain for domain in DOMAINS if domain in mentioned]


READER = Reader(
    files=r"data\.json|(val|test)ListFile\.(txt|json)|(dialogue|dialog|system)_acts\.json|dialogues_\d+\.json",
    expected_files="data.json with its split lists, or 2.2's dialog_acts.json and train, dev and test directories",
    read=read_dialogs,
    plan=plan_jobs,
    detokenize="detect",
)
