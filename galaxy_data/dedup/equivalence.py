"""The strict near-duplicate test: two dialogs are equivalent if they differ in nothing that carries meaning."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby, pairwise

import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, Indel

from galaxy_data.cleaning.code_spans import CODE_SPAN
from galaxy_data.common.arrays import extract_digits, flatten_list_array, make_list_array

FILLER_WORDS = tuple(
    """a actually ah alright also an anyway basically cheers dear er erm hello hey hi hiya hmm honestly indeed just
    kindly oh ok okay please pls plz quite really regards simply so thank thanks the then thx uh um umm very
    well""".split()
)
_FILLER = frozenset(FILLER_WORDS)
_FILLER_PHRASE = re.compile(
    r"(?i)\b(?:if you please|thank(?:s| you)(?: (?:so|very) much| a lot)?(?: in advance)?|(?:kind|best) regards"
    r"|by the way|you know(?=,)|(?:hi|hello|hey) there)\b"
)
# Numbers, dates and negations: a dialog with another sequence of these is distinct.
_FACT_WORDS = frozenset(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
    billion dozen half twice first second third fourth fifth sixth seventh eighth ninth tenth
    monday tuesday wednesday thursday friday saturday sunday january february march april may june july august
    september october november december today tonight tomorrow yesterday next last pm
    no not never none nothing nobody nowhere neither nor without unable unless except non nope hardly""".split()
)
_NEGATIVE_CONTRACTION = re.compile(
    r"(?i)\b(?:(do|does|did|is|are|was|were|has|have|had|could|should|would|must|need|ca|wo)"
    r" ?n ?['’]? ?t|can ?not)\b"
)
_AUXILIARY_BY_STEM = {"ca": "can", "wo": "will"}
# A number with its sign and separators, a word, an operator or currency sign, or an emoji.
_TOKEN = re.compile(
    r"(?P<fact>(?<![\w-])-?\d+(?:[.,:/]\d+)*|\d+|[$€£¥₹%+=^×÷]"
    r"|(?<=[\w)] )[*/<>](?= \w)|(?<=\d)[*<>](?=\d)|(?<= )-(?= \d)|!(?==))"
    r"|[^\W\d_]+|[\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001f3fa\U0001f400-\U0001faff]"
)
_MAX_INSERTED_SHARE = 0.3
"""Of a turn's words. This bound on each turn keeps a long shared prompt from making two answers alike."""
_MIN_MISSPELLED_LENGTH = 5


class _Turn:
    def __init__(self, text: str) -> None:
        self.code = ["".join(code.lower().split()) for code in CODE_SPAN.findall(text)]
        text = _NEGATIVE_CONTRACTION.sub(_expand_contraction, text)
        self._tokens = list(_TOKEN.finditer(text))
        self.words = [token[0].lower() for token in self._tokens]
        self.facts = [
            token[0].lower() for token in self._tokens if token["fact"] or token[0].lower() in _FACT_WORDS
        ]
        # A turn such as ":)" has no token, and is compared by its characters.
        self.letters = "".join(self.words or text.split())
        self._text = text

    @cached_property
    def content_indices(self) -> set[int]:
        """The indices of the words that are not filler."""
        content = _FILLER_PHRASE.sub(lambda phrase: " " * len(phrase[0]), self._text)
        return {
            index
            for index, token in enumerate(self._tokens)
            if content[token.start()] != " " and self.words[index] not in _FILLER
        }

    @property
    def is_filler(self) -> bool:
        return not self.content_indices

    def join_words(self, indices: Iterable[int]) -> str:
        return "".join(self.words[index] for index in indices)

    def is_name(self, index: int) -> bool:
        """Whether the word at `index` is capitalized within a sentence, or is the letter of an option."""
        token = self._tokens[index]
        prefix = token.string[max(0, token.start() - 4) : token.start()].rstrip(" ")
        if len(token[0]) == 1:
            return token[0].isalpha() and token[0].lower() != "i" and not prefix.endswith(("'", "’"))
        return token[0].istitle() and bool(prefix) and not prefix.endswith(tuple(".!?\n"))


def _expand_contraction(match: re.Match[str]) -> str:
    stem = (match[1] or "can").lower()
    return f"{_AUXILIARY_BY_STEM.get(stem, stem)} not"


