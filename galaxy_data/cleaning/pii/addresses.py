"""E-mail addresses, user handles and IP addresses."""

import ipaddress
import re
from collections.abc import Iterator

from galaxy_data.cleaning.pii.context import Span, TextContext

EMAIL_SUFFIXES = ("com", "org", "net", "edu", "gov", "io", "uk", "de", "fr", "ca", "au")
"""The top-level domains of an address that is spelled out."""

_EMAIL = re.compile(r"\w[\w.%+'-]{0,63}(?:@|%40)(?:[\w-]{1,63}\.){1,8}(?P<suffix>[^\W\d_]{2,24})(?![^\W_])")
_BRACKETED_AT, _BRACKETED_DOT = r" ?[\[({]at[\])}] ?", r" ?[\[({]dot[\])}] ?"
_SPELLED_EMAIL = re.compile(
    rf"\b\w[\w.+-]{{0,63}}(?:(?: dot |{_BRACKETED_DOT})\w{{1,30}}){{0,3}}"
    rf"(?:(?:{_BRACKETED_AT}| @ ?|@ ?)[\w-]{{1,63}}(?:(?:\.| dot |{_BRACKETED_DOT})[\w-]{{1,63}}){{0,3}}"
    rf"(?:\.| dot |{_BRACKETED_DOT})"
    r"| at (?:(?!(?:the|a) )[\w-]{1,63} dot (?:co dot )?|(?:gmail|hotmail|yahoo|outlook|icloud)\.))"
    rf"(?:{'|'.join(EMAIL_SUFFIXES)})\b",
    re.IGNORECASE,
)
_SPELLED_EMAIL_HINT = re.compile(r"dot\b|[\[({]at|@ | @| at \w+\.com", re.IGNORECASE)
_FILE_SUFFIXES = frozenset("png jpg jpeg gif svg webp js css json service socket timer".split())
_HANDLE = re.compile(
    r"<@[!&]?\w+(?:\|[^<>\n]{1,80})?>"
    r"|(?<![\w/])(?<!\d )/?[uU]/[\w-]{3,}|(?<=/user/)[\w-]{3,}|(?<=/u/)[\w-]{3,}"
    r"|(?<![\w@])@(?!\d+(?:[ap]m|x|k|hz|fps|p)\b)(?=\d*[^\W\d]|\d{5})(?:\w{2,}+|\w(?=\.\w\w))(?:[.-]\w+)*+(?![(/])",
    re.IGNORECASE,
)
_NON_USER_HANDLES = frozenset(
    """here channel everyone all home work noon night property staticmethod classmethod dataclass override
    deprecated param return returns throws media import keyframes font-face echo test autowired component
    mention mentions username gmail.com""".split()
)
_IPV4 = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)")
_IPV6 = re.compile(r"(?<![\w.])(?<!::)[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{0,4}){2,7}(?<!\w:)(?!\w|\.\d)")


def find_emails(context: TextContext) -> Iterator[Span]:
    text = context.text
    for match in _EMAIL.finditer(text) if "@" in text or "%40" in text else ():
        if match["suffix"].lower() not in _FILE_SUFFIXES and not match[0].startswith("git@"):
            yield Span(*match.span(), "email")
    for match in _SPELLED_EMAIL.finditer(text) if _SPELLED_EMAIL_HINT.search(text) else ():
        if not _EMAIL.fullmatch(match[0]):
            yield Span(*match.span(), "email")


def find_handles(context: TextContext) -> Iterator[Span]:
    for match in _HANDLE.finditer(context.text) if "@" in context.text or "/" in context.text else ():
        if not context.is_code(match.start()) and match[0].lower().removeprefix("@") not in _NON_USER_HANDLES:
            yield Span(*match.span(), "user")


def find_ip_addresses(context: TextContext) -> Iterator[Span]:
    """Loopback and network addresses, and netmasks, identify nobody and are skipped."""
    for match in _IPV4.finditer(context.text):
        if _is_host_address(match[0]):
            cue = context.find_cue(*match.span())
            major, minor, *_ = map(int, match[0].split("."))
            has_version_shape = major < 32 and minor < 32
            is_labeled = cue.contradicts("ip") and (cue.topic == "version" or has_version_shape)
            is_version = has_version_shape and (cue.topic == "version" or (major < 10 and cue.topic != "ip"))
            if not (is_labeled or is_version):
                yield Span(*match.span(), "ip")
    for match in _IPV6.finditer(context.text) if context.text.count(":") > 1 else ():
        # The first group of a routable address has four digits, unlike the slice `items[1::2]`.
        if match[0].index(":") == 4 and re.search(r"\d", match[0]) and _is_host_address(match[0]):
            yield Span(*match.span(), "ip")


def _is_host_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or text.startswith("255.") or text.endswith(".0.0"))
