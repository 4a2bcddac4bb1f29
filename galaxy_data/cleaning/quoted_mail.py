"""Removal of the earlier messages that a mail program quotes in a reply."""

import re

from galaxy_data.cleaning.code_spans import CODE_SPAN

QUOTED_MAIL_CANDIDATE_PATTERN = (
    r"(?im)(wrote|schrieb.*|écrit|escribió) ?:\**[ \t]*$|^\**(From|Von|De) ?:"
    r"|--- ?Original Message|above this line"
)
"""An RE2 pattern that matches every text that `remove_quoted_mail` changes."""

# Mail programs wrap a long attribution over two lines.
_ATTRIBUTION = re.compile(
    r"^(?:> ?)?(?:(?P<dated>(?:On|Am|Le|El) (?=[^\n]{0,40}\d)[^\n]{5,200}?(?:\n[^\n]{0,200}?)?)|[^\n]{1,200}?)"
    r"\b(?:wrote|schrieb[^\n:]{0,200}|a écrit|escribió) ?:\**[ \t]*$",
    re.MULTILINE,
)
_QUOTED_LINES = re.compile(r"(?:\s*\n[ \t]*>[^\n]*)+")
_TIME_OR_ADDRESS = re.compile(r"\d:\d\d|\w@\w")
_HISTORY_HEADER = re.compile(
    r"^(?:[ \t>]{0,8}-{3,40} ?Original Message ?-{3,40}"
    r"|[^\w\n]{0,40}(?:please )?(?:type|write|reply)[^\n]{0,30} above this line[^\w\n]*$"
    r"|(?:[_-]{8,200}\s{1,4})?\**(?:From|Von|De) ?:"
    # "From: Oslo, To: Bergen, Date: Friday" is no mail header.
    r"(?=[^\n]*@|(?:[^\n]*\n){1,4}\**(?:Sent|Subject|Betreff|Objet|Asunto))[^\n]+\n"
    r"(?:\**(?:Sent|Date|To|Cc|Subject|Gesendet|An|Betreff|Envoyé|À|Objet|Enviado|Para|Asunto)"
    r" ?:[^\n]*(?:\n|\Z)){2})",
    re.MULTILINE | re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"(?::|forwarded message[ -]*)\Z", re.IGNORECASE)


def remove_quoted_mail(text: str) -> str:
    """Remove mail history from `text`, and keep replies that are written below or between quoted lines.

    A mail that is forwarded, introduced by a colon or inside a code block is the message's content, and stays.
    """
    searched = CODE_SPAN.sub(lambda code: "`" * len(code[0]), text)
    end = len(text)
    if (header := _HISTORY_HEADER.search(searched)) and _is_reply(text[: header.start()]):
        end = header.start()
    for attribution in _ATTRIBUTION.finditer(searched, 0, end):
        reply = text[: attribution.start()]
        is_mail = _TIME_OR_ADDRESS.search(attribution[0])
        if _QUOTED_LINES.match(searched, attribution.end(), end):
            if is_mail or attribution["dated"]:
                remainder = _QUOTED_LINES.sub("", text[attribution.end() : end]).strip("\n")
                return f"{reply.rstrip()}\n\n{remainder}".strip()
        elif attribution["dated"] and (is_mail or not text[attribution.end() : end].strip()):
            return reply.rstrip() if _is_reply(reply) else text[:end]
    return text[:end]


def _is_reply(preceding_text: str) -> bool:
    ending = preceding_text.rstrip()[-80:]
    return bool(ending) and not _INTRODUCTION.search(ending)
