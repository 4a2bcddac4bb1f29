"""The reader interface: the files that a reader needs, their division into jobs, and the dialogs it yields."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from galaxy_data.common.arrays import IntArray
from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.schemas import STATE_VALUE_TYPE, STRING_LIST_TYPE
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import ByteRange, InputReader
from galaxy_data.readers.annotations import RAW_SLOT_TYPE, Slot, StateValue

USER, SYSTEM = "user", "system"
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "validate": "validation",
    "validation": "validation",
    "eval": "validation",
    "test": "test",
}


class SourceRecord(BaseModel):
    """Base class of the schemas of source files. Undeclared fields are not parsed."""

    model_config = ConfigDict(defer_build=True)


class Turn(NamedTuple):
    speaker: str
    text: str
    source_turn: str
    native_acts: list[str] | None = None
    reason: str | None = None
    """The drop reason, if the reader already knows that the utterance must be dropped."""
    is_html: bool | None = None
    """True if the source declares `text` to be an HTML body."""
    slots: list[Slot] | None = None
    state: list[StateValue] | None = None
    """On a user turn, the dialog state after it. As with `native_acts` and `slots`, None means not annotated."""


class Dialog(NamedTuple):
    id: str | None
    """The id without the source name prefix. If None, a hash of the text is used."""
    split: str | None
    """If None, the split is assigned by a hash of `group`, or of `id` if `group` is None too."""
    turns: list[Turn]
    domains: Sequence[str] = ()
    meta: str = "{}"
    group: str | None = None
    participants: Sequence[str] | None = None
    """The personal names that the source gives, to be masked in the text."""


RAW_TURN_TYPE = pa.struct(
    {
        "speaker": pa.string(),
        "text": pa.string(),
        "source_turn": pa.string(),
        "native_acts": STRING_LIST_TYPE,
        "reason": pa.string(),
        "is_html": pa.bool_(),
        "slots": pa.list_(RAW_SLOT_TYPE),
        "state": pa.list_(STATE_VALUE_TYPE),
    }
)
RAW_DIALOG_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "split": pa.string(),
        "turns": pa.list_(RAW_TURN_TYPE),
        "domains": STRING_LIST_TYPE,
        "meta": pa.string(),
        "group": pa.string(),
        "participants": STRING_LIST_TYPE,
        "file": pa.string(),
    }
)


@dataclass(frozen=True)
class ReadJob:
    file: InputFile
    auxiliary_files: tuple[InputFile, ...] = ()
    """Other files needed to read `file`, such as its labels or split lists."""
    span: ByteRange | None = None


class Chains(NamedTuple):
    """Dialogs as sequences of row indices, delimited by `offsets`. A row may occur in several dialogs."""

    rows: IntArray
    offsets: IntArray
    columns: dict[str, Any]
    """What linking found out about each input row, such as whether it duplicates another record."""


@dataclass(frozen=True)
class DialogAssembler:
    """Builds dialogs from unordered records of one utterance each. All rows of a `group` reach the same task."""

    extract_keys: Callable[[pa.RecordBatch], dict[str, Any]]
    """Extracts the numeric columns that `link_rows` needs, so that no text is in memory while it runs."""
    link_rows: Callable[[dict[str, Any]], Chains]
    build_dialogs: Callable[[pa.RecordBatch, IntArray], pa.RecordBatch]
    """Converts the chains' rows, extended by `Chains.columns`, and their offsets to `RAW_DIALOG_SCHEMA`."""


def plan_job_per_file(files: list[InputFile]) -> list[ReadJob]:
    return [ReadJob(file) for file in files]


@dataclass(frozen=True)
class Reader:
    files: str
    """A regular expression for the trailing path components of the input files."""
    expected_files: str
    """A description of the input files, for the error raised when none is found."""
    read: Callable[[InputReader, ReadJob], Iterable[Dialog | pa.RecordBatch]]
    plan: Callable[[list[InputFile]], list[ReadJob]] = plan_job_per_file
    is_line_delimited: Callable[[InputFile], bool] = lambda file: False
    """Whether a file has one record per line, and so can be split by byte range."""
    assembler: DialogAssembler | None = None
    reports_unread_files: bool = False
    """Whether the manifest lists the source's files that `files` does not match."""
    detokenize: Literal["never", "always", "detect", "punctuation"] = "never"
    """Whether the text is space-tokenized. "detect" decides for each dialog.

    "punctuation" is for typed text with many stray spaces before punctuation, and removes only those.
    """
    marker_pattern: str | None = None
    """An RE2 pattern for transcribers' markers, which are removed from the text."""


def load_reader(name: str) -> Reader:
    """Import a reader by `name`: `module`, or `module:NAME` if the module defines several."""
    module, _, variant = name.partition(":")
    return getattr(import_module(f"galaxy_data.readers.{module}"), variant or "READER")


def make_record_batch(schema: pa.Schema, **columns: Any) -> pa.RecordBatch:
    """Build a batch from arrays, lists or scalars, which are broadcast. Omitted columns are null."""
    return pa.RecordBatch.from_struct_array(make_struct_array(pa.struct(schema), **columns))


def make_struct_array(arrow_type: pa.StructType, **columns: Any) -> pa.StructArray:
    row_count = next(len(column) for column in columns.values() if isinstance(column, list | pa.Array))

    def convert_column(column: Any, arrow_type: pa.DataType) -> pa.Array:
        if isinstance(column, pa.Array):
            return column
        if column is None:
            return pa.nulls(row_count, arrow_type)
        return (
            pa.array(column, arrow_type)
            if isinstance(column, list)
            else pa.repeat(pa.scalar(column, arrow_type), row_count)
        )

    return pa.StructArray.from_arrays(
        [convert_column(columns.get(field.name), field.type) for field in arrow_type], fields=list(arrow_type)
    )


def number_utterances(utterances: Iterable[tuple[str, str]]) -> list[Turn]:
    """Convert (speaker, text) pairs to unlabeled turns, numbered from 0."""
    return [Turn(speaker, text, str(index)) for index, (speaker, text) in enumerate(utterances)]


def alternate_speakers(texts: Iterable[str], first: str = USER) -> Iterator[tuple[str, str]]:
    speakers = (USER, SYSTEM) if first == USER else (SYSTEM, USER)
    return ((speakers[index % 2], text) for index, text in enumerate(texts))


def format_native_act(label: str, arguments: Iterable[tuple[str | None, object]] = ()) -> str:
    """Format a native act as `label`, `label(slot)` or `label(slot=value, slot=value)`."""
    formatted_arguments = [slot if value in (None, "") else f"{slot}={value}" for slot, value in arguments if slot]
    return f"{label}({', '.join(formatted_arguments)})" if formatted_arguments else label


def encode_meta(**fields: object) -> str:
    return json.dumps({name: value for name, value in fields.items() if value is not None}, separators=(",", ":"))


def parse_split_name(name: str, file: InputFile) -> str:
    """Return the split that `name` denotes. An unknown name is an error: a default could leak test dialogs."""
    if name.lower() not in SPLIT_NAMES:
        raise GalaxyError(f"{file.display_path}: cannot infer the split from {name!r}; keep the release's paths")
    return SPLIT_NAMES[name.lower()]


def find_file_by_name(files: Iterable[InputFile], *names: str) -> InputFile | None:
    lowercase_names = {name.lower() for name in names}
    return next((file for file in files if file.name.lower() in lowercase_names), None)


def join_surrogates(text: str) -> str:
    """Combine UTF-16 surrogate pairs into code points, and replace lone surrogates with U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
