"""Finds the values of a table in free text, in the spellings that people use."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import OSA

from galaxy_data.corpus_format.slot_names import list_slot_synonyms
from galaxy_data.corpus_format.task_tables import TOKEN_PATTERN, Table, normalize_word, split_words

FUNCTION_WORDS = frozenset(
    split_words(
        """a about again all also am an and another any anything anywhere are around as ask at available be best
        both but by can certain could d did different do does don each either else fine for from get go good great
        had has have he hello her here hi his how i if in is it its just kind kinds know like ll looking m many may
        me more most much my near need new nice no not now of off ok okay on one only or other our out particular
        place please prefer re right s same she should so some something sort sounds specific such sure t thank
        thanks that the their them then there these they this those to too try type types up us ve very want was we
        well were what when where which who will with would yes you your"""
    )
)
_SUFFIX_REPLACEMENTS = (
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("", "s"),
    ("ly", ""),
    ("ern", ""),
    ("est", ""),
    ("ral", "er"),
)
_SYNONYMS = {
    **dict.fromkeys(["inexpensive", "affordable"], "cheap"),
    **dict.fromkeys(["mid", "midrange", "medium", "reasonably"], "moderate"),
    **dict.fromkeys(["upscale", "pricey"], "expensive"),
}
_MIN_TYPO_LETTERS = 6
_MAX_VALUE_WORDS = 30
_CUE_DISTANCE = 2


class Token(NamedTuple):
    word: str
    start: int
    end: int


@dataclass(frozen=True)
class ValueMatch:
    start: int
    end: int
    values: dict[str, str]
    """The lowercase value under each slot that has it."""


def tokenize(text: str) -> list[Token]:
    return [Token(normalize_word(match[0]), *match.span()) for match in TOKEN_PATTERN.finditer(text)]


@lru_cache(2**16)
def list_word_forms(word: str) -> tuple[str, ...]:
    """Return `word` and the forms that it may derive from, as "moderate" for "moderately"."""
    forms = (
        word.removesuffix(suffix) + replacement
        for suffix, replacement in _SUFFIX_REPLACEMENTS
        if word.endswith(suffix) and len(word) - len(suffix) > 2 and word not in FUNCTION_WORDS
    )
    return (word, *forms, *([_SYNONYMS[word]] if word in _SYNONYMS else []))


class TableMatcher:
    """Matches the text cells of `table`, and the words that refer to its columns and its domain."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.domain_words = set(split_words(table.domain)[-1:])
        self.cue_words = {
            slot: {*split_words(f"{column.header} {slot} {column.cue_words}"), *list_slot_synonyms(slot)}
            - (FUNCTION_WORDS - {"type", "from", "to"})
            - self.domain_words
            for slot, column in table.columns.items()
        }
        self._values: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._key_prefixes: set[str] = set()
        self._words_by_prefix: defaultdict[str, set[str]] = defaultdict(set)
        aliases: defaultdict[tuple[str, tuple[str, ...]], set[str]] = defaultdict(set)
        for slot in table.list_slots("name", "search", "detail"):
            for cell in table.distinct_cells[slot] if table.kinds[slot] == "text" else ():
                for value in table.split_cell(slot, cell):
                    if 0 < len(words := split_words(value)) <= _MAX_VALUE_WORDS:
                        self._add_value(slot, words, value)
                        for alias in self._list_aliases(slot, words):
                            aliases[slot, tuple(alias)].add(value)
        full_keys = set(self._values)
        for (slot, alias_words), values in aliases.items():
            # An ambiguous alias does not identify a row, but any part of an address is still an address.
            is_distinctive = not all(word in FUNCTION_WORDS or word in full_keys for word in alias_words)
            # In "city centre", the start of a hotel's name, the last word is an area.
            ends_with_value = (
                slot == "name"
                and alias_words[-1:]
                and alias_words[-1] in full_keys
                and f"the {' '.join(alias_words)}" not in values
            )
            if (
                is_distinctive
                and not ends_with_value
                and (len(values) == 1 or slot == "address")
                and "".join(alias_words) not in full_keys
            ):
                self._add_value(slot, list(alias_words), min(values))

    def find_values(self, text: str) -> list[ValueMatch]:
        """Return the values in `text` from left to right, each as long as possible."""
        tokens, matches, first = tokenize(text), [], 0
        while first < len(tokens):
            end, values = self._match_longest(tokens, first)
            if values and (values := self._filter_values(text, tokens, first, end, values)):
                matches.append(ValueMatch(tokens[first].start, tokens[end - 1].end, values))
                first = end
            else:
                first += 1
        return matches

    def find_cued_slots(self, text: str) -> list[str]:
        """Return the slots that `text` refers to by a cue word."""
        words = split_words(text)
        words += map("".join, pairwise(words.copy()))  # As in "post code".
        forms = {form for word in words for form in list_word_forms(word)} - {"from", "to"}
        # "What type of food" refers to the food.
        if not re.search(r"(?i)\btypes?\b(?! of)", text):
            forms.discard("type")
        return [slot for slot, cue_words in self.cue_words.items() if not forms.isdisjoint(cue_words)]

    def mentions_domain(self, text: str) -> bool:
        return any(not self.domain_words.isdisjoint(list_word_forms(word)) for word in split_words(text))

    def has_adjacent_cue(self, slot: str, tokens: list[Token], first: int, end: int) -> bool:
        """Return whether a cue word of `slot` directly follows `tokens[first:end]`, or closely precedes them."""
        preceding = [token.word for token in tokens[max(first - _CUE_DISTANCE, 0) : first]]
        if preceding and preceding[-1] not in FUNCTION_WORDS - {"and", "or"}:
            preceding = preceding[-1:]
        following = [token.word for token in tokens[end : end + 1] if token.word not in FUNCTION_WORDS]
        return any(not self.cue_words[slot].isdisjoint(list_word_forms(word)) for word in preceding + following)

    def _add_value(self, slot: str, words: list[str], value: str) -> None:
        key = "".join(words)
        self._values[key].setdefault(slot, value)
        self._key_prefixes.update(key[:length] for length in range(1, len(key)))
        for word in words:
            if len(word) >= _MIN_TYPO_LETTERS and word.isalpha():
                self._words_by_prefix[word[:3]].add(word)

    def _list_aliases(self, slot: str, words: list[str]) -> Iterator[list[str]]:
        """Yield the shortened forms of a name or an address."""
        if slot == "name":
            words = words[words[0] == "the" :]
            if words and words[-1] in self.domain_words:
                yield words[:-1]
            yield words
        if slot in ("name", "address"):
            prefixes = (words[:length] for length in range(2, len(words)))
            yield from (
                prefix for prefix in prefixes if prefix[-1] not in FUNCTION_WORDS and not prefix[-1].isdecimal()
            )

    def _match_longest(self, tokens: list[Token], first: int) -> tuple[int, dict[str, str]]:
        key, longest = "", (first, dict[str, str]())
        for index in range(first, len(tokens)):
            word = tokens[index].word
            forms = (*list_word_forms(word), *self._correct_typo(word))
            if values := next((self._values[key + form] for form in forms if key + form in self._values), None):
                longest = (index + 1, values)
            if not (key := next((key + form for form in forms if key + form in self._key_prefixes), "")):
                break
        return longest

    def _correct_typo(self, word: str) -> list[str]:
        candidates = self._words_by_prefix.get(word[:3], ()) if len(word) >= _MIN_TYPO_LETTERS else ()
        if word in candidates:
            return []
        return sorted(other for other in candidates if OSA.distance(word, other, score_cutoff=1) == 1)

    def _filter_values(
        self, text: str, tokens: list[Token], first: int, end: int, values: dict[str, str]
    ) -> dict[str, str]:
        """Drop the values that are part of a word, or that are probably meant as ordinary words."""
        start, stop = tokens[first].start, tokens[end - 1].end
        if re.search(r"\w['’]?$", text[max(start - 2, 0) : start]) or text[stop : stop + 1].isalnum():
            return {}
        cued = {slot: value for slot, value in values.items() if self.has_adjacent_cue(slot, tokens, first, end)}
        is_ordinary = all(token.word in FUNCTION_WORDS or len(token.word) < 3 for token in tokens[first:end])
        if not is_ordinary or (end - first > 1 and any(char.isdecimal() for char in text[start:stop])):
            return cued or values
        # As in "size M", or a restaurant that is called "Ask".
        is_capitalized = text[start].isupper() and text[start:stop] != "I"
        is_sentence_start = not re.search(r"[\w,] *$", text[:start])
        is_whole_text = end - first == len(tokens) and tokens[first].word not in ("no", "yes", "ok")
        if is_whole_text or (is_capitalized and not is_sentence_start and not text.isupper()):
            return cued or values
        if "name" in values:
            is_subject = end < len(tokens) and tokens[end].word in ("is", "serves") and tokens[first].word != "it"
            return {"name": values["name"]} if is_subject else {}
        return {} if text[start:stop] in ("a", "i", "I") else cued
