"""MultiWOZ 2.0 or 2.1, with the official BLEU references if 2.2 is present too."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from galaxy_data.common.arrays import lengths_to_offsets
from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.config.act_maps import ActMap, UnmappedLabelError
from galaxy_data.corpus_format.lexicon import delexicalize_spans
from galaxy_data.corpus_format.schemas import STRING_LIST_TYPE
from galaxy_data.corpus_format.task_dialogs import (
    DialogState,
    Goal,
    TaskDialog,
    TaskSplit,
    TaskTurn,
    find_changed_domains,
    normalize_slot_name,
)
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers import multiwoz
from galaxy_data.readers.annotations import StateValue
from galaxy_data.readers.base import SPLIT_NAMES, SYSTEM, USER, SourceRecord, find_file_by_name
from galaxy_data.readers.json_records import iterate_json_array, iterate_json_object
from galaxy_data.task_data.files import read_table, require_file
from galaxy_data.task_data.multiwoz_values import ValueFinder, find_code_spans, locate_annotated_spans

FILES = multiwoz.READER.files + r"|(restaurant|hotel|attraction|train|police|hospital)_db\.json"
_SPACE_BEFORE_SUFFIX = re.compile(r" (?=n't\b|'(?:s|m|d|ll|re|ve)\b|[.,?!](?:\s|$))")


class DomainGoal(SourceRecord):
    info: dict[str, str] = {}
    reqt: list[str] = []
    book: dict[str, Any] | None = None


def read_task_split(input_reader: InputReader, files: list[InputFile], split: str) -> TaskSplit:
    jobs = multiwoz.plan_jobs([file for file in files if not file.name.lower().startswith("dialogues_")])
    if not jobs:
        raise GalaxyError("goals and bookings are in the data.json of MultiWOZ 2.0 or 2.1, which is missing")
    (job,) = jobs
    files = sorted(files, key=lambda file: file.directory != job.file.directory)
    tables = [
        require_file(files, f"{domain}_db.json") for domain in ("restaurant", "hotel", "attraction", "train")
    ]
    tables += filter(None, (find_file_by_name(files, f"{domain}_db.json") for domain in ("police", "hospital")))
    database = {file.name.lower().partition("_")[0]: read_table(input_reader, file) for file in tables}
    splits, system_acts, finder = (
        multiwoz.read_split_lists(input_reader, job),
        multiwoz.read_system_acts(input_reader, job),
        ValueFinder(database),
    )
    dialogs, labels = [], []

    def is_in_split(name: str) -> bool:
        return splits.get(multiwoz.normalize_dialog_name(name), "train") == split

    for name, record in iterate_json_object(input_reader, job.file, multiwoz.Record, is_in_split):
        dialog_id = multiwoz.normalize_dialog_name(name)
        with prefix_errors(name):
            goal = _parse_goals(input_reader, job.file, record.goal)
        log_acts = multiwoz.select_log_acts(record.log, system_acts.get(dialog_id, {}))
        acts = list(map(multiwoz.format_acts, log_acts))
        dialogs.append(TaskDialog(dialog_id.lower(), list(_convert_turns(record.log, acts[1::2], finder)), goal))
        labels += acts[: 2 * len(dialogs[-1].turns)]
    _add_unified_acts(dialogs, labels)
    turns = [turn for dialog in dialogs for turn in dialog.turns]
    task_split = TaskSplit([dialog for dialog in dialogs if dialog.turns], database)
    if split != "train" and _use_official_references(input_reader, files, split, task_split.dialogs):
        task_split.references = "official, from the spans of 2.2"
    else:
        origin = "the spans of 2.1" if any(turn.reference for turn in turns) else "the database and patterns"
        task_split.references = f"not official: from {origin}"
    return task_split


def _parse_goals(input_reader: InputReader, file: InputFile, native_value: dict[str, Any]) -> dict[str, Goal]:
    goal_json = msgspec.json.encode(
        {domain: native_value[domain] for domain in multiwoz.DOMAINS if native_value.get(domain)}
    )
    return {
        domain: Goal(
            {normalize_slot_name(slot): value for slot, value in goal.info.items()},
            [*map(normalize_slot_name, goal.reqt), *(() if goal.book is None else ["reference"])],
        )
        for domain, goal in input_reader.read_json(file, dict[str, DomainGoal], goal_json).items()
    }


def _convert_turns(
    log: list[multiwoz.Entry], acts: list[list[str] | None], finder: ValueFinder
) -> Iterator[TaskTurn]:
    previous_state: DialogState = {}
    domains = ["general"]
    for user, entry, labels, values in zip(log[::2], log[1::2], acts, multiwoz.extract_states(log), strict=False):
        metadata, text = entry.metadata or {}, entry.text
        state = _convert_state(values or [])
        label_parts = [label.partition("(")[0].lower().partition("-") for label in labels or ()]
        changed = find_changed_domains(previous_state, state)
        act_domains = [domain for domain, _, _ in label_parts if domain in multiwoz.DOMAINS]
        mentions = sorted(changed, key=lambda domain: domain not in domains) + act_domains
        domains, previous_state = list(dict.fromkeys(reversed(mentions)))[::-1] or domains[-1:], state
        spans = list(locate_annotated_spans(text, entry.span_info or ()))
        value_spans = (
            [*spans, *find_code_spans(text)]
            if spans
            else finder.find_spans(text, domains[-1], state.get(domains[-1], {}))
        )
        yield TaskTurn(
            _detokenize(user.text),
            _detokenize(text),
            _detokenize(delexicalize_spans(text, value_spans)),
            state,
            domains,
            sorted(
                {"offerbook" if (domain, act) == ("booking", "inform") else act for domain, _, act in label_parts}
            ),
            reference=None if entry.span_info is None else _detokenize(delexicalize_spans(text, spans)),
            booked=[
                domain
                for domain, domain_state in metadata.items()
                if domain_state.book.get("booked") and domain != "taxi"
            ],
        )


def _detokenize(text: str) -> str:
    return _SPACE_BEFORE_SUFFIX.sub("", text.strip())


def _convert_state(values: list[StateValue]) -> DialogState:
    state: DialogState = {}
    for domain, slot, value in values:
        state.setdefault(domain, {})[normalize_slot_name(slot)] = value.strip().lower()
    return state


def _add_unified_acts(dialogs: list[TaskDialog], labels: list[list[str] | None]) -> None:
    """Set each turn's `unified_acts`. `labels` alternates the user's and the system's native acts."""
    turns = [turn for dialog in dialogs for turn in dialog.turns]
    try:
        bitmasks = ActMap.load("multiwoz").apply(
            pa.array(labels, STRING_LIST_TYPE),
            pa.array([USER, SYSTEM] * len(turns), pa.string()),
            pa.array([text for turn in turns for text in (turn.user, turn.text)], pa.string()),
            lengths_to_offsets([2 * len(dialog.turns) for dialog in dialogs]),
        )
    except UnmappedLabelError as error:
        speaker = SYSTEM if error.utterance_index % 2 else USER
        raise GalaxyError(f"the act map has no rule for the {speaker} label {error.label!r}") from None
    for turn, native_acts, acts in zip(turns, labels[1::2], bitmasks[1::2].tolist(), strict=True):
        turn.unified_acts = acts if native_acts else None


