"""The message table: what every layout produces and the assembler consumes."""

from enum import IntEnum

import pyarrow as pa

from galaxy_data.corpus_format.schemas import STRING_LIST_TYPE


class Role(IntEnum):
    USER = 0
    SYSTEM = 1
    SYSTEM_OR_PROMPT = 2
    """The speaker is named `system`; the assembler decides for each dialog."""
    UNKNOWN = 3


class MessageKind(IntEnum):
    """Except for `SPEECH`, the lower-case name is the reason under which a message is dropped."""

    SPEECH = 0
    REJECTED_REPLY = 1
    PROMPT = 2
    TOOL = 3
    REASONING = 4
    EVENT = 5
    IGNORED_SPEAKER = 6
    REPEATED_RECORD = 7
    PRIVATE = 8


FIRST_NON_TURN = MessageKind.PROMPT
"""Messages of this kind and the later ones do not cut a dialog, and their text never enters the table."""
NON_TURN_REASONS = tuple(kind.name.lower() for kind in MessageKind if kind >= FIRST_NON_TURN)

SORT_COLUMNS = ("order", "timestamp", "day_first_timestamp")
_REPEATED_STRING = pa.dictionary(pa.int32(), pa.string())
MESSAGE_SCHEMA = pa.schema(
    {
        # The partition key: messages that may belong to one dialog have the same value.
        "group": pa.string(),
        "conversation_id": pa.string(),
        "split": pa.string(),
        "domains": STRING_LIST_TYPE,
        "meta": pa.string(),
        "message_id": pa.string(),
        "parent_id": pa.string(),
        "is_leaf": pa.bool_(),
        "order": pa.float64(),
        # Seconds. The two differ where a date such as 01/02/2027 is ambiguous.
        "timestamp": pa.float64(),
        "day_first_timestamp": pa.float64(),
        "speaker": pa.string(),
        "role": pa.int8(),
        "names": STRING_LIST_TYPE,
        "kind": pa.int8(),
        "text": pa.string(),
        "is_html": pa.bool_(),
        "native_acts": STRING_LIST_TYPE,
        "file": _REPEATED_STRING,
        # `location.format(line)` is, for example, "line 7" or "record 7".
        "location": _REPEATED_STRING,
        "line": pa.int64(),
    }
)
"""A batch that is assembled without being stored omits the columns that its layout does not fill."""
