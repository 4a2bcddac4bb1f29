"""DailyDialog: for each split, a file of dialogs and a file of act digits, matched by line."""

import re
from collections.abc import Iterator
from typing import Literal

from pydantic import Field, ValidationError

from galaxy_data.common.errors import GalaxyError, format_validation_error
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import (
    SYSTEM,
    USER,
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    Turn,
    find_file_by_name,
    parse_split_name,
)

_ACTS = {"1": "inform", "2": "question", "3": "directive", "4": "commissive"}
_SPLIT_TURN_SUFFIX = "here as well ."
_CJK_PUNCTUATION = str.maketrans({"。": " . ", "、": " , "})
_UNSPACED_PERIOD = re.compile(r"(?<=[a-z]{2})\.(?=[A-Z])")


class Line(SourceRecord):
    utterances: list[str] = Field(min_length=1)
    acts: list[Literal["1", "2", "3", "4"]] = Field(min_length=1)


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    jobs = []
    for file in files:
        if "_act_" not in file.name.lower():
            name = file.name.lower().replace("dialogues_", "dialogues_act_")
            acts = find_file_by_name([other for other in files if other.directory == file.directory], name)
            if acts is None:
                raise GalaxyError(
                    f"{file.display_path}: its labels, {name}, are not in its directory; pass the whole release"
                )
            jobs.append(ReadJob(file, (acts,)))
    return jobs


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    split = parse_split_name(job.file.stem.rpartition("_")[2], job.file)
    texts, labels = (_read_nonempty_lines(input_reader, file) for file in (job.file, *job.auxiliary_files))
    if len(texts) != len(labels):
        raise GalaxyError(f"{job.file.display_path}: {len(texts):,} dialogs, but {len(labels):,} lines of acts")
    for line_number, (text, act_codes) in enumerate(zip(texts, labels, strict=True), 1):
        try:
            line = Line.model_validate({"utterances": text.split("__eou__")[:-1], "acts": act_codes.split()})
        except ValidationError as error:
            raise GalaxyError(
                f"{job.file.display_path} or its acts: line {line_number}: {format_validation_error(error)}"
            ) from None
        yield Dialog(f"{split}/{line_number}", split, _convert_turns(line))


def _read_nonempty_lines(input_reader: InputReader, file: InputFile) -> list[str]:
    with input_reader.open_text(file) as lines:
        return [line for line in lines if line.strip()]


def _convert_turns(line: Line) -> list[Turn]:
    texts = [_normalize_punctuation(text) for text in line.utterances]
    act_indices = list(range(len(texts)))
    if len(texts) == len(line.acts) + 1:
        # One edition has a stray separator inside a turn of train line 7852.
        split_index = next(
            (act_index for act_index in act_indices if texts[act_index].rstrip().endswith(_SPLIT_TURN_SUFFIX)),
            len(texts),
        )
        act_indices = [act_index - (act_index > split_index) for act_index in act_indices]
    is_aligned = act_indices[-1] + 1 == len(line.acts)
    return [
        Turn(
            (USER, SYSTEM)[act_index % 2], text, str(index), [_ACTS[line.acts[act_index]]] if is_aligned else None
        )
        for index, (act_index, text) in enumerate(zip(act_indices, texts, strict=True))
    ]


def _normalize_punctuation(text: str) -> str:
    return _UNSPACED_PERIOD.sub(" . ", text.replace(" ’ ", " ' ").translate(_CJK_PUNCTUATION))


READER = Reader(
    files=r"dialogues_(act_)?(train|validation|test)\.txt",
    expected_files="train.zip, validation.zip and test.zip, or the files in them",
    read=read_dialogs,
    plan=plan_jobs,
    detokenize="always",
)
