"""Reddit: Pushshift dumps and ConvoKit corpora, whose posts are linked into chains, and DialoGPT's TSV.

No author field is ever decoded.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.filters import is_deleted
from galaxy_data.common.arrays import BoolArray, IntArray, concat_strings, make_list_array, to_numpy
from galaxy_data.common.errors import GalaxyError
from galaxy_data.common.hashing import combine_hashes, hash_strings
from galaxy_data.config.build import RedditConfig
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers import dialogpt, reply_trees
from galaxy_data.readers.base import (
    RAW_DIALOG_SCHEMA,
    RAW_TURN_TYPE,
    Dialog,
    DialogAssembler,
    Reader,
    ReadJob,
    SourceRecord,
    find_file_by_name,
    make_record_batch,
    make_struct_array,
)

POST_SCHEMA = pa.schema(
    {
        "group": pa.string(),
        "id": pa.string(),
        "parent": pa.string(),
        "text": pa.string(),
        "subreddit": pa.string(),
        "created": pa.int64(),
    }
)
_SECONDS_PER_DAY = 86_400
_DUMP_NAME = re.compile(r"(?i)^(R[CS]_[^.]*|[^.]*(comments|submissions)[^.]*|.*\.(jsonl?|ndjson|tsv))$")
_CONVOKIT_TABLES = ("conversations.json", "corpus.json", "index.json", "speakers.json", "users.json")
Timestamp = Annotated[float, msgspec.Meta(ge=0, lt=2**35)]


class Post(msgspec.Struct, gc=False):
    """A Pushshift comment or submission. Types drift over the years, so decoding is lax."""

    id: str
    body: str | None = None
    link_id: str | None = None
    parent_id: str | Annotated[int, msgspec.Meta(ge=0)] | None = None
    title: str | None = None
    selftext: str | None = None
    subreddit: str | None = None
    created_utc: Timestamp | None = None
    score: int | None = None

    def __post_init__(self) -> None:
        if self.body is None or self.link_id is None:
            if self.title is None:
                raise ValueError("neither a comment (body, link_id) nor a submission (title)")
            self.link_id, self.parent_id = f"t3_{self.id}", None
            self.body = _join_submission_text(self.title, self.selftext)
        elif isinstance(self.parent_id, int):
            # Pushshift's API of 2022-23 gave the base-36 id as an integer, without its type prefix.
            parent = np.base_repr(self.parent_id, 36).lower()
            self.parent_id = self.link_id if self.link_id == f"t3_{parent}" else f"t1_{parent}"


class ConvoKitMetadata(msgspec.Struct):
    subreddit: str | None = None
    score: int | None = None


class ConvoKitUtterance(msgspec.Struct):
    id: str
    text: str | None
    conversation_id: str | None = None
    root: str | None = None
    reply_to: str | None = None
    reply_to_hyphenated: str | None = msgspec.field(name="reply-to", default=None)
    timestamp: Timestamp | None = None
    meta: ConvoKitMetadata | None = None


class TitledRecord(SourceRecord):
    title: str = ""


class Conversation(TitledRecord):
    """Older corpora have the title at the top, newer ones under `meta`."""

    meta: TitledRecord | None = None


def _join_submission_text(title: str, selftext: str | None) -> str:
    return title if selftext in (None, "", "[deleted]", "[removed]") else f"{title}\n{selftext}"


def plan_jobs(files: list[InputFile]) -> list[ReadJob]:
    jobs = []
    for file in files:
        if file.name.lower().endswith(".zst_blocks"):
            raise GalaxyError(
                f"{file.display_path}: the .zst_blocks format is not supported; "
                "replace the file with the .zst dump "
                "of the same month, or convert it to JSON Lines with Arctic Shift's tools"
            )
        if file.name == "utterances.jsonl":
            titles = find_file_by_name(
                [other for other in files if other.directory == file.directory], "conversations.json"
            )
            jobs.append(ReadJob(file, (titles,) if titles else ()))
        elif file.name not in _CONVOKIT_TABLES and (
            len(files) == 1 or file.compression or _DUMP_NAME.match(file.name)
        ):
            jobs.append(ReadJob(file))
    return jobs


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog | pa.RecordBatch]:
    selection = input_reader.settings.reddit
    if job.file.name.lower().endswith(".tsv"):
        if selection != RedditConfig():
            raise GalaxyError(
                f"{job.file.display_path}: DialoGPT's files have no subreddit, date or score to select by"
            )
        yield from dialogpt.read_dialogs(input_reader, job)
        return
    if job.file.name == "utterances.jsonl":
        blocks = _read_convokit_posts(input_reader, job)
    else:
        decoder = msgspec.json.Decoder(Post, strict=False)
        blocks = input_reader.iterate_records(job.file, job.span, decoder.decode, decoder.decode_lines)
    for posts in filter(None, blocks):
        created = np.nan_to_num(np.array([post.created_utc for post in posts], float)).astype(np.int64)
        subreddits = pa.array([post.subreddit for post in posts], pa.string()).fill_null("")
        is_selected = _select_posts(posts, subreddits, created, selection)
        if not is_selected.all():
            input_reader.skipped_counts["filtered"] += int((~is_selected).sum())
            posts = [posts[row] for row in np.flatnonzero(is_selected)]
        yield make_record_batch(
            POST_SCHEMA,
            group=pc.binary_replace_slice(pa.array([post.link_id for post in posts], pa.string()), 0, 3, ""),
            id=[post.id for post in posts],
            parent=[post.parent_id or "" for post in posts],
            text=[post.body for post in posts],
            subreddit=subreddits.filter(is_selected),
            created=pa.array(created[is_selected]),
        )


def _read_convokit_posts(input_reader: InputReader, job: ReadJob) -> Iterator[list[Post]]:
    threads = (
        input_reader.read_json(job.auxiliary_files[0], dict[str, Conversation]) if job.auxiliary_files else {}
    )
    decode = msgspec.json.Decoder(ConvoKitUtterance, strict=False).decode

    def parse_post(line: bytes) -> Post:
        utterance = decode(line)
        thread, parent = (
            utterance.conversation_id or utterance.root,
            utterance.reply_to_hyphenated or utterance.reply_to,
        )
        if thread is None:
            raise ValueError("the record has no conversation_id")
        metadata, text = utterance.meta or ConvoKitMetadata(), utterance.text or ""
        if parent is None and (conversation := threads.get(thread)):
            text = _join_submission_text((conversation.meta or conversation).title, text)
        parent = parent and f"{'t3' if parent == thread else 't1'}_{parent}"
        return Post(
            utterance.id,
            text,
            f"t3_{thread}",
            parent,
            None,
            None,
            metadata.subreddit,
            utterance.timestamp,
            metadata.score,
        )

    return input_reader.iterate_records(job.file, job.span, parse_post)


def _select_posts(
    posts: list[Post], subreddits: pa.StringArray, created: IntArray, selection: RedditConfig
) -> BoolArray:
    def match_subreddits(names: tuple[str, ...]) -> BoolArray:
        normalized_names = [name.lower().lstrip("/").removeprefix("r/") for name in names]
        return to_numpy(pc.is_in(pc.ascii_lower(subreddits), pa.array(normalized_names)))

    def get_start_timestamp(day: date) -> float:
        return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()

    is_selected = np.ones(len(posts), bool)
    if selection.subreddits:
        is_selected &= match_subreddits(selection.subreddits)
    if selection.exclude_subreddits:
        is_selected &= ~match_subreddits(selection.exclude_subreddits)
    if selection.since:
        is_selected &= created >= get_start_timestamp(selection.since)
    if selection.until:
        is_selected &= created < get_start_timestamp(selection.until) + _SECONDS_PER_DAY
    if selection.min_score is not None:
        is_selected &= np.array([post.score is not None and post.score >= selection.min_score for post in posts])
    return is_selected


def _get_fullnames(posts: pa.RecordBatch) -> pa.StringArray:
    """Prefix each id with its type, `t1_` or `t3_`, since comments and submissions have separate id spaces."""
    is_submission = pc.and_(pc.equal(posts["parent"], ""), pc.equal(posts["id"], posts["group"]))
    return concat_strings(pc.if_else(is_submission, "t3_", "t1_"), posts["id"])


def _extract_link_keys(posts: pa.RecordBatch) -> dict[str, Any]:
    thread = to_numpy(posts["key"])
    return {
        "id": combine_hashes(thread, hash_strings(_get_fullnames(posts))),
        "parent": combine_hashes(thread, hash_strings(posts["parent"])),
        "created": to_numpy(posts["created"]),
        "deleted": is_deleted(posts["text"]),
    }


def _assemble_dialogs(posts: pa.RecordBatch, offsets: IntArray) -> pa.RecordBatch:
    first_posts = posts.select(["group", "subreddit", "created"]).take(offsets[:-1])
    subreddit, thread = (_sanitize_names(first_posts[name]) for name in ("subreddit", "group"))
    day = (
        pa.array((to_numpy(first_posts["created"]) // _SECONDS_PER_DAY).astype(np.int32))
        .cast(pa.date32())
        .cast(pa.string())
    )
    reason = pc.if_else(posts["is_duplicate"], "duplicate", pa.scalar(None, pa.string()))
    return make_record_batch(
        RAW_DIALOG_SCHEMA,
        # No two chains have the same first reply.
        id=posts["id"].take(np.minimum(offsets[:-1] + 1, offsets[1:] - 1)),
        turns=make_list_array(
            make_struct_array(RAW_TURN_TYPE, text=posts["text"], source_turn=posts["id"], reason=reason), offsets
        ),
        domains=(),
        meta=concat_strings('{"subreddit":"', subreddit, '","thread":"', thread, '","date":"', day, '"}'),
        group=first_posts["group"],
    )


def _sanitize_names(names: pa.StringArray) -> pa.StringArray:
    encoded_names = pc.dictionary_encode(names)
    # The subreddit u_<name> is a person's own page.
    anonymized = pc.replace_substring_regex(encoded_names.dictionary, "^u_.*", "u_")
    return pc.replace_substring_regex(anonymized, r'["\\\x00-\x1f]', "").take(encoded_names.indices)


READER = Reader(
    files=r"[^/]+",
    expected_files="Pushshift dumps such as RC_2006-01.zst, ConvoKit's utterances.jsonl, or DialoGPT's TSV",
    read=read_dialogs,
    plan=plan_jobs,
    is_line_delimited=lambda _: True,
    assembler=DialogAssembler(_extract_link_keys, reply_trees.link_reply_chains, _assemble_dialogs),
)
