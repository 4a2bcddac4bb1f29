"""Frames: travel bookings typed in Slack, one JSON array."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import VALUE_SEPARATOR, Slot, StateValue, infer_missing_spans
from galaxy_data.readers.base import SYSTEM, USER, Dialog, Reader, ReadJob, Turn, format_native_act
from galaxy_data.readers.json_records import iterate_json_array

_DOMAIN = "travel"
_SLACK_EMOJI = re.compile(r":(?:[a-z][a-z0-9_-]*|[+-]1):")


Scalar = str | bool | int | float | None


class Annotation(Struct):
    key: str
    val: Scalar = None


class Reference(Struct):
    """An earlier frame, with the slots and values by which the utterance identifies it."""

    annotations: list[Annotation] = []


class Argument(Struct):
    key: str
    val: Scalar | list[Reference] = None


class Act(Struct):
    name: str
    args: list[Argument]


class Constraint(Struct):
    val: Any = None
    negated: bool = False


class Frame(Struct):
    frame_id: int
    info: dict[str, list[Constraint]]


class Labels(Struct):
    acts: list[Act]
    active_frame: int | None = None
    frames: list[Frame] = []


class Message(Struct):
    author: Literal["user", "wizard"]
    text: str
    labels: Labels


class Record(Struct):
    id: str
    turns: list[Message]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    for record in iterate_json_array(input_reader, job.file, Record):
        turns = [_convert_turn(message, index) for index, message in enumerate(record.turns)]
        yield Dialog(record.id, None, turns, [_DOMAIN])


def _convert_turn(message: Message, index: int) -> Turn:
    # A turn that is only an emoji code keeps it, or the dialog would lose a turn.
    text = _SLACK_EMOJI.sub(" ", message.text).strip() or message.text
    acts, is_user = message.labels.acts, message.author == "user"
    slots = [
        Slot(act_index, _DOMAIN, key, _format_value(value))
        for act_index, act in enumerate(acts)
        for key, value in _iterate_slot_values(act.args)
    ]
    return Turn(
        USER if is_user else SYSTEM,
        text,
        str(index),
        [format_native_act(act.name, _convert_arguments(act.args)) for act in acts],
        slots=infer_missing_spans(text, slots),
        state=_convert_state(message.labels) if is_user else None,
    )


def _iterate_slot_values(arguments: list[Argument]) -> Iterator[tuple[str, Scalar]]:
    for argument in arguments:
        if isinstance(argument.val, list):
            for reference in argument.val:
                yield from ((item.key, item.val) for item in reference.annotations)
        elif argument.key != "id":  # The id of the frame that an offer creates.
            yield argument.key, argument.val


def _convert_state(labels: Labels) -> list[StateValue] | None:
    """Return the constraints of the active frame, except those that the user has negated."""
    frame = next((frame for frame in labels.frames if frame.frame_id == labels.active_frame), None)
    if frame is None:
        return None
    state = []
    for slot, constraints in frame.info.items():
        values = [_format_value(item.val) for item in constraints if not item.negated]
        # Upper-case keys, such as NO_RESULT, record the frame's status and are not slots.
        if not slot.isupper() and (value := VALUE_SEPARATOR.join(filter(None, values))):
            state.append((_DOMAIN, slot, value))
    return state


def _format_value(value: Scalar) -> str | None:
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _convert_arguments(arguments: list[Argument]) -> list[tuple[str, object]]:
    """Return (key, value) pairs. A list value references earlier frames, and only its key is kept."""
    return [(argument.key, None if isinstance(argument.val, list) else argument.val) for argument in arguments]


READER = Reader(files=r"frames\.json", expected_files="frames.json", read=read_dialogs)
