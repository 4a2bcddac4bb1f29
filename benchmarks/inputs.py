"""Generators of large inputs from real Reddit text. Each utterance joins halves of two comments, to be unique."""

import json
from collections.abc import Iterator
from compression import zstd
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import concat_strings, get_string_bytes
from galaxy_data.config.build import ReadConfig
from galaxy_data.inputs.files import find_files
from galaxy_data.inputs.input_reader import InputReader

_DIALOGS_PER_BATCH = 100_000


class UtteranceSampler:
    def __init__(self, raw_directory: Path, max_words_per_half: int) -> None:
        input_reader = InputReader(ReadConfig())
        self.comments: list[dict[str, Any]] = [
            record
            for file in find_files(raw_directory / "reddit", "RC_[^/]*")
            for records in input_reader.iterate_records(file, None, json.loads)
            for record in records
        ]
        word_lists = [words for comment in self.comments if len(words := comment["body"].split(" ")) >= 6]
        sizes = [min(max_words_per_half, len(words) // 2) for words in word_lists]
        self._heads = _join_and_escape(words[:size] for words, size in zip(word_lists, sizes, strict=True))
        self._tails = _join_and_escape(words[-size:] for words, size in zip(word_lists, sizes, strict=True))
        self._rng = np.random.default_rng(0)

    def sample_utterances(self, count: int) -> pa.StringArray:
        """Return `count` utterances, JSON-escaped and without the enclosing quotes."""
        head_indices, tail_indices = self._rng.integers(len(self._heads), size=(2, count))
        return concat_strings(self._heads.take(head_indices), " ", self._tails.take(tail_indices))


def _join_and_escape(halves: Iterator[list[str]]) -> pa.StringArray:
    return pa.array([json.dumps(" ".join(half))[1:-1] for half in halves])


def _to_strings(numbers: Any) -> pa.StringArray:
    return pa.array(numbers).cast(pa.string())


def _write_lines(file: IO[bytes], *parts: pa.Array | str) -> None:
    file.write(get_string_bytes(concat_strings(*parts, "\n"))[0].tobytes())


def generate_chat_logs(
    raw_directory: Path, directory: Path, dialog_count: int, file_count: int, repeat_dialog: bool = False
) -> Path:
    """Write two-turn dialogs of about 400 bytes in the `messages` format, unless `directory` exists."""
    if directory.exists():
        return directory
    sampler = UtteranceSampler(raw_directory, max_words_per_half=18)
    temporary_directory = _create_temporary_directory(directory)
    for file_index, dialog_ids in enumerate(np.array_split(np.arange(dialog_count), file_count)):
        with (temporary_directory / f"logs-{file_index}.jsonl").open("wb") as file:
            for batch in np.array_split(dialog_ids, len(dialog_ids) // _DIALOGS_PER_BATCH + 1):
                question, answer = (
                    ("Is my parcel on its way?", "It left us this morning.")
                    if repeat_dialog
                    else (sampler.sample_utterances(len(batch)), sampler.sample_utterances(len(batch)))
                )
                prefix = ('{"id":"', _to_strings(batch), '","messages":[{"role":"user","content":"')
                _write_lines(file, *prefix, question, '"},{"role":"assistant","content":"', answer, '"}]}')
    return temporary_directory.rename(directory)


def generate_message_rows(raw_directory: Path, directory: Path, row_count: int, by_parent: bool) -> Path:
    """Write a CSV of interleaved four-turn dialogs, linked by id and turn or by parent, unless it exists."""
    if directory.exists():
        return directory
    sampler = UtteranceSampler(raw_directory, max_words_per_half=8)
    temporary_directory = _create_temporary_directory(directory)
    dialog_count = row_count // 4
    with (temporary_directory / "rows.csv").open("wb") as file:
        file.write(b"id,parent_id,role,text\n" if by_parent else b"conversation_id,turn,role,text\n")
        for rows in np.array_split(np.arange(4 * dialog_count), row_count // _DIALOGS_PER_BATCH + 1):
            turns, dialog_ids = np.divmod(rows, dialog_count)
            parent_ids = pc.if_else(turns == 0, "", _to_strings(rows - dialog_count))
            links = (_to_strings(rows), parent_ids) if by_parent else (_to_strings(dialog_ids), _to_strings(turns))
            roles = pa.array(["customer", "agent"]).take(turns % 2)
            texts = pc.replace_substring(sampler.sample_utterances(len(rows)), '\\"', '""')
            _write_lines(file, links[0], ",", links[1], ",", roles, ',"', texts, '"')
    return temporary_directory.rename(directory)


def generate_pushshift_dumps(
    raw_directory: Path, directory: Path, post_count: int, file_count: int, single_thread: bool = False
) -> Path:
    """Write dumps of about 15 words per post, unless `directory` exists. They repeat the real reply trees."""
    if directory.exists():
        return directory
    sampler = UtteranceSampler(raw_directory, max_words_per_half=8)
    temporary_directory = _create_temporary_directory(directory)
    comments = sampler.comments
    thread_ids, thread_indices = np.unique([comment["link_id"] for comment in comments], return_inverse=True)
    index_by_id = {f"t1_{comment['id']}": index for index, comment in enumerate(comments)}
    parent_indices = np.array([index_by_id.get(comment["parent_id"], -1) for comment in comments])
    options = {zstd.CompressionParameter.window_log: 31, zstd.CompressionParameter.compression_level: 1}
    dumps = [
        zstd.open(temporary_directory / f"RC_{file_index}.zst", "wb", options=options)
        for file_index in range(file_count)
    ]
    with zstd.open(temporary_directory / "RS_0.zst", "wb", options=options) as submissions:
        written_count = 0
        while written_count < post_count:
            first_id = written_count
            count = min(1 if single_thread else len(thread_ids), post_count - written_count)
            if first_id == 0 or not single_thread:
                ids = _to_strings(first_id + np.arange(count))
                titles = sampler.sample_utterances(count)
                _write_lines(submissions, '{"id":"', ids, '","title":"', titles, *_make_metadata_fields(ids))
                written_count += count
            count = min(len(comments), post_count - written_count)
            link_ids = concat_strings(
                "t3_", _to_strings(np.zeros(count, int) if single_thread else first_id + thread_indices[:count])
            )
            parent_ids = pc.if_else(
                parent_indices[:count] < 0,
                link_ids,
                concat_strings("t1_", _to_strings(written_count + parent_indices[:count])),
            )
            ids = _to_strings(written_count + np.arange(count))
            prefix = ('{"id":"', ids, '","link_id":"', link_ids, '","parent_id":"', parent_ids, '","body":"')
            _write_lines(
                dumps[written_count * file_count // (post_count + 1)],
                *prefix,
                sampler.sample_utterances(count),
                *_make_metadata_fields(ids),
            )
            written_count += count
    for dump in dumps:
        dump.close()
    return temporary_directory.rename(directory)


def _make_metadata_fields(ids: pa.StringArray) -> tuple[pa.Array | str, ...]:
    return (
        '","author":"someone',
        ids,
        '","subreddit":"reddit.com","subreddit_id":"t5_6","created_utc":1150000000,"score":3,"ups":3,'
        '"controversiality":0,"gilded":0,"edited":false,"stickied":false,"distinguished":null,'
        '"author_flair_text":null,"author_flair_css_class":null,"retrieved_on":1473800000}',
    )


def _create_temporary_directory(directory: Path) -> Path:
    temporary_directory = directory.with_suffix(".partial")
    temporary_directory.mkdir(parents=True, exist_ok=True)
    return temporary_directory