class ComparableDialog:
    """A dialog that is tokenized at its first comparison with a dialog that has the same `digits`."""

    def __init__(self, texts: list[str], is_system: list[bool], digits: str) -> None:
        self.digits = digits
        self._texts, self._is_system = texts, is_system

    @cached_property
    def turns(self) -> list[_Turn]:
        runs = groupby(zip(self._texts, self._is_system, strict=True), key=lambda utterance: utterance[1])
        return [_Turn("\n".join(text for text, _ in run)) for _, run in runs]


def make_comparable_dialogs(utterances: pa.ListArray) -> list[ComparableDialog]:
    flat, offsets = flatten_list_array(utterances)
    texts, is_system = flat.field("text").to_pylist(), flat.field("is_system").to_pylist()
    digit_strings = pc.binary_join(make_list_array(extract_digits(flat.field("text")), offsets), "").to_pylist()
    return [
        ComparableDialog(texts[start:end], is_system[start:end], digits)
        for (start, end), digits in zip(pairwise(offsets.tolist()), digit_strings, strict=True)
    ]


def are_equivalent(first: ComparableDialog, second: ComparableDialog, similarity: float) -> bool:
    """Whether the dialogs differ only in case, spacing, punctuation, filler, spelling and a few inserted words.

    At most `1 - similarity` of the words may be inserted or misspelled, and none of them may be a number, a date,
    a name or a negation. A replaced word always makes the dialogs distinct.
    """
    if first.digits != second.digits:
        return False
    turn_pairs = _align_turns(first.turns, second.turns)
    if not turn_pairs or any(left.facts != right.facts or left.code != right.code for left, right in turn_pairs):
        return False
    edit_count = word_count = 0
    for left, right in turn_pairs:
        if (turn_edits := _count_edits(left, right)) is None:
            return False
        edit_count += turn_edits
        word_count += max(len(left.words), len(right.words))
    return word_count - edit_count >= similarity * word_count


def _align_turns(first: list[_Turn], second: list[_Turn]) -> list[tuple[_Turn, _Turn]]:
    """Pair the turns, or return no pairs. Either dialog may have an extra greeting or closing thanks."""
    shorter, longer = sorted((first, second), key=len)
    if len(longer) > len(shorter) and longer[0].is_filler and not shorter[0].is_filler:
        longer = longer[1:]
    if len(longer) < len(shorter) or not all(turn.is_filler for turn in longer[len(shorter) :]):
        return []
    return list(zip(shorter, longer, strict=False))


def _count_edits(left: _Turn, right: _Turn) -> int | None:
    """Return the number of inserted and misspelled words, or None if a difference carries meaning."""
    if left.letters == right.letters:
        return 0
    if not set(left.words) & set(right.words):
        return None
    edit_count = 0
    for is_equal, group in groupby(Indel.opcodes(left.words, right.words), key=lambda edit: edit.tag == "equal"):
        edits = list(group)
        left_range = range(edits[0].src_start, edits[-1].src_end)
        right_range = range(edits[0].dest_start, edits[-1].dest_end)
        if is_equal or left.join_words(left_range) == right.join_words(right_range):
            continue
        left_content = [index for index in left_range if index in left.content_indices]
        right_content = [index for index in right_range if index in right.content_indices]
        left_text, right_text = left.join_words(left_content), right.join_words(right_content)
        if left_text == right_text:
            continue
        if any(map(left.is_name, left_content)) or any(map(right.is_name, right_content)):
            return None
        if left_range and right_range and not _is_misspelling(left_text, right_text):
            return None
        edit_count += max(len(left_content), len(right_content))
    return edit_count if edit_count <= _MAX_INSERTED_SHARE * max(len(left.words), len(right.words)) else None


def _is_misspelling(first: str, second: str) -> bool:
    """One letter is missing or two are transposed. A replaced letter often makes another word ("horse")."""
    is_replacement = len(first) == len(second) and sorted(first) != sorted(second)
    is_long = max(len(first), len(second)) >= _MIN_MISSPELLED_LENGTH
    return is_long and first[:1] == second[:1] and not is_replacement and OSA.distance(first, second) == 1
