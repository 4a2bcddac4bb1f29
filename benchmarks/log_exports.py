"""Writes a sample of a corpus as a user's export, in one layout of each family."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from galaxy_data.corpus_format.corpus import Corpus

Dialogs = list[list[str]]
_START_TIME = datetime(2026, 1, 13)


def sample_dialogs(corpus_directory: Path, dialog_count: int) -> Dialogs:
    """Return the texts of a seeded sample of the train split. Each dialog has whole exchanges."""
    corpus = Corpus.open(corpus_directory)
    rows = corpus.sample_rows(corpus.manifest.select_shards("data", "train"), dialog_count)
    return [[turn["text"] for turn in turns[: len(turns) // 2 * 2]] for turns in rows["turns"].to_pylist()]


def _format_time(dialog_index: int, turn: int) -> str:
    return (_START_TIME + timedelta(minutes=dialog_index + turn)).isoformat()


def _create_message_table(dialogs: Dialogs) -> pd.DataFrame:
    rows = [
        (f"t{index}", _format_time(index, turn), ("customer", "agent")[turn % 2], text)
        for index, texts in enumerate(dialogs)
        for turn, text in enumerate(texts)
    ]
    return pd.DataFrame(rows, columns=["Ticket ID", "Created At", "Role", "Body"]).sort_values("Created At")


def _write_json_lines(path: Path, records: list[dict[str, Any]]) -> None:
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def _write_message_lists(path: Path, dialogs: Dialogs) -> None:
    messages = (
        [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]
        for texts in dialogs
    )
    _write_json_lines(path, [{"messages": items} for items in messages])


def _write_alpaca(path: Path, dialogs: Dialogs) -> None:
    rows = [
        (list(map(list, zip(history[::2], history[1::2], strict=True))), instruction, output)
        for *history, instruction, output in dialogs
    ]
    pd.DataFrame(rows, columns=["history", "instruction", "output"]).to_parquet(path)


def _write_reply_trees(path: Path, dialogs: Dialogs) -> None:
    records = [
        {
            "message_tree_id": f"{index}-0",
            "message_id": f"{index}-{turn}",
            "parent_id": f"{index}-{turn - 1}" if turn else None,
            "role": ("prompter", "assistant")[turn % 2],
            "text": text,
        }
        for index, texts in enumerate(dialogs)
        for turn, text in enumerate(texts)
    ]
    _write_json_lines(path, records)


def _write_zendesk(path: Path, dialogs: Dialogs) -> None:
    tickets = [
        {
            "id": index,
            "requester_id": 1,
            "comments": [
                {"author_id": 1 + turn % 2, "body": text, "public": True, "created_at": _format_time(index, turn)}
                for turn, text in enumerate(texts)
            ],
        }
        for index, texts in enumerate(dialogs)
    ]
    path.write_text(json.dumps({"tickets": tickets}, indent=1))


def _write_transcripts(path: Path, dialogs: Dialogs) -> None:
    transcripts = (
        "\n".join(f"{('Customer', 'Agent')[turn % 2]}: {text}" for turn, text in enumerate(texts))
        for texts in dialogs
    )
    _write_json_lines(path, [{"dialogue": transcript} for transcript in transcripts])


WRITERS: dict[str, Callable[[Path, Dialogs], object]] = {
    "messages.jsonl": _write_message_lists,
    "alpaca.parquet": _write_alpaca,
    "message-rows.csv": lambda path, dialogs: _create_message_table(dialogs).to_csv(path, index=False),
    "message-rows.xlsx": lambda path, dialogs: _create_message_table(dialogs).to_excel(path, index=False),
    "oasst.jsonl": _write_reply_trees,
    "zendesk.json": _write_zendesk,
    "transcript.jsonl": _write_transcripts,
}
"""By file name, which is the layout and the container."""


def write_exports(directory: Path, dialogs: Dialogs) -> None:
    """Write each file of `WRITERS` that `directory` lacks."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, write in WRITERS.items():
        if not (directory / name).exists():
            write(directory / name, dialogs)
