"""Speakers' names to roles."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import IntArray, to_numpy
from galaxy_data.config.logs import ChatLogConfig
from galaxy_data.readers.logs.message_table import MessageKind, Role
from galaxy_data.readers.logs.records import normalize_key

_ROLE_NAMES = {
    (
        Role.USER,
        MessageKind.SPEECH,
    ): "user human customer client caller visitor usr prompter end_user requester contact "
    "lead guest patient student buyer seeker help_seeker inbound incoming",
    (
        Role.SYSTEM,
        MessageKind.SPEECH,
    ): "assistant gpt chatgpt bot chatbot agent ai model operator support wizard sys bing "
    "bard claude gemini llm admin team staff representative rep advisor support_agent customer_support "
    "customer_service virtual_agent ai_assistant doctor therapist counselor counsellor teacher tutor seller "
    "supporter recommender outbound outgoing",
    (Role.SYSTEM_OR_PROMPT, MessageKind.SPEECH): "system",
    (Role.UNKNOWN, MessageKind.PROMPT): "developer system_prompt",
    (
        Role.UNKNOWN,
        MessageKind.TOOL,
    ): "tool function function_call function_response tool_call tool_response tool_result observation ipython",
    (Role.UNKNOWN, MessageKind.PRIVATE): "note internal_note private_note",
}
_KNOWN_ROLES = {normalize_key(name): role for role, names in _ROLE_NAMES.items() for name in names.split()}
_UNKNOWN = (Role.UNKNOWN, MessageKind.SPEECH)


def get_known_role(speaker: str) -> tuple[Role, MessageKind]:
    """Look up a role name. `agent_1` and `user_2` are not role names: corpora number their peers that way."""
    return _KNOWN_ROLES.get(normalize_key(speaker), _UNKNOWN)


def is_role_name(speaker: str) -> bool:
    return get_known_role(speaker) != _UNKNOWN


def is_personal_name(speaker: str) -> bool:
    """Whether a speaker looks like a person's name, rather than a role, an id or a label such as `Speaker A`."""
    return (
        re.fullmatch(r"[^\W\d_]{2}[^\d_]*", speaker) is not None
        and speaker[0].isupper()
        and not is_role_name(speaker)
        and not re.match(r"(?i)(speaker|person|participant|listener|user)\b", speaker)
    )


def assign_roles(
    speakers: pa.StringArray, layout_roles: IntArray | None, peers: bool, config: ChatLogConfig
) -> tuple[IntArray, IntArray]:
    """Return each message's `Role` and `MessageKind`.

    A speaker that an option names comes first, then a known role name, then `layout_roles`. If the options name
    one side only, the remaining speakers take the other.
    """
    named = {
        name.strip().lower(): role
        for names, role in (
            (config.user_speakers, (Role.USER, MessageKind.SPEECH)),
            (config.system_speakers, (Role.SYSTEM, MessageKind.SPEECH)),
            (config.ignored_speakers, (Role.UNKNOWN, MessageKind.IGNORED_SPEAKER)),
        )
        for name in names
    }
    encoded = pc.dictionary_encode(speakers.fill_null(""))
    distinct = [
        named.get(speaker.lower()) or (_UNKNOWN if peers else get_known_role(speaker))
        for speaker in encoded.dictionary.to_pylist()
    ]
    roles, kinds = (column[to_numpy(encoded.indices)] for column in np.array(distinct, np.int8).reshape(-1, 2).T)
    if layout_roles is not None:
        roles = np.where(roles == Role.UNKNOWN, layout_roles, roles)
    if bool(config.user_speakers) != bool(config.system_speakers):
        roles[(roles == Role.UNKNOWN) & (kinds == MessageKind.SPEECH)] = (
            Role.SYSTEM if config.user_speakers else Role.USER
        )
    return roles, kinds