def _use_official_references(
    input_reader: InputReader, files: list[InputFile], split: str, dialogs: list[TaskDialog]
) -> bool:
    """Replace the references of `dialogs` and return True, if 2.2 has the whole split with its spans."""
    dialog_files = [
        file for file in files if file.name.startswith("dialogues_") and SPLIT_NAMES.get(file.parts[-2]) == split
    ]
    if not (dialog_files and (acts_file := find_file_by_name(files, "dialog_acts.json"))):
        return False
    all_acts, references = dict(iterate_json_object(input_reader, acts_file, dict[str, multiwoz.Acts22])), {}
    for record in (
        record for file in dialog_files for record in iterate_json_array(input_reader, file, multiwoz.Record22)
    ):
        if acts := all_acts.get(record.dialogue_id):
            references[multiwoz.normalize_dialog_name(record.dialogue_id).lower()] = [
                _build_official_reference(turn.utterance, acts.get(turn.turn_id, multiwoz.Acts22()).span_info)
                for turn in record.turns[1::2]
            ]
    if any(len(references.get(dialog.id, ())) != len(dialog.turns) for dialog in dialogs):
        return False
    for dialog in dialogs:
        for turn, reference in zip(dialog.turns, references[dialog.id], strict=True):
            turn.reference = reference
    return True


def _build_official_reference(text: str, spans: multiwoz.SpanInfo) -> str:
    value_spans = [(start, end, slot) for _, slot, value, start, end in spans if value != "dontcare"]
    return delexicalize_spans(text, sorted(value_spans, key=lambda span: span[0]), prefix="")
