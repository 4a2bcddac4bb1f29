"""Schema-Guided Dialogue: JSON arrays in a directory for each split. The 2020 release has no user acts."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Literal

from msgspec import Struct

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
    Dialog,
    Reader,
    ReadJob,
    Turn,
    encode_meta,
    format_native_act,
    parse_split_name,
)
from galaxy_data.readers.json_records import read_json_record


class Action(Struct):
    act: str
    slot: str = ""
    values: tuple[str, ...] = ()


class SlotSpan(Struct):
    slot: str
    start: SpanIndex
    exclusive_end: SpanIndex


class State(Struct):
    slot_values: dict[str, list[str]]


class Frame(Struct):
    service: str = ""
    actions: list[Action] | None = None
    slots: tuple[SlotSpan, ...] = ()
    state: State | None = None


class Utterance(Struct):
    speaker: Literal["USER", "SYSTEM"]
    utterance: str
    frames: list[Frame]


class Record(Struct):
    dialogue_id: str
    services: list[str]
    turns: list[Utterance]


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    # sgd_x holds the same dialogs again under other schemas.
    return [ReadJob(file) for file in files if "sgd_x" not in file.relative_path.split("/")]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    directory = job.file.parts[-2].lower()
    split = parse_split_name(directory, job.file)
    for record in read_json_record(input_reader, job.file, list[Record]):
        meta = encode_meta(services=record.services)
        turns = list(_convert_turns(record))
        yield Dialog(f"{directory}/{record.dialogue_id}", split, turns, sorted(record.services), meta)


def _convert_turns(record: Record) -> Iterator[Turn]:
    """A turn has frames only for its active services, so the states of the other services are carried over."""
    service_states: dict[str, list[StateValue]] = {}
    for index, utterance in enumerate(record.turns):
        text, state = utterance.utterance, None
        acts: list[str] = []
        slots: list[Slot] = []
        for frame in utterance.frames:
            service = frame.service or next(iter(record.services), "")
            for action in frame.actions or ():
                if action.slot:
                    slots += [
                        Slot(len(acts), service, action.slot, value or None) for value in action.values or ("",)
                    ]
                acts.append(_format_action(action.act, action.slot, action.values))
            if frame.slots:
                attach_spans(slots, [_convert_span(text, service, span) for span in frame.slots])
            if frame.state:
                service_states[service] = [
                    (service, slot, VALUE_SEPARATOR.join(values))
                    for slot, values in frame.state.slot_values.items()
                ]
                state = list(chain.from_iterable(service_states.values()))
        if slots:
            infer_missing_spans(text, slots)
        yield Turn(utterance.speaker.lower(), text, str(index), acts or None, slots=slots, state=state)


@lru_cache(maxsize=2**14)
def _format_action(act: str, slot: str, values: tuple[str, ...]) -> str:
    return format_native_act(act, [(slot, "|".join(values))])


def _convert_span(text: str, service: str, span: SlotSpan) -> Slot:
    return Slot(None, service, span.slot, text[span.start : span.exclusive_end], span.start, span.exclusive_end)


READER = Reader(
    files=r"dialogues_\d+\.json",
    expected_files="dialogues_NNN.json in train, dev and test directories",
    read=read_dialogs,
    plan=plan_jobs,
)
