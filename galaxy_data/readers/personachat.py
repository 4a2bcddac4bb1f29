"""PersonaChat and ConvAI2: numbered lines of personas and tab-separated exchanges."""

from collections.abc import Iterator

from galaxy_data.common.errors import GalaxyError
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import SYSTEM, USER, Dialog, Reader, ReadJob, Turn, parse_split_name

_FILES = r"(train|valid|test)_(none|self|other|both)_(original|revised)(_no_cands)?\.txt"
_SILENCE = "__SILENCE__"


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    """Select one file per split: all of a split's files hold the same dialogs, so the smallest is read.

    The two releases overlap too, in different spellings. PersonaChat has a test split, so it is preferred.
    """

    def get_sort_key(file: InputFile) -> tuple[bool, int]:
        return "convai2" in file.relative_path.lower() or "no_cands" in file.name, file.size

    splits: dict[str, InputFile] = {}
    for file in sorted(files, key=get_sort_key):
        splits.setdefault(file.name.lower().partition("_")[0], file)
    return [ReadJob(file) for _, file in sorted(splits.items())]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    name = job.file.name.lower().partition("_")[0]
    split = parse_split_name(name, job.file)
    episodes: list[list[Turn]] = []
    with input_reader.open_text(job.file) as lines:
        for line_number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            turn_number, _, content = line.rstrip("\r\n").partition(" ")
            if turn_number == "1":
                episodes.append([])
            if not turn_number.isdigit() or not episodes:
                raise GalaxyError(f"line {line_number} does not begin with a turn number")
            if "\t" in content:
                utterances = zip((USER, SYSTEM), content.split("\t", 2), strict=False)
                episodes[-1] += [
                    Turn(speaker, text, turn_number) for speaker, text in utterances if text != _SILENCE
                ]
    for index, turns in enumerate(episodes):
        yield Dialog(f"{name}/{index}", split, turns)


READER = Reader(
    files=_FILES,
    expected_files="train_self_original.txt and so on",
    read=read_dialogs,
    plan=plan_jobs,
    detokenize="always",
)
