"""SimJoint (Sim-M and Sim-R): a turn holds the system's utterance and then the user's reply."""

from collections.abc import Iterator

from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import Slot, attach_spans, infer_missing_spans
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    Turn,
    format_native_act,
    parse_split_name,
)
from galaxy_data.readers.span_alignment import convert_token_span


class Act(SourceRecord):
    type: str
    slot: str | None = None
    value: str | None = None


class TokenSpan(SourceRecord):
    slot: str
    start: int
    exclusive_end: int


class Utterance(SourceRecord):
    text: str
    """The tokens, joined by spaces."""
    slots: list[TokenSpan] = []


class SlotValue(SourceRecord):
    slot: str
    value: str


class Exchange(SourceRecord):
    system_utterance: Utterance | None = None
    system_acts: list[Act] = []
    user_utterance: Utterance
    user_acts: list[Act]
    dialogue_state: list[SlotValue] | None = None


class Record(SourceRecord):
    dialogue_id: str
    turns: list[Exchange]


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    # sim-GEN is another corpus in the same repository.
    return [ReadJob(file) for file in files if file.parts[-2].lower() != "sim-gen"]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    split = parse_split_name(job.file.stem, job.file)
    for record in input_reader.read_json(job.file, list[Record]):
        domain, turns = record.dialogue_id.rpartition("_")[0], []
        for index, exchange in enumerate(record.turns):
            if exchange.system_utterance:
                turns.append(_convert_turn(SYSTEM, exchange.system_utterance, exchange.system_acts, index, domain))
            turn = _convert_turn(USER, exchange.user_utterance, exchange.user_acts, index, domain)
            if exchange.dialogue_state is not None:
                turn = turn._replace(state=[(domain, item.slot, item.value) for item in exchange.dialogue_state])
            turns.append(turn)
        yield Dialog(record.dialogue_id, split, turns, [domain])


def _convert_turn(speaker: str, utterance: Utterance, acts: list[Act], index: int, domain: str) -> Turn:
    """A user's acts seldom name their slots, so most user slots come from the spans alone."""
    text = utterance.text
    slots = [Slot(act_index, domain, act.slot, act.value) for act_index, act in enumerate(acts) if act.slot]
    spanned_slots = [
        Slot(None, domain, token_span.slot, text[slice(*span)], *span)
        for token_span in utterance.slots
        if (span := convert_token_span(text, token_span.start, token_span.exclusive_end))
    ]
    native_acts = [format_native_act(act.type, [(act.slot, act.value)]) for act in acts]
    slots = infer_missing_spans(text, attach_spans(slots, spanned_slots))
    return Turn(speaker, text, str(index), native_acts, slots=slots)


READER = Reader(
    files=r"(train|dev|test)\.json",
    expected_files="train.json, dev.json and test.json in sim-M and sim-R",
    read=read_dialogs,
    plan=plan_jobs,
    detokenize="always",
)
