"""WOZ 2.0: an exchange holds the system's utterance and then the user's reply."""

from collections.abc import Iterator

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import Slot, infer_missing_spans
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
from galaxy_data.readers.convlab import add_convlab_support

_DOMAIN = "restaurant"


class Belief(SourceRecord):
    act: str
    slots: list[tuple[str, str]]


class Exchange(SourceRecord):
    turn_idx: int
    system_transcript: str
    transcript: str
    system_acts: list[str | tuple[str, str]] | None = None
    """The slots that the system requests, and the (slot, value) pairs that it asks to confirm."""
    turn_label: list[tuple[str, str]] | None = None
    belief_state: list[Belief] | None = None


class Record(SourceRecord):
    dialogue_idx: int
    dialogue: list[Exchange]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    split = parse_split_name(job.file.stem.removeprefix("woz_").partition("_")[0], job.file)
    for record in input_reader.read_json(job.file, list[Record]):
        turns: list[Turn] = []
        for exchange in record.dialogue:
            if turns or exchange.system_transcript:
                turns.append(_convert_system_turn(exchange))
            turns.append(_convert_user_turn(exchange))
        yield Dialog(str(record.dialogue_idx), split, turns, [_DOMAIN])


def _convert_system_turn(exchange: Exchange) -> Turn:
    turn = Turn(SYSTEM, exchange.system_transcript, str(exchange.turn_idx))
    if exchange.system_acts is None:
        return turn
    return _add_acts(
        turn,
        [("request", act, None) if isinstance(act, str) else ("confirm", *act) for act in exchange.system_acts],
    )


def _convert_user_turn(exchange: Exchange) -> Turn:
    turn = Turn(USER, exchange.transcript, str(exchange.turn_idx))
    if exchange.belief_state is not None:
        beliefs = [pair for belief in exchange.belief_state if belief.act == "inform" for pair in belief.slots]
        turn = turn._replace(state=[(_DOMAIN, slot, value) for slot, value in beliefs])
    if exchange.turn_label is None:
        return turn
    return _add_acts(
        turn,
        [
            ("request", value, None) if slot == "request" else ("inform", slot, value)
            for slot, value in exchange.turn_label
        ],
    )


def _add_acts(turn: Turn, acts: list[tuple[str, str, str | None]]) -> Turn:
    """Return `turn` with a native act and a slot for each (label, slot, value) of `acts`."""
    slots = [Slot(index, _DOMAIN, slot, value) for index, (_, slot, value) in enumerate(acts)]
    native_acts = [format_native_act(label, [(slot, value)]) for label, slot, value in acts]
    return turn._replace(native_acts=native_acts, slots=infer_missing_spans(turn.text, slots))


READER = add_convlab_support(
    Reader(
        files=r"woz_(train|validate|test)_en\.json",
        expected_files="woz_train_en.json and so on",
        read=read_dialogs,
    )
)
