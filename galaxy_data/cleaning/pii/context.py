"""What the words around a number say about its type."""

import re
from bisect import bisect
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from galaxy_data.cleaning.code_spans import CODE_SPAN

type Topic = Literal["phone", "card", "ssn", "iban", "ip", "version", "other"]


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Cue(NamedTuple):
    topic: Topic | None = None
    is_label: bool = False
    """The cue word names the number, as in "order no. 12", and is not only near it."""

    def contradicts(self, topic: Topic) -> bool:
        return self.is_label and self.topic != topic


_CUE_WORDS: dict[Topic, str] = {
    "phone": """call calls called calling callback phone phoned phones telephone tel ph mobile mob cell cellphone
        landline ring rang dial dialed dialled text texted texting txt sms whatsapp fax reach reached reachable
        contact hotline helpline voicemail viber telegram facetime msisdn caller""",
    "card": "card cards visa mastercard amex discover debit credit cc maestro jcb unionpay diners pan",
    "ssn": "ssn ss social sin itin nino taxpayer",
    "iban": "iban",
    "ip": "ip ips ipv4 ipv6 addr address host server gateway router dns ping proxy vpn subnet whitelist allowlist",
    "version": """version versions ver v build release firmware update updated upgrade upgraded upgrading
        downgrade downgraded patch driver section clause paragraph
        chapter rule article sdk oid install installed installing""",
    "other": """order orders invoice invoices inv ticket case ref reference tracking shipment parcel package
        consignment waybill awb booking reservation confirmation transaction txn receipt serial sn imei sku isbn
        ean upc gtin barcode asin model part item product catalog catalogue batch lot id ids policy claim rma po
        quote contract membership member loyalty account acct subscription voucher coupon promo licence license
        zip postcode postal timestamp epoch unix error code pid seed hash checksum issue bug job request flight
        total balance amount price revenue population score count meter reading patent doi vat registration
        label incident limit size about regarding sum answer result equals value budget distance employee student
        patient badge permit certificate application delivery statement bill cheque routing""",
}
_TOPIC_BY_WORD = {word: topic for topic, words in _CUE_WORDS.items() for word in words.split()}
_LINKING_WORDS = frozenset(
    """number numbers no nr num is was are were s it its be should reads says shows as of the my your our new
    old correct same following under and or""".split()
)
_ANSWER_WORDS = frozenset("sure yes yeah ok okay here you go that this one i think thanks try use please".split())
_NUMBER_NOUN = re.compile(
    r"\b(?:number|no|ids?|version|code|ref|reference|sku|isbn|imei|ean|upc|serial|rma|po|part|model|tracking)\b|#",
    re.IGNORECASE,
)
_WORD = re.compile(r"ipv[46]|[^\W\d_]+|[#@]")
_SENTENCE_END = re.compile(r"(?<!\b[Nn][or])(?<!\b[Tt]el)(?<!\b[Rr]ef)(?<!\bv)[.!?](?:\s|$)|\n\n")
_OWN_NUMBER = re.compile(
    r"\b(?:my|your|his|her|our|their|new|home|work|office|direct|best|personal) (?:number|line|no\b)(?! of\b)",
    re.IGNORECASE,
)
_CUE_WORD_BY_PHRASE = {
    re.compile(r"national insurance|social security(?: card)?|\bNI\b|tax id", re.IGNORECASE): "ssn",
    re.compile(r"payment method|(?:paid|pay) with", re.IGNORECASE): "card",
    re.compile(r"customer (?:number|no\b)|\bp/n\b|\bcall(?:s|ed) (?:for|out)\b", re.IGNORECASE): "id",
    re.compile(rf"caller id|area code|{_OWN_NUMBER.pattern}", re.IGNORECASE): "phone",
}
# In "the phone number on the account is" and "the case id they gave me was", the label precedes a qualifier.
_QUALIFIER = re.compile(
    r"\b(number|id|code|reference|phone|mobile|cell|card|method|ip|ssn|iban) "
    r"(?:(?:on|for|in|\w+ (?:to|with)) (?:the|my|your|this|that) "
    r"(?:(?P<record>account|order|booking|reservation|subscription|contract|ticket)\b|\w++(?! (?:number|no|id)\b))"
    r"|(?:on|for|in|from|of|with|that|I|you|we|they|\w+ed|shown|given)"
    r"(?: (?!but|and|so|or|my (?:number|phone))\w+){1,4}"
    r"(?= (?:is|was|reads):? $))",
    re.IGNORECASE,
)
_TRAILING_LABEL = re.compile(r"\s*(?:\(|(?:is|was|that's|as) (?:my|the|our|your|his|her) )([^.,;!?\n)]{1,30})")
_UNIT = re.compile(
    r"\s?(?:%|[€£$](?!\d)|(?:[kmg]i?b|bytes|bits|ms|seconds|units|items|rows|records|points|views|users|people|km|"
    r"miles|kg|dollars|euros?|pounds|usd|eur|gbp|yen|rupees|tokens|times|guests|pieces)\b)",
    re.IGNORECASE,
)
_REQUEST = re.compile(r"\?|\b(?:please|need|provide|(?:can|may|could) (?:i|you)|what)\b", re.IGNORECASE)
# The other values in an answer such as "Ann Lee, ann@example.org, AB12, 4839201756".
_LISTED_VALUE = re.compile(r"\S*[\d@]\S*|\b[A-Z]\w*")
_WINDOW_CHARACTERS = 80


