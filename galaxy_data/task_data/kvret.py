"""In-Car Assistant. It has no acts, and as in the paper its knowledge bases are not read."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from galaxy_data.corpus_format.lexicon import Lexicon, delexicalize_spans, make_pattern_finder
from galaxy_data.corpus_format.task_dialogs import TaskDialog, TaskSplit, TaskTurn
from galaxy_data.corpus_format.task_text import singularize_words, tokenize_treebank
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers import kvret
from galaxy_data.readers.base import SourceRecord
from galaxy_data.task_data.files import require_file

FILES = r"kvret_(\w+_public|entities)\.json"
_SCHEDULE_SLOTS = ("event", "date", "time", "agenda", "party", "room")
_INFORMABLE = {
    "weather": ("date", "location", "weather_attribute"),
    "navigate": ("poi_type", "distance"),
    "schedule": _SCHEDULE_SLOTS,
}
_REQUESTABLE = {
    "weather": ("weather_attribute",),
    "navigate": ("poi", "traffic_info", "address", "distance"),
    "schedule": _SCHEDULE_SLOTS,
}
_find_pattern_spans = make_pattern_finder(
    {
        "temperature": r"(?i:\b\d+(?: ?- ?\d+)? ?(?:f|degrees?)\b)",
        "distance": r"(?i:\b\d+ miles?\b)",
        "address": r"(?i:\b\d+ (?:\w+ ){1,2}(?:st|street|ave?|avenue|ct|pl|ln|dr|drive|rd|road|way|real|mall)\b)",
    }
)


class Data(kvret.Data):
    slots: dict[str, str] = {}


class Entry(kvret.Entry):
    data: Data


class Task(SourceRecord):
    intent: Literal["weather", "navigate", "schedule"]


class Scenario(kvret.Scenario):
    task: Task


class Record(SourceRecord):
    dialogue: list[Entry]
    scenario: Scenario


def read_task_split(input_reader: InputReader, files: list[InputFile], split: str) -> TaskSplit:
    name = f"kvret_{'dev' if split == 'validation' else split}_public.json"
    records = input_reader.read_json(require_file(files, name), list[Record])
    entities = dict(
        _flatten_entities(input_reader.read_json(require_file(files, "kvret_entities.json"), dict[str, list[Any]]))
    )
    lexicon = Lexicon(entities)
    dialogs = [
        TaskDialog(record.scenario.uuid, list(_convert_turns(record, entities, lexicon))) for record in records
    ]
    return TaskSplit([dialog for dialog in dialogs if dialog.turns], entities=entities)


def _join_time_suffixes(text: str) -> str:
    return re.sub(r"(?i)(?<=\d) (?=[ap]m\b)", "", text)


def _normalize_value(value: str) -> str:
    return singularize_words(tokenize_treebank(_join_time_suffixes(value)))


def _flatten_entities(entities_by_type: dict[str, list[Any]]) -> Iterator[tuple[str, str]]:
    for entity_type, values in entities_by_type.items():
        for value in values:
            for slot, text in value.items() if isinstance(value, dict) else [(entity_type, value)]:
                if isinstance(text, str):
                    slot = "poi_type" if slot == "type" else slot
                    yield _normalize_value(text), slot
                    if slot in ("event", "poi_type"):
                        yield _normalize_value(text).partition(" ")[0], slot


def _convert_turns(record: Record, entities: dict[str, str], lexicon: Lexicon) -> Iterator[TaskTurn]:
    domain, user, user_value_keys = record.scenario.task.intent, None, set[tuple[str, ...]]()
    state: dict[str, str] = {}
    for entry in record.dialogue:
        text = _join_time_suffixes(entry.data.utterance)
        if entry.turn == "driver":
            user = text
            user_value_keys |= {Lexicon.compute_key(text[start:end]) for start, end, _ in lexicon.find_spans(text)}
        elif user is not None:
            for slot, value in entry.data.slots.items():
                forms = [
                    form
                    for form in (_normalize_value(value), _normalize_value(value).partition(" ")[0])
                    if form in entities
                ]
                if forms and slot in _INFORMABLE[domain]:
                    state = state | {slot: forms[0]}
            new_value_spans = [
                (start, end, slot)
                for start, end, slot in lexicon.find_spans(text)
                if slot in _REQUESTABLE[domain] and Lexicon.compute_key(text[start:end]) not in user_value_keys
            ]
            response = delexicalize_spans(text, [*_find_pattern_spans(text), *new_value_spans])
            yield TaskTurn(user, text, response, {domain: state} if state else {}, [domain])
