"""DialoGPT's Reddit TSV: optional keys, a context joined by ` EOS `, and a response."""

from collections.abc import Iterator

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import Dialog, ReadJob, Turn, alternate_speakers, encode_meta

_WEIGHT_PREFIXES = ("0.0 ", "1.0 ")


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    for dialogs in input_reader.iterate_records(job.file, job.span, _parse_line):
        yield from dialogs


def _parse_line(line: bytes) -> Dialog:
    cells = line.decode().strip().split("\t")
    if len(cells) not in (2, 3):
        raise ValueError("expected a context and a response, separated by a tab")
    texts = [*cells[-2].split(" EOS "), cells[-1]]
    # Weights are optional per turn. Text may itself begin with "1.0", so a line's only prefix must be "0.0".
    prefixes = [f"{text} "[:4] for text in texts]
    has_weights = "0.0 " in prefixes or prefixes.count("1.0 ") > 1
    turns = [
        Turn(speaker, text[4:], str(index), reason="zero_weight" if text.startswith("0.0") else None)
        if has_weights and prefixes[index] in _WEIGHT_PREFIXES
        else Turn(speaker, text, str(index))
        for index, (speaker, text) in enumerate(alternate_speakers(texts))
    ]
    if len(cells) == 2:
        return Dialog(None, None, turns, group=turns[0].text)
    keys = cells[0].split(",")
    thread = keys[0].removeprefix("t3_")
    return Dialog(keys[-1].removeprefix("t1_"), None, turns, meta=encode_meta(thread=thread), group=thread)