class TextContext:
    """A text, and the utterances before it, which may have asked for the value that the text gives."""

    def __init__(self, text: str, history: Sequence[str] = ()) -> None:
        self.text = text
        self._history = history

    @cached_property
    def question(self) -> str:
        """The end of the latest request in the history, or else of its last utterance."""
        endings = [utterance[-2 * _WINDOW_CHARACTERS :] for utterance in reversed(self._history)]
        return next(filter(_REQUEST.search, endings), endings[0] if endings else "")

    @cached_property
    def _code_bounds(self) -> list[int]:
        return [bound for code in CODE_SPAN.finditer(self.text) for bound in code.span()]

    def is_code(self, index: int) -> bool:
        return bisect(self._code_bounds, index) % 2 == 1

    def get_prefix(self, index: int) -> str:
        return self.text[max(0, index - _WINDOW_CHARACTERS) : index]

    def find_cue(self, start: int, end: int) -> Cue:
        """Return the most specific cue for `text[start:end]`: a unit, a label, a near word or the question."""
        if _UNIT.match(self.text, end):
            return Cue("other", is_label=True)
        *earlier_sentences, sentence = _SENTENCE_END.split(self.get_prefix(start))
        cue = _find_last_cue(sentence)
        if cue.is_label:
            return cue
        label = _TRAILING_LABEL.match(self.text, end)
        if label and (trailing_cue := _find_last_cue(label[1])).topic:
            return trailing_cue
        if cue.topic:
            return cue
        words = _WORD.findall(_LISTED_VALUE.sub("", sentence))
        if not all(word in _LINKING_WORDS or word in _ANSWER_WORDS for word in words):
            return Cue()
        previous_sentence = earlier_sentences[-1] if earlier_sentences else ""
        question = previous_sentence if _find_last_cue(previous_sentence).topic else self.question
        topics = {_TOPIC_BY_WORD.get(word) for word in _WORD.findall(_OWN_NUMBER.sub("phone", question).lower())}
        topic = _find_last_cue(question).topic
        if topic == "other" and "phone" in topics:  # "Your phone number and order id?"
            return Cue()
        return Cue(topic, is_label=bool(topic and _NUMBER_NOUN.search(question)))

    def has_explicit_label(self, index: int) -> bool:
        """Whether a label with a noun such as "number" or "id" precedes `index` in this text."""
        prefix = self.get_prefix(index)
        return _find_last_cue(prefix).is_label and bool(_NUMBER_NOUN.search(_QUALIFIER.sub(r"\1", prefix)[-20:]))


def _is_removable(qualifier: re.Match[str]) -> bool:
    has_determiner = qualifier.string[: qualifier.start()].lower().endswith("the ")
    return not (has_determiner and qualifier[1].lower() == "number") or bool(qualifier["record"])


@lru_cache(256)  # Several detectors ask about one number.
def _find_last_cue(text: str) -> Cue:
    # Without a cue before "number", the qualifier is the cue: "the number on the invoice is".
    text = _QUALIFIER.sub(lambda match: match[1] if _is_removable(match) else match[0], text)
    for phrase, cue_word in _CUE_WORD_BY_PHRASE.items():
        text = phrase.sub(cue_word, text)
    words = _WORD.findall(text.lower())
    is_label = True
    for word in reversed(words):
        if topic := _TOPIC_BY_WORD.get(word):
            return Cue(topic, is_label)
        is_label &= word in _LINKING_WORDS or word == "#"
    return Cue("other", is_label=True) if words[-1:] == ["#"] else Cue()
