"""Writes dialogs in each layout and container. A dialog is (id, texts); the user speaks first."""

import csv
import io
import json
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from helpers import lines

START_SECONDS = 1_800_000_000


def flatten_records(records):
    return [
        {key: json.dumps(value) if isinstance(value, list | dict) else value for key, value in record.items()}
        for record in records
    ]


def encode_delimited(records, separator=","):
    writer = csv.DictWriter(buffer := io.StringIO(), list(records[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(flatten_records(records))
    return buffer.getvalue()


def encode_parquet(records):
    pq.write_table(pa.Table.from_pylist(records), buffer := io.BytesIO())
    return buffer.getvalue()


def encode_arrow(records):
    table = pa.Table.from_pylist(records)
    with pa.ipc.new_stream(buffer := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return buffer.getvalue()


def encode_workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, records in sheets.items():
            pd.DataFrame(flatten_records(records), dtype=object).to_excel(writer, sheet_name=name, index=False)
    return buffer.getvalue()


CONTAINERS = {
    "a.jsonl": lines,
    "a.json": json.dumps,
    "wrapped.json": lambda records: json.dumps({"version": 1, "data": records}, indent=1),
    "a.parquet": encode_parquet,
    "a.arrow": encode_arrow,
    "a.csv": encode_delimited,
    "a.tsv": lambda records: encode_delimited(records, "\t"),
    "a.xlsx": lambda records: encode_workbook(log=records),
}


def format_time(index, pattern="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(START_SECONDS + 60 * index, UTC).strftime(pattern)


def list_messages(texts, speaker_key="role", text_key="content", speakers=("user", "assistant")):
    return [{speaker_key: speakers[index % 2], text_key: text} for index, text in enumerate(texts)]


def list_pairs(texts):
    return [[texts[index], texts[index + 1]] for index in range(0, len(texts), 2)]


def format_transcript(texts, speakers=("Customer", "Agent"), separator="\n"):
    return separator.join(f"{speakers[index % 2]}: {text}" for index, text in enumerate(texts))


def write_chatgpt(name, texts, shuffle):
    nodes = [("root", {"id": "root", "parent": None, "message": None})]
    for index, message in enumerate(list_messages(texts)):
        body = {"author": {"role": message["role"]}, "content": {"parts": [message["content"]]}}
        nodes.append((f"n{index}", {"id": f"n{index}", "parent": nodes[-1][0], "message": body}))
    return {"id": name, "current_node": nodes[-1][0], "mapping": dict(shuffle(nodes))}


def write_reply_tree(name, texts, _):
    replies = []
    for message in reversed(list_messages(texts)):
        replies = [message | {"replies": replies}]
    return {"message_tree_id": name, "prompt": replies[0]}


def write_intercom(name, texts, shuffle):
    first, *parts = [
        {"author": {"type": ("lead", "admin")[index % 2]}, "body": f"<p>{text}</p>", "created_at": index}
        for index, text in enumerate(texts)
    ]
    del first["created_at"]
    return {"id": name, "source": first, "conversation_parts": {"conversation_parts": shuffle(parts)}}


# Each takes a dialog's id, its texts and a function that shuffles a list, and returns one record.
CONVERSATION_LAYOUTS = {
    "messages": lambda name, texts, _: {"id": name, "messages": list_messages(texts)},
    "messages/sharegpt": lambda name, texts, _: {
        "id": name,
        "conversations": list_messages(texts, "from", "value", ("human", "gpt")),
    },
    "messages/parts": lambda name, texts, _: {
        "id": name,
        "messages": list_messages([[{"type": "text", "text": text}] for text in texts]),
    },
    "messages/convlab": lambda name, texts, shuffle: {
        "dialogue_id": name,
        "turns": shuffle(
            [
                message | {"utt_idx": index}
                for index, message in enumerate(list_messages(texts, "speaker", "utterance", ("user", "system")))
            ]
        ),
    },
    "prompt-completion": lambda name, texts, _: {
        "id": name,
        "prompt": list_messages(texts)[:-1],
        "completion": list_messages(texts)[-1:],
    },
    "preference": lambda name, texts, _: {
        "id": name,
        "prompt": list_messages(texts)[:-1],
        "chosen": texts[-1],
        "rejected": "No idea.",
    },
    "preference/implicit": lambda name, texts, _: {
        "id": name,
        "prompt": texts[0],
        "chosen": list_messages(texts),
        "rejected": list_messages([*texts[:-1], "No idea."]),
    },
    "preference-transcripts": lambda name, texts, _: {
        "id": name,
        "chosen": "\n\n" + format_transcript(texts, ("Human", "Assistant"), "\n\n"),
        "rejected": "\n\nHuman: Hello.\n\nAssistant: No idea.",
    },
    "alpaca": lambda name, texts, _: {
        "id": name,
        "history": list_pairs(texts[:-2]),
        "instruction": texts[-2],
        "input": "",
        "output": texts[-1],
    },
    "exchanges": lambda name, texts, _: {
        "new dialog id": name,
        "log": [{"user utterance": user, "system response": system} for user, system in list_pairs(texts)],
    },
    "transcript": lambda name, texts, _: {"id": name, "dialogue": format_transcript(texts)},
    "zendesk": lambda name, texts, shuffle: {
        "id": name,
        "requester_id": 7,
        "comments": shuffle(
            [
                message | {"public": True, "created_at": format_time(index)}
                for index, message in enumerate(list_messages(texts, "author_id", "body", (7, 8)))
            ]
        ),
    },
    "intercom": write_intercom,
    "chatgpt": write_chatgpt,
    "reply-trees": write_reply_tree,
    "discord": lambda name, texts, shuffle: {
        "guild": {"id": "1"},
        "channel": {"id": name},
        "messages": shuffle(
            [
                message | {"type": "Default", "timestamp": format_time(index)}
                for index, message in enumerate(
                    list_messages(texts, "author", speakers=({"id": "7"}, {"id": "8"}))
                )
            ]
        ),
    },
    "telegram": lambda name, texts, _: {
        "id": name,
        "type": "personal_chat",
        "messages": [
            message | {"type": "message"} for message in list_messages(texts, "from_id", "text", ("u7", "u8"))
        ],
    },
}


def get_message_id(name, index):
    return None if index < 0 else f"{name}-{index}" if index else name


# Each takes a dialog's id, a message's index and its text, and returns one record. The records may be shuffled.
MESSAGE_LAYOUTS = {
    "message-rows": lambda name, index, text: {
        "conversation_id": name,
        "turn": index,
        "speaker": ("customer", "agent")[index % 2],
        "text": text,
    },
    "message-rows/timestamps": lambda name, index, text: {
        "Ticket ID": name,
        "Created At": format_time(index, "%d.%m.%Y %H:%M"),
        "Author": ("p7", "p8")[index % 2],
        "Body": text,
    },
    "message-rows/parents": lambda name, index, text: {
        "tweet_id": get_message_id(name, index),
        "author_id": ("p7", "p8")[index % 2],
        "inbound": index % 2 == 0,
        "text": text,
        "in_response_to_tweet_id": get_message_id(name, index - 1),
    },
    "oasst": lambda name, index, text: {
        "message_tree_id": name,
        "message_id": get_message_id(name, index),
        "parent_id": get_message_id(name, index - 1),
        "role": ("prompter", "assistant")[index % 2],
        "text": text,
    },
    "convokit": lambda name, index, text: {
        "id": get_message_id(name, index),
        "conversation_id": name,
        "reply-to": get_message_id(name, index - 1),
        "speaker": ("p7", "p8")[index % 2],
        "text": text,
        "meta": {"score": 1},
        "timestamp": 0,
    },
    "slack": lambda name, index, text: {
        "type": "message",
        "thread_ts": name,
        "ts": f"{START_SECONDS + index}.000100",
        "user": ("U7", "U8")[index % 2],
        "text": text,
    },
}


def write_records(layout, dialogs, shuffle):
    if layout in CONVERSATION_LAYOUTS:
        return [CONVERSATION_LAYOUTS[layout](name, texts, shuffle) for name, texts in dialogs]
    if layout == "exchange-rows":
        return shuffle(
            [
                {"session_id": name, "turn": index, "user_message": user, "bot_response": system}
                for name, texts in dialogs
                for index, (user, system) in enumerate(list_pairs(texts))
            ]
        )
    write = MESSAGE_LAYOUTS[layout]
    return shuffle([write(name, index, text) for name, texts in dialogs for index, text in enumerate(texts)])


def write_whatsapp(texts):
    speakers = ("+1 202 555 0101", "+1 202 555 0102")
    return "".join(
        f"{format_time(index, '%d/%m/%Y, %H:%M')} - {speakers[index % 2]}: {text}\n"
        for index, text in enumerate(texts)
    )
