"""STAR: a file of events for each dialog. Only three event types are utterances."""

from collections.abc import Iterator

from msgspec import Struct, field

from galaxy_data.common.errors import GalaxyError
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import SYSTEM, USER, Dialog, Reader, ReadJob, Turn, encode_meta
from galaxy_data.readers.json_records import read_json_record

_UTTERANCE_EVENTS = {("User", "utter"): USER, ("Wizard", "utter"): SYSTEM, ("Wizard", "pick_suggestion"): SYSTEM}


class Event(Struct):
    Agent: str
    Action: str
    Text: str | None = None
    ActionLabel: str | None = None


class TaskScenario(Struct):
    Domains: list[str | None] = []


class Record(Struct, kw_only=True):
    DialogueID: int
    CompletionLevel: str
    Scenario: TaskScenario = field(default_factory=TaskScenario)
    Events: list[Event]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    record = read_json_record(input_reader, job.file, Record)
    turns = []
    for index, event in enumerate(record.Events):
        if speaker := _UTTERANCE_EVENTS.get((event.Agent, event.Action)):
            if event.Text is None:
                raise GalaxyError(f"{job.file.display_path}: at Events[{index}].Text: Field required")
            # `custom` marks free text, and says nothing about its act.
            acts = [event.ActionLabel] if event.ActionLabel and event.ActionLabel != "custom" else None
            turns.append(Turn(speaker, event.Text, str(index), acts))
    domains = [domain for domain in record.Scenario.Domains if domain]
    yield Dialog(str(record.DialogueID), None, turns, domains, encode_meta(completion=record.CompletionLevel))


READER = Reader(files=r"\d+\.json", expected_files="dialogues/1.json and so on", read=read_dialogs)
