"""A message's content to its spoken text: typed parts, and inline tool and reasoning tags."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.cleaning.html_text import ATTACHMENT
from galaxy_data.common.arrays import IntArray, contains_byte
from galaxy_data.readers.logs.message_table import MessageKind
from galaxy_data.readers.logs.records import Column, format_scalar

_REASONING_TAGS = "think|thinking|reasoning|thought"
_TOOL_TAGS = (
    "tool_call|tool_calls|tool_response|tool_result|tool_use|function_call|function_calls|function_results"
)
# A tag counts only at the start of a line or right after another, so prose and code that mention one are kept.
_TAGGED_BLOCK = re.compile(
    rf"(?:^|(?<=>))[ \t]*<({_REASONING_TAGS}|{_TOOL_TAGS})>.*?(?:</\1>|\Z)|\A\s*<(functioncall)>.*"
    r"|[ \t]*<(tool_call)>\s*\{.*?(?:</tool_call>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_OPENING_TAG = rf"<({_REASONING_TAGS}|{_TOOL_TAGS}|functioncall)>"
_ATTACHMENT_TYPE = re.compile(r"image|audio|video|file|document|inline_?data")


def extract_texts(contents: Column) -> tuple[pa.StringArray, IntArray]:
    """Return each content's text, and its `MessageKind`: not `SPEECH` if it has only tool or reasoning parts."""
    kinds = np.zeros(len(contents), np.int8)
    try:
        texts = pa.array(contents, pa.string())
    except pa.ArrowException:
        values = list(contents)
        for index, content in enumerate(contents):
            if type(content) is not str:
                values[index], kinds[index] = _join_parts(content)
        texts = pa.array(values, pa.string())
    texts = texts.fill_null("")
    candidates = np.flatnonzero(contains_byte(texts, b"<"))
    if len(candidates):
        is_tagged = pc.match_substring_regex(texts.take(candidates), _OPENING_TAG)
        if len(tagged := candidates[is_tagged.to_numpy(zero_copy_only=False)]):
            replacements, kinds[tagged] = zip(*map(_remove_tags, texts.take(tagged).to_pylist()), strict=True)
            mask = np.zeros(len(texts), bool)
            mask[tagged] = True
            texts = pc.replace_with_mask(texts, pa.array(mask), pa.array(replacements, pa.string()))
    return texts, kinds


def _join_parts(content: Any) -> tuple[str | None, MessageKind]:
    if not isinstance(content, list | dict):
        return format_scalar(content), MessageKind.SPEECH
    parts = content if isinstance(content, list) else [content]
    # Telegram cuts a sentence into strings and formatted spans, which carry their own spacing.
    is_inline = any(isinstance(part, dict) and part.get("type") in _INLINE_TYPES for part in parts)
    converted = [_convert_part(part) for part in parts]
    text = ("" if is_inline else "\n").join(text for text, _ in converted if text)
    return text, MessageKind.SPEECH if text else min(
        (kind for _, kind in converted if kind), default=MessageKind.SPEECH
    )


_INLINE_TYPES = tuple(
    "plain bold italic underline strikethrough spoiler code pre blockquote link text_link mention mention_name "
    "hashtag cashtag bot_command email phone bank_card custom_emoji unknown".split()
)


def _convert_part(part: Any) -> tuple[str | None, MessageKind]:
    if not isinstance(part, dict):
        return format_scalar(part), MessageKind.SPEECH
    # Gemini's and Bedrock's parts have no type: their key says what they are.
    keys = " ".join(str(key) for key, value in part.items() if value)
    declared_type = part.get("type") or part.get("content_type")
    part_type = str(declared_type or keys).lower()
    if not declared_type and not part.get("thought") and (text := part.get("text") or part.get("content")):
        speech, kind = _join_parts(text)
        return f"{speech}\n{ATTACHMENT}" if speech and _ATTACHMENT_TYPE.search(keys) else speech, kind
    if "tool" in part_type or "function" in part_type:
        return None, MessageKind.TOOL
    if re.search(r"think|reasoning|thought\b", part_type):
        return None, MessageKind.REASONING
    if _ATTACHMENT_TYPE.search(part_type) and "transcription" not in part_type:
        return ATTACHMENT, MessageKind.SPEECH
    for key in ("text", "value", "content", "parts", "body", "refusal"):
        if part.get(key) is not None:
            return _join_parts(part[key])
    return None, MessageKind.SPEECH


def _remove_tags(text: str) -> tuple[str, MessageKind]:
    tags = set()

    def remove_block(block: re.Match[str]) -> str:
        if text.count("```", 0, block.start()) % 2:
            return block[0]
        tags.add(block[1] or block[2] or block[3])
        return ""

    speech = _TAGGED_BLOCK.sub(remove_block, text)
    if not tags:
        return text, MessageKind.SPEECH
    if speech := speech.strip():
        return speech, MessageKind.SPEECH
    return "", MessageKind.REASONING if tags <= set(_REASONING_TAGS.split("|")) else MessageKind.TOOL
