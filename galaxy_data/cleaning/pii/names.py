"""Mentions of a dialog's participants, whose names the input file gives."""

import re
from collections.abc import Iterator
from functools import lru_cache

from galaxy_data.cleaning.pii.context import Span, TextContext

# Parts of a display name that describe a role or a title.
_ROLE_WORDS = frozenset(
    """admin administrator agent ai analyst and anonymous assistant billing bot care caller chat chatbot client
    customer deleted department desk dr end for from function gpt guest help helpdesk human inc llc ltd manager me
    member miss model moderator mr mrs ms my of office operator prof rep representative sales seller buyer service
    services shop speaker staff store success support system team tech technical the tool unknown user visitor
    you""".split()
)
# Names that are also common words count only when capitalized.
_COMMON_WORDS = frozenset(
    """an april art august baker bank banks bell best bill black bob book brown buck can case chance chase chip
    cook dawn day de del der di do don drew early faith field fox frank free gene good grace grant gray green guy
    hall happy he hill hope house hunter in jack jean joy june king la lane le little long love ma major man
    mark max may miles min new no page park pat penny price ray read rich rob rose sandy short small so son
    stone sue summer sun to van von ward west white will wood young""".split()
)
_WORD = re.compile(r"[^\W_]+(?:_[^\W_]+)*")
_NAME_PART = re.compile(r"[^\W\d_]{2,}")
_SENTENCE_OPENING = re.compile(
    r"(?:Will|May|Can|Do|So|No|He|In|To|An|Hope|Mark|Bill|Read|Book) "
    r"(?:I|you|we|it|they|he|she|the|this|that|my|your|there|do|be|as|a|\d+)\b"
)
_DATE_OR_GREETING = re.compile(
    r"Don['’]t|Best (?:regards|wishes)|Good (?:morning|afternoon|evening)|(?:April|June|August) \d"
)
_PLACEHOLDER = re.compile(r"<[a-z]+>")


@lru_cache(maxsize=4096)
def _parse_name(name: str) -> dict[str, bool]:
    """Map each lowercase word that identifies `name` to whether a mention must be capitalized."""
    name = name.partition("@")[0] or name.lstrip("@")
    parts = [part.lower() for part in _NAME_PART.findall(name)]
    personal_parts = [part for part in parts if part not in _ROLE_WORDS]
    is_plain_name = personal_parts == parts and not re.search(r"[\d_]", name)
    words = {part: not is_plain_name or part in _COMMON_WORDS or len(part) < 3 for part in personal_parts}
    if personal_parts and _WORD.fullmatch(name) and not name.isalpha():
        words[name.lower()] = False
    return words


def mask_speaker(speaker: str) -> str:
    """Return `speaker` if it only names a role, such as "Support Agent", and otherwise the placeholder."""
    return speaker if _ROLE_WORDS.issuperset(_WORD.findall(speaker.lower().replace("_", " "))) else "<name>"


def find_names(context: TextContext, names: list[str]) -> Iterator[Span]:
    """Yield one span for each run of adjacent name parts."""
    needs_capital = {word: flag for name in names for word, flag in _parse_name(name).items()}
    text = _PLACEHOLDER.sub(lambda match: "<" * len(match[0]), context.text)
    runs: list[list[re.Match[str]]] = []
    for word in _WORD.finditer(text):
        if word[0].lower() in needs_capital:
            if runs and re.fullmatch(r"[ .-]|['’]| [A-Z]\.? | [OD]['’]", text[runs[-1][-1].end() : word.start()]):
                runs[-1].append(word)
            else:
                runs.append([word])
    for run in runs:
        first, start = run[0], run[0].start()
        starts_sentence = re.search(r"(?:^|[.!?\n])\W*$", context.get_prefix(start))
        is_phrase = _DATE_OR_GREETING.match(text, start) or (
            starts_sentence and _SENTENCE_OPENING.match(text, start)
        )
        is_word = needs_capital[first[0].lower()] and (first[0].islower() or is_phrase)
        if len(run) > 1 or not is_word:
            has_prefix = re.search(r"\b[OD]['’]$", context.get_prefix(start))
            yield Span(start - 2 * bool(has_prefix), run[-1].end(), "name")
