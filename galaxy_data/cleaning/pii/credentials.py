"""API keys, passwords, PINs and one-time codes."""

import re
from collections.abc import Iterator

from galaxy_data.cleaning.pii.context import Span, TextContext

TOKEN_PATTERN = (
    r"\b(?:[srp]k_(?:live|test)_\w{10,}|sk-[\w-]{20,}|whsec_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|(?:hf|npm|shpat)_[A-Za-z0-9]{30,}"
    r"|SG\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
"""Credentials whose issuer gives them a prefix. Valid in both RE2 and `re`."""
PASSWORD_WORDS = ("password", "passphrase", "passwd", "passcode", "pwd", "pw")
"""Labels whose value can consist of letters alone."""
CODE_LABEL_PATTERN = (
    r"cv[vc]2?|csc|pin|otp|passcode|[2m]fa|"
    r"(?:security|verification|one[ -]time|login|sign[ -]in|access|auth\w*|sms|recovery|backup"
    r"|reset|door|gate) code"
    r"|code (?:you|I|they) (?:just )?(?:sent|texted|e-?mailed|got|received)(?: me| you)?"
)
LOGIN_PATTERN = r"(?i:\b(?:sign|log)(?:ged|ed|ging|ing)?[ -]?in\b)"
KEY_LABEL_PATTERN = r"key|token|secret|bearer|authorization"

_TOKEN = re.compile(
    rf"{TOKEN_PATTERN}|-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----"
    r"(?:[A-Za-z0-9+/=\s]|\\n)*(?:-----END [A-Z ]+-----)?"
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,64}:(?P<value>[^\s/@]{1,128})@")
_QUALIFIER = r"(?: (?:for|on|to|of|from|I|you|we|that|they)(?: [\w'@.-]{1,40}){1,5}?)?"
_CONNECTOR = r"(?:[\"']?[ \t]{0,8}(?:=>|[:=])|'s| (?:is|was|to|as|be|reads)(?: now| still| just)?:?| -)\s{0,8}"
_VALUE = r"(?:[\"'“‘`](?P<quoted>[^\"'”’`\n]{3,128})[\"'”’`]|(?P<value>[^\s\"'`<]\S{2,255}))"
_PASSWORD = re.compile(
    rf"(?:(?<![a-z])|(?-i:(?=P)))(?:{'|'.join(PASSWORD_WORDS)}|pass(?= ?[:=]))"
    rf"(?=(?:{_QUALIFIER}(?: will| should| has been \w{{3,7}})?(?P<connector>{_CONNECTOR})"
    rf"|{_QUALIFIER}, | ){_VALUE})",
    re.IGNORECASE,
)
_KEY = re.compile(
    rf"(?:{KEY_LABEL_PATTERN})(?:{_QUALIFIER}{_CONNECTOR}| )(?:Basic |Bearer )?[\"'`]?"
    r"(?P<value>(?=[\w+/.-]{0,64}\d)(?=[\w+/.-]{0,64}[a-z])[\w+/][\w+/.-]{14,}\w={0,2})(?![\w(])",
    re.IGNORECASE,
)
_CODE = re.compile(
    rf"(?<![a-z])(?:{CODE_LABEL_PATTERN})(?: code| number)?"
    rf"(?:{_QUALIFIER}{_CONNECTOR}|(?: that)?(?: is)?[ #(,.]{{1,6}})[\"']?"
    r"(?P<value>\d{3}[ -]\d{3}|\d{4}[ -]\d{4}|\d{3,8})(?!\w|[.,-]\d| (?:digits|times|characters))",
    re.IGNORECASE,
)
_TRAILING_CODE = re.compile(
    rf"\b(?P<value>\d{{3,8}}) is (?:your|my|the) (?:\w{{1,20}} )?(?:{CODE_LABEL_PATTERN})\b", re.IGNORECASE
)
_TRAILING_PASSWORD = re.compile(
    r"(?<!\S)[\"']?(?P<value>(?=\S{0,64}\d)[^\s\"']{4,64})[\"']?"
    r" (?:as|is|was|for) (?:the|my|your|a) (?:\w{1,12} )?password",
    re.IGNORECASE,
)
_LOGIN_PASSWORD = re.compile(
    rf"{LOGIN_PATTERN}.{{0,60}}? (?:with|using|and|/) "
    r"(?P<value>(?=\S{0,30}\d)(?=\S{0,30}[A-Za-z])(?=\S{0,30}[!#$%&*]\S)[^\s@]{5,63}[^\s@.,])(?![^\s.,])"
)
_BACK_OF_CARD_CODE = re.compile(r"(?:digits|code|numbers?) on the back\D{1,25}(?P<value>\d{3,4})\b", re.IGNORECASE)
_QUESTION = re.compile(rf"\b(?:{'|'.join(PASSWORD_WORDS)}|{CODE_LABEL_PATTERN})\b[^.!?]{{0,60}}[?.:!]*\s*$", re.I)
_BARE_ANSWER = re.compile(
    r"(?:(?:sure|ok|okay|yes)[,.]? |(?:.{0,50}\W)?(?:it['’]?s|it is|is it) )?"
    r"(?P<value>(?=\S{0,64}\d)\S{3,64}?)[.?]?",
    re.IGNORECASE,
)
# Words that describe a password and are not one. Participles and adverbs are recognized by their suffix.
_PREDICATE = re.compile(
    r"""[a-z-]*(?:ed|ing|ly|[ai]ble|ive|less|ous|ent|ant|ory|ary|al|ful)|[a-z]+-[a-z]+|\d+\+?-[a-z-]+
    |not|now|the|too|very|wrong|right|(?:in)?correct|(?:in)?valid|weak|strong|(?:in)?secure|(?:un)?safe|fine|okay
    |good|bad|long|short|old|new|same|empty|blank|null|none|true|false|reset|set|sent|lost|gone|stolen|forgotten
    |hidden|shown|known|unknown|broken|easy|hard|simple|complex|unique|private|ready|there|here|that|this|what
    |mine|yours|you|him|her|them|one|below|above|again|still|also|work|login|str|string|text|please|enough|out
    |done|due|off|key|best|better|stronger|longer|shorter|random|case|and|but|for|use|change|something|password""",
    re.VERBOSE | re.IGNORECASE,
)
_CODE_EXPRESSION = re.compile(
    r"[\w.]+[(\[]|\$[{(]?[A-Za-z_]+\W*$|[{%]|[*•x]+\W*$|[A-Za-z_]+(?:[._][A-Za-z_]+)+\W*$"
)


def find_credentials(context: TextContext) -> Iterator[Span]:
    text = context.text
    for match in _TOKEN.finditer(text):
        yield Span(*match.span(), "secret")
    for pattern in (
        _URL_PASSWORD,
        _KEY,
        _CODE,
        _TRAILING_CODE,
        _TRAILING_PASSWORD,
        _LOGIN_PASSWORD,
        _BACK_OF_CARD_CODE,
    ):
        for match in pattern.finditer(text):
            yield Span(*match.span("value"), "secret")
    for match in _PASSWORD.finditer(text):
        if match["quoted"]:
            if match["connector"] or re.search(r"\d|^\S+$", match["quoted"]):
                yield Span(*match.span("quoted"), "secret")
        elif value := _extract_password(match, context):
            yield Span(match.start("value"), match.start("value") + len(value), "secret")


def find_bare_secret(context: TextContext) -> Iterator[Span]:
    """Find a value that is the whole answer to a question for a password or a code."""
    if (answer := _BARE_ANSWER.fullmatch(context.text)) and _QUESTION.search(context.question):
        yield Span(*answer.span("value"), "secret")


def _extract_password(match: re.Match[str], context: TextContext) -> str | None:
    """Return the unquoted value after a password label, or None if it is an ordinary word or an expression."""
    value = match["value"].rstrip(".,;:?)\"'`")
    word = value.rstrip("!")
    if len(word) < 4 or _CODE_EXPRESSION.match(value) or _PREDICATE.fullmatch(word):
        return None
    has_password_shape = re.search(r"\d|[a-z][A-Z]|[@#$%^&*+=!_]", word) is not None
    if not match["connector"]:
        return value if re.search(r"\d", word) and re.search(r"[A-Za-z]", word) else None
    if has_password_shape:
        return value
    following_text = context.text[match.start("value") + len(word) :][:8]
    ends_clause = re.match(r"[.,;!)]|[ \t]*(?:\n|$)| (?:and|but|if|so)\b", following_text)
    is_prose = word.isalpha() and match["connector"].strip() not in ("to", "as", "-")
    return word if is_prose and ends_clause and not context.is_code(match.start()) else None
