"""Transcripts: texts in which each message starts with its speaker's name."""

import re
from collections import Counter

from galaxy_data.readers.logs.message_table import Role
from galaxy_data.readers.logs.speakers import get_known_role

_DIALOG_SEPARATOR = r"\n[ \t]*(?:[-=*_#]{3,}[^\n:]*)\n"


def parse_transcript(text: str, pattern: str) -> list[tuple[str | None, str]]:
    """Return (speaker, text) pairs. A title before the first speaker is a message without one."""
    starts = list(re.finditer(pattern, text))
    counts = Counter(start["speaker"] for start in starts)
    roles = {speaker: get_known_role(speaker or "")[0] for speaker in counts}
    if {Role.USER, Role.SYSTEM} <= set(roles.values()):
        # Between a known user and a known system, a label that occurs once, such as `Address:`, is text.
        starts = [
            start
            for start in starts
            if (speaker := start["speaker"]) is None
            or counts[speaker] > 1
            or get_known_role(speaker) != get_known_role("")
            or not start[0].lstrip().startswith(speaker)
        ]
    ends = [start.start() for start in starts] + [len(text)]
    messages = [
        (start["speaker"], text[start.end() : end].strip()) for start, end in zip(starts, ends[1:], strict=True)
    ]
    title = text[: ends[0]].strip()
    return [(None, title), *messages] if title else messages


def is_transcript(text: str, pattern: str) -> bool:
    """Whether `text` has several messages, which start within its first lines."""
    starts = list(re.compile(pattern).finditer(text, 0, 20_000))
    return len(starts) > 1 and text.strip().count("\n", 0, starts[0].start()) < 10


def split_dialogs(text: str, pattern: str) -> list[str]:
    """Split at rules such as `---`, or else at blank lines if most paragraphs hold two speakers."""
    if len(sections := re.split(_DIALOG_SEPARATOR, f"\n{text}\n")) > 1:
        return [section for section in sections if section.strip()]
    separators = (r"\n(?:[ \t]*\n)+", r"\n(?:[ \t]*\n){2,}")
    for separator in separators:
        paragraphs = re.split(separator, text)
        counts = [len({start["speaker"] for start in re.finditer(pattern, paragraph)}) for paragraph in paragraphs]
        if 2 * sum(count > 1 for count in counts) > sum(count > 0 for count in counts):
            dialogs: list[list[str]] = []
            for paragraph, count in zip(paragraphs, counts, strict=True):
                # A paragraph that starts with no speaker continues a message, unless it is a one-line title.
                title = paragraph.strip().partition("\n")[0]
                is_title = len(title) < 40 and re.search(r"\d\W*$", title) is not None
                if not dialogs or is_title or (count and re.match(pattern, title)):
                    dialogs.append([])
                dialogs[-1].append(paragraph)
            return ["\n\n".join(dialog) for dialog in dialogs]
    return [text]
