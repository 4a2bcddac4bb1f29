"""English patterns for what an agent's reply claims. Deriving labels and checking a model's reply share them."""

import re
from collections.abc import Iterable, Iterator

from galaxy_data.corpus_format.lexicon import Span
from galaxy_data.corpus_format.task_tables import NUMBER_WORDS

PLACEHOLDER_PATTERN = re.compile(r"\[value_(\w+)\]")
NEGATION_PATTERN = re.compile(r"(?i)\b(?:no|not|never|without|cannot|dont|doesnt|unable)\b|n['’]t\b")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b[A-Za-z]\.[A-Za-z]\.)\s+")
_ROW_NOUNS = "match|matche|result|option|choice|place|venue|item|product|model|listing|entrie|location"
_NUMBER = rf"(?<![\w$€£:.-])(?:\d+(?:,\d{{3}})*|{'|'.join(NUMBER_WORDS[2:])})(?![\w%-]|[:.]\d)"
_MODIFIERS = r"(?:,? (?:\[value_\w+\]|[a-z-]+))"
_UNITS = (
    r"(?! ?-? ?(?:star|night|day|week|month|year|hour|minute|people|person|ticket|seat|guest|of\b|in stock|left))"
)
_NOT_ROWS = (
    r"(?! (?:problem|worr|need|more help|thank|charge|fee|entrance|entry|"
    r"admission|cost|table|room|seat|availab|informat|idea|access))"
)


def split_sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text.strip()) if sentence]


def is_question(sentence: str) -> bool:
    return sentence.endswith("?") or bool(
        re.match(r"(?i)(what|which|where|would|do|does|did|is|are|can|could|may|shall|how)\b(?!.*[.!]$)", sentence)
    )


def _join_row_nouns(nouns: Iterable[str]) -> str:
    return "|".join([_ROW_NOUNS, *(re.escape(noun.removesuffix("y")) + "(?:y|ie|e)?" for noun in nouns)])


def find_count_spans(text: str, nouns: Iterable[str]) -> Iterator[Span]:
    """Yield the numbers that count rows, as in "there are five" and "3 cheap restaurants". `nouns` name rows."""
    pattern = (
        rf"(?i){_NUMBER}{_UNITS}(?={_MODIFIERS}{{0,3}}? (?:(?:{_join_row_nouns(nouns)})s\b|\[value_type\]))"
        rf"|(?:(?<=there are )|(?<=found )|(?<=we have )|(?<=i have )){_NUMBER}{_UNITS}"
    )
    return ((*match.span(), "choice") for match in re.finditer(pattern, text))


def claims_no_match(sentence: str, nouns: Iterable[str]) -> bool:
    """Return whether `sentence` says that no row was found. `nouns` name rows."""
    rows = rf"(?:{_join_row_nouns(nouns)})s?\b"
    pattern = (
        rf"\b(?:there (?:are|is|were)|there's|(?:i|we) (?:have|see|found|find|show|stock)) (?:\w+ )?"
        rf"(?:no|none|zero)\b{_NOT_ROWS}"
        rf"|\bno(?!,){_NOT_ROWS}{_MODIFIERS}{{0,3}}? {rows}"
        r"|\bnothing (?:is|match|meet|fit|in|like|that|avail|came|was)"
        r"|\bno \w+ found\b|\b(?:have|found|is|see) nothing\b"
        r"|\bnone (?:of|match|meet|are|in|that)\b|\bout of stock\b"
        r"|(?:\bnot|n['’]t|\bcannot|\bunable|\bdont)(?: \w+){0,3} (?:find|finding|locate)\b"
        rf"|\bthere (?:\w+ not|\w+n['’]t)(?: \S+){{0,3}} (?:(?:any|an?|anything|one)\b{_NOT_ROWS}|{rows})"
        rf"|\b(?:i|we)(?: \w+|'m)?(?: not|n['’]t)(?: \w+){{0,2}} "
        r"(?:have|see|seeing|show|showing|carry|sell|stock) "
        rf"(?:any(?:thing)?\b{_NOT_ROWS}|one\b|(?:\S+ ){{0,4}}{rows})"
    )
    return bool(re.search(pattern, sentence.lower()))
