"""DSTC2: a directory for each call, with the system's side in `log.json` and the user's in `label.json`."""

from collections.abc import Iterator

from msgspec import Struct, field

from galaxy_data.common.errors import GalaxyError
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import Slot, infer_missing_spans
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    Turn,
    format_native_act,
    parse_split_name,
)
from galaxy_data.readers.json_records import read_json_record

_DOMAIN = "restaurant"
_MARKERS = r"\b(?:sil|(?:tv_)?noise|unintelligible|inaudible|cough|static|sigh|(?:breath|laugh|knock)(?:ing)?)\b"


class Act(Struct):
    act: str
    slots: list[tuple[str, str | int]]


class Output(Struct):
    transcript: str
    acts: list[Act] = field(name="dialog-acts")


class LogTurn(Struct):
    output: Output


class Log(Struct):
    session: str = field(name="session-id")
    turns: list[LogTurn]


class Semantics(Struct):
    acts: list[Act] = field(name="json")


class LabelTurn(Struct):
    transcription: str
    semantics: Semantics
    goal: dict[str, str] | None = field(default=None, name="goal-labels")


class Label(Struct):
    turns: list[LabelTurn]


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    split_lists = tuple(file for file in files if file.name.endswith(".flist"))
    calls: dict[str, dict[str, InputFile]] = {}
    for file in files:
        if not file.name.endswith(".flist"):
            calls.setdefault(file.directory, {})[file.name.lower()] = file
    for directory, call in calls.items():
        if call.keys() != {"log.json", "label.json"}:
            raise GalaxyError(f"{directory}: a call needs both log.json and label.json")
    return [ReadJob(call["log.json"], (call["label.json"], *split_lists)) for call in calls.values()]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    label_file, *split_lists = job.auxiliary_files
    log, label = read_json_record(input_reader, job.file, Log), read_json_record(input_reader, label_file, Label)
    if len(log.turns) != len(label.turns):
        raise GalaxyError(
            f"{label_file.display_path}: {len(label.turns)} turns, but log.json has {len(log.turns)}"
        )
    turns = []
    for index, (system, user) in enumerate(zip(log.turns, label.turns, strict=True)):
        state = None if user.goal is None else [(_DOMAIN, slot, value) for slot, value in user.goal.items()]
        turns.append(_convert_turn(SYSTEM, system.output.transcript, index, system.output.acts))
        turns.append(_convert_turn(USER, user.transcription, index, user.semantics.acts)._replace(state=state))
    yield Dialog(log.session, _find_split(input_reader, job.file, split_lists), turns, [_DOMAIN])


def _find_split(input_reader: InputReader, log: InputFile, split_lists: list[InputFile]) -> str:
    collection, call = log.parts[-3:-1]
    # The test list is in an archive of its own, and often missing; these directories are the test set.
    if collection in ("Mar13_S2A0", "Mar13_S2A1"):
        return "test"
    for file in split_lists:
        if f"{collection}/{call}" in input_reader.read_line_set(file):
            return parse_split_name(file.stem.removeprefix("dstc2_"), file)
    raise GalaxyError(
        f"{log.directory}: no dstc2_train.flist or dstc2_dev.flist lists this call, so it has no split"
    )


def _convert_turn(speaker: str, text: str, index: int, acts: list[Act]) -> Turn:
    native_acts, slots = [], []
    for act_index, act in enumerate(acts):
        # A request names its slot as the value of "slot".
        arguments = [(str(value), None) if slot == "slot" else (slot, str(value)) for slot, value in act.slots]
        native_acts.append(format_native_act(act.act, arguments))
        slots += [Slot(act_index, _DOMAIN, slot, value) for slot, value in arguments]
    return Turn(speaker, text, str(index), native_acts, slots=infer_missing_spans(text, slots))


READER = Reader(
    files=r"log\.json|label\.json|dstc2_(train|dev|test)\.flist",
    expected_files="call directories with log.json and label.json, and the .flist files",
    read=read_dialogs,
    plan=plan_jobs,
    detokenize="always",
    marker_pattern=_MARKERS,
)
