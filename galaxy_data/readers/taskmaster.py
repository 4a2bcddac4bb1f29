"""Taskmaster-1, -2 and -3 and CCPE: JSON arrays of conversations with indexed utterances."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

from pydantic import AliasChoices, Field

from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.annotations import Slot, infer_missing_spans
from galaxy_data.readers.base import SYSTEM, USER, Dialog, Reader, ReadJob, SourceRecord, Turn, parse_split_name
from galaxy_data.readers.convlab import add_convlab_support

_DELETED_MARKER = r"\(deleted\)"
# Taskmaster-1 and -2 prefix a slot with its API. Taskmaster-1 appends whether the transaction succeeded.
_API_AND_STATUS = re.compile(r"^[^.]*\.|\.(accept|reject)$")


class Annotation(SourceRecord):
    name: str = ""
    entity_type: str = Field(default="", alias="entityType")
    annotation_type: str = Field(default="", alias="annotationType")

    def get_slot_name(self, has_api_prefix: bool) -> str:
        """CCPE has an entity type and an annotation type in place of `name`."""
        name = self.name or f"{self.entity_type}.{self.annotation_type}"
        return _API_AND_STATUS.sub("", name) if has_api_prefix else name


class Segment(SourceRecord):
    text: str
    start: int = Field(default=0, validation_alias=AliasChoices("start_index", "startIndex"))
    end: int = Field(validation_alias=AliasChoices("end_index", "endIndex"))
    annotations: list[Annotation] = []


class Utterance(SourceRecord):
    index: int
    speaker: Literal["USER", "ASSISTANT", "user", "assistant"]
    text: str
    segments: list[Segment] | None = None

    def to_turn(self, domain: str, has_api_prefix: bool) -> Turn:
        slots = []
        for segment in self.segments or ():
            is_exact = self.text[
                segment.start : segment.end
            ] == segment.text and 0 <= segment.start < segment.end <= len(self.text)
            span = (segment.start, segment.end) if is_exact else (None, None)
            names = dict.fromkeys(annotation.get_slot_name(has_api_prefix) for annotation in segment.annotations)
            slots += [Slot(None, domain, name, segment.text, *span) for name in names]
        speaker = USER if self.speaker.lower() == "user" else SYSTEM
        return Turn(speaker, self.text, str(self.index), slots=infer_missing_spans(self.text, slots))


class Record(SourceRecord):
    conversation_id: str = Field(validation_alias=AliasChoices("conversation_id", "conversationId"))
    instruction_id: str = ""
    utterances: list[Utterance]

    def to_dialog(self, split: str | None, domain: str, has_api_prefix: bool) -> Dialog:
        turns = [utterance.to_turn(domain, has_api_prefix) for utterance in self.utterances]
        return Dialog(self.conversation_id, split, turns, [domain])


def _plan_taskmaster1_jobs(files: list[InputFile]) -> list[ReadJob]:
    split_lists = tuple(file for file in files if file.name.lower().endswith(".csv"))
    return [ReadJob(file, split_lists) for file in files if file not in split_lists]


def _read_taskmaster1_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    """Only the self-dialogs have splits."""
    splits = {
        name: parse_split_name(file.stem, file)
        for file in job.auxiliary_files
        for name in input_reader.read_line_set(file)
    }
    for record in input_reader.read_json(job.file, list[Record]):
        domain = record.instruction_id.partition("-")[0]
        yield record.to_dialog(splits.get(record.conversation_id), domain, has_api_prefix=True)


def _create_reader(
    files: str, expected_files: str, get_domain: Callable[[InputFile], str], has_api_prefix: bool = False
) -> Reader:
    def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
        for record in input_reader.read_json(job.file, list[Record]):
            yield record.to_dialog(None, get_domain(job.file), has_api_prefix)

    def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
        # These directories hold other files under the same names.
        return [ReadJob(file) for file in files if file.parts[-2] not in ("ontology", "reward")]

    return Reader(files, expected_files, read_dialogs, plan_jobs, marker_pattern=_DELETED_MARKER)


TASKMASTER1 = add_convlab_support(
    Reader(
        files=r"(self|woz)-dialogs\.json|(train|dev|test)\.csv",
        expected_files="self-dialogs.json and woz-dialogs.json",
        read=_read_taskmaster1_dialogs,
        plan=_plan_taskmaster1_jobs,
        marker_pattern=_DELETED_MARKER,
    )
)
TASKMASTER2 = add_convlab_support(
    _create_reader(
        r"(flights|food-ordering|hotels|movies|music|restaurant-search|sports)\.json",
        "flights.json, hotels.json and the other five",
        lambda file: file.stem,
        has_api_prefix=True,
    )
)
TASKMASTER3 = add_convlab_support(
    _create_reader(r"data_\d+\.json", "data_00.json to data_19.json", lambda _: "movie")
)
CCPE = replace(_create_reader(r"data\.json", "data.json", lambda _: "movie"), detokenize="punctuation")
