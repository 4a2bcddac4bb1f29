"""Reads the start of a user's logs, and describes how they were read."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pyarrow as pa

from galaxy_data.common.arrays import IntArray, to_numpy
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.hashing import hash_strings
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import RAW_DIALOG_SCHEMA, ReadJob
from galaxy_data.readers.convlab import ConvLabJob, read_dialogs
from galaxy_data.readers.logs.assembler import arrange_messages, build_dialogs
from galaxy_data.readers.logs.containers import open_tables
from galaxy_data.readers.logs.detection import collect_field_names
from galaxy_data.readers.logs.extraction import complete_messages
from galaxy_data.readers.logs.files import LogTable, open_log_file
from galaxy_data.readers.logs.message_lists import find_messages
from galaxy_data.readers.logs.records import normalize_key

_MAX_FILES = 20
_MAX_MESSAGES = 2000
_MAX_CONVLAB_DIALOGS = 100
_MAX_EXAMPLE_LENGTH = 80


@dataclass
class LogSample:
    files: list[dict[str, Any]] = field(default_factory=list)
    """For each file or sheet: its `name`, `container`, `layout`, and the path of each of its `fields`."""
    speakers: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The number of messages of each speaker on each side, or under each drop reason."""
    dialogs: list[pa.RecordBatch] = field(default_factory=list)
    is_partial: bool = False
    examples: dict[str, str] = field(default_factory=dict)
    """If a file could not be read: the keys of its first record, with their values."""

    def read_jobs(self, input_reader: InputReader, jobs: list[ReadJob]) -> None:
        """Read the first block of the first files. What was found before a GalaxyError stays in the sample."""
        rows, message_count = [], 0
        for index, job in enumerate(jobs):
            if index == _MAX_FILES or message_count >= _MAX_MESSAGES:
                self.is_partial = True
                break
            if isinstance(job, ConvLabJob):
                message_count += self._read_convlab(input_reader, job)
                continue
            try:
                for table in open_log_file(input_reader, job):
                    self.files.append(_describe_table(table))
                    if not (messages := next(table.messages, None)):
                        continue
                    message_count += len(messages)
                    self.is_partial |= next(table.messages, None) is not None
                    if table.match.layout.record == "message":
                        rows.append(complete_messages(messages, table.match.layout, table.name))
                    else:
                        self._assemble_messages(messages, to_numpy(messages["record"]))
            except GalaxyError:
                self.examples = _read_examples(input_reader, job)
                raise
        if rows:
            messages = pa.concat_batches(rows)
            self._assemble_messages(messages, hash_strings(messages["group"]))

    def _read_convlab(self, input_reader: InputReader, job: ConvLabJob) -> int:
        """Read the first dialogs of ConvLab-3's format, which has its own reader. Return their message count."""
        name, iterator = job.file.display_path, read_dialogs(input_reader, job)
        self.files.append({"name": name, "container": "JSON", "layout": "ConvLab-3", "fields": {}})
        if dialogs := list(islice(iterator, _MAX_CONVLAB_DIALOGS)):
            columns = [*zip(*dialogs, strict=True), [name] * len(dialogs)]
            self.dialogs.append(pa.record_batch(columns, schema=RAW_DIALOG_SCHEMA))
        self.is_partial |= next(iterator, None) is not None
        speakers = [(turn.speaker, turn.speaker) for dialog in dialogs for turn in dialog.turns]
        self.speakers.update(speakers)
        return len(speakers)

    def _assemble_messages(self, messages: pa.RecordBatch, conversation_keys: IntArray) -> None:
        messages, offsets = arrange_messages(messages, conversation_keys)
        dialog_count = max(1, int((offsets[1:] <= _MAX_MESSAGES).sum()))
        self.is_partial |= dialog_count < len(offsets) - 1
        self.dialogs.append(dialogs := build_dialogs(messages, offsets)[:dialog_count])
        turns = dialogs["turns"].flatten()
        sides = [turn["reason"] or turn["speaker"] for turn in turns.to_pylist()]
        self.speakers.update(zip(messages["speaker"][: len(turns)].to_pylist(), sides, strict=True))


def _describe_table(table: LogTable) -> dict[str, Any]:
    records, layout = table.first_block.records, table.match.layout
    paths = {name: records.find_paths(getattr(layout, name))[:1] for name in ("id", "split", "domains", "meta")}
    keys = list(records.keys)
    for source in layout.messages:
        paths.setdefault("messages", []).extend(
            records.find_paths(path.removesuffix(".*") for path in source.path)[:1]
        )
        messages = find_messages(records, source).messages
        keys += messages.keys
        for name in () if source.pattern else ("speaker", "name", "text", "acts", "order", "timestamp", "parent"):
            paths.setdefault(name, []).extend(messages.find_paths(getattr(source, name))[:1])
    spellings = {normalize_key(key): key for key in keys}
    fields = {
        name: ", ".join(dict.fromkeys(spellings.get(normalize_key(path), path) for path in found))
        for name, found in paths.items()
        if found
    }
    return {"name": table.name, "container": table.container, "layout": table.match.name, "fields": fields}


def _read_examples(input_reader: InputReader, job: ReadJob) -> dict[str, str]:
    try:
        for table in open_tables(input_reader, job.file, None, collect_field_names(input_reader.settings.logs)):
            for block in table.blocks:
                (record,) = block.records.take_first(1).get_column(".") or ({},)
                return {key: repr(value)[:_MAX_EXAMPLE_LENGTH] for key, value in list(record.items())[:30]}
    except GalaxyError:
        pass  # The caller raises the same error.
    return {}
