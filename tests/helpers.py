"""Small builds for tests. Every dialog in the tests is made up."""

import io
import json
import random
import subprocess
import sys
import tarfile
import zipfile
from functools import cached_property
from pathlib import Path

from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.corpus import Corpus

REPOSITORY = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "galaxy_data"]
_WORDS = """
garden window letter market bridge river ticket kitchen morning village doctor pencil summer winter basket
candle forest island jacket ladder mirror needle orange pocket rabbit saddle table valley wagon yellow anchor
bottle castle dinner engine farmer guitar hammer insect jungle kettle lemon
""".split()
_LINKS = ["the", "and", "with", "your", "that", "have", "this", "about", "from", "there"]


class Built:
    def __init__(self, directory):
        self.corpus = Corpus.open(directory)
        self.directory, self.manifest = self.corpus.directory, self.corpus.manifest

    def _records(self, kind):
        shards = self.manifest.select_shards(kind)
        return [{"split": s.split} | row for s in shards for row in self.corpus.read_shard(s).to_pylist()]

    @cached_property
    def rows(self):
        return self._records("data")

    @cached_property
    def rejects(self):
        return self._records("rejects")

    @property
    def by_id(self):
        return {row["id"].partition(":")[2]: row for row in self.rows}

    @property
    def dialogs(self):
        return [texts(row) for row in self.rows]

    @property
    def only(self):
        (row,) = self.rows
        return row

    @property
    def reasons(self):
        return {reject["text"]: reject["reason"] for reject in self.rejects}

    @property
    def counts(self):
        (source,) = self.manifest.sources.values()
        return source.utterances


def texts(row):
    return [turn["text"] for turn in row["turns"]]


def speakers(row):
    return "".join(turn["speaker"][0] for turn in row["turns"])


def acts(row):
    return [turn["acts"] and [ACTS[act] for act in turn["acts"]] for turn in row["turns"]]


def native_acts(row):
    return [turn["native_acts"] for turn in row["turns"]]


def describe_slots(row):
    """Return each turn's slots as (act name, domain, slot, value, text of the span)."""

    def describe_slot(text, act, domain, slot, value, start, end):
        return None if act is None else ACTS[act], domain, slot, value, None if start is None else text[start:end]

    return [
        turn["slots"] and [describe_slot(turn["text"], **slot) for slot in turn["slots"]] for turn in row["turns"]
    ]


def get_states(row):
    return [turn["state"] and [tuple(value.values()) for value in turn["state"]] for turn in row["turns"]]


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def write_files(directory, files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(as_bytes(content))
    return directory


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zip_directory(directory):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return zipped({str(path.relative_to(directory)): path.read_bytes() for path in files})


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def chat(name, turns, **fields):
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
    return {"id": name, "messages": messages, **fields}


def chats(dialogs, split="train"):
    return lines(chat(str(number), turns, split=split) for number, turns in enumerate(dialogs))


def sentence(seed, pairs=6):
    """Distinct for each seed, and English enough for the language filter."""
    draw = random.Random(seed)
    return " ".join(f"{draw.choice(_LINKS)} {draw.choice(_WORDS)}" for _ in range(pairs))


def dialog(seed, turns=4, pairs=6):
    return [sentence(f"{seed}/{turn}", pairs) for turn in range(turns)]


def comment(name, parent, body=None, thread="t", **fields):
    return {
        "id": name,
        "link_id": f"t3_{thread}",
        "parent_id": f"t1_{parent}" if parent else f"t3_{thread}",
        "body": sentence(name) if body is None else body,
        "author": "made_up_author",
        "subreddit": "gardening",
        "created_utc": 1_200_000_000,
        "score": 1,
    } | fields


def shard_bytes(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.glob("[!.]*/*.arrow")}


def run_command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
