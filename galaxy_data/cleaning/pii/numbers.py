"""IBANs, and card, social security and phone numbers: found by shape, confirmed by validation and context.

`phonenumbers` and `stdnum.iban` take 150 ms to import, so they are imported at the first candidate.
"""

import re
from collections.abc import Iterator

from stdnum import luhn
from stdnum.us import ssn

from galaxy_data.cleaning.pii.context import Cue, Span, TextContext

MIN_NUMBER_DIGITS = 6
"""The fewest digits in any number that is masked: those of a National Insurance number."""

_DASH = r"\-\u2010-\u2015\u2212"
_SEPARATOR = rf"(?: ?[{_DASH}] ?|\.| {{1,2}})"
_START = rf"(?<![\w$£€¥₹])(?<!\d[.{_DASH}])"
_END = rf"(?!\w|[.{_DASH}]\d)"

_IBAN = re.compile(r"\b[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}\b")
_CARD = re.compile(
    rf"{_START}(?:\d{{4}}(?:{_SEPARATOR}\d{{4}}){{2}}{_SEPARATOR}\d{{3,4}}"
    rf"|\d{{4}}{_SEPARATOR}\d{{6}}{_SEPARATOR}\d{{4,5}}|\d{{8}}{_SEPARATOR}\d{{8}}|\d{{13,19}}){_END}"
)
_CARD_SUFFIX = re.compile(r" \d{3}\b")
_ISSUER_PREFIX = re.compile(r"4|5[0-8]|2(?:2[2-9]|[3-6]|7[0-2])|3[04-9]|6")
_SSN = re.compile(
    rf"{_START}(?:\d{{3}}({_SEPARATOR}?)\d\d\1\d{{4}}|\d{{3}}[ -]\d{{3}}[ -]\d{{3}}"
    rf"|[A-Z]{{2}} ?\d\d ?\d\d ?\d\d ?[A-D]){_END}"
)
_DIGIT_GROUP = r"(?:\(\+?\d{1,5}\)|\d++(?!:\d\d\b))"
_DIGIT_RUN = re.compile(rf"{_START}(?:\+ ?)?{_DIGIT_GROUP}(?:(?:{_SEPARATOR}|/|(?<=\))|(?=\()){_DIGIT_GROUP})*+")
_IDENTIFIER_PREFIX = re.compile(r"[A-Za-z0-9][-_/]$")
# A missing space, as in "call us at415-555-0132".
_UNSPACED_PHONE = re.compile(r"(?<=[a-z]{2})(?:1-)?[2-9]\d\d-[2-9]\d\d-\d{4}(?![\w-])")
_EXIT_CODE = re.compile(r"00|011(?=\d{9})")
_EXTENSION = re.compile(r",? ?(?:x|ext\.?|extension) ?\d{1,5}\b", re.IGNORECASE)
_NORTH_AMERICAN_FORMAT = re.compile(
    rf"(?!\d{{3}}\.\d{{7}})(?:1{_SEPARATOR}?)?(?:\(\d{{3}}\){_SEPARATOR}?|\d{{3}}(?:{_SEPARATOR}|/))\d{{3}}{_SEPARATOR}?\d{{4}}"
)
# Seven digits without an area code. Round numbers and years are more likely the bounds of a range.
_LOCAL_FORMAT = re.compile(rf"[2-9]\d[1-9][{_DASH}](?!19|20)\d\d(?![05]0)\d\d")
_DATE_OR_YEARS = re.compile(
    rf"(?:\d\d?([./{_DASH}])\d\d?\1(?:\d\d|\d{{4}})|(?:19|20)\d\d([./{_DASH}])\d\d?\2\d\d?)(?: [\d.]{{1,8}})?"
    rf"|(?:19|20)\d\d(?:(?:{_SEPARATOR}|/)(?:19|20)\d\d)+"
)
_QUANTITY = re.compile(
    r"\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000"
    rf"|\d{{5}}-\d{{4}}|\d*00 ?[{_DASH}] ?\d*00"
    rf"|[0-2]?\d\.[0-5]\d ?[{_DASH}] ?[0-2]?\d\.[0-5]\d|[0-2]\d[0-4][05] ?[{_DASH}] ?[0-2]\d[0-4][05]"
)
_NATIONAL_REGIONS = ("GB", "AU", "DE", "FR", "IN", "NL", "IE", "NZ", "ZA")
"""Numbering plans against which a number with the trunk prefix 0 is validated."""
_MIN_PHONE_DIGITS, _MAX_PHONE_DIGITS = 7, 17


def _extract_digits(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


def find_ibans(context: TextContext) -> Iterator[Span]:
    position = 0
    while match := _IBAN.search(context.text, position):
        from stdnum import iban

        # The pattern also consumes the words after the number, so each word boundary is tried.
        ends = [word.end() for word in re.finditer(r"\w+", match[0]) if word.end() >= 15]
        length = next((end for end in reversed(ends) if iban.is_valid(match[0][:end], check_country=False)), 0)
        if not length and context.find_cue(*match.span()).topic == "iban":  # A mistyped IBAN.
            length = max(word.end() for word in re.finditer(r"\w*\d\w*", match[0]))
        if length >= 15 and len(_extract_digits(match[0][:length])) >= MIN_NUMBER_DIGITS:
            yield Span(match.start(), match.start() + length, "iban")
        position = match.start() + max(length, 4)


def find_cards(context: TextContext) -> Iterator[Span]:
    text, position = context.text, 0
    while match := _CARD.search(text, position):
        start, end = match.span()
        digits, cue = _extract_digits(match[0]), context.find_cue(start, end)
        is_valid = bool(_ISSUER_PREFIX.match(digits)) and luhn.is_valid(digits)
        suffix = _CARD_SUFFIX.match(text, end)
        if not is_valid and suffix and luhn.is_valid(digits + _extract_digits(suffix[0])) and cue.topic == "card":
            end = suffix.end()  # A number of 19 digits.
        if cue.topic == "card":
            is_card = is_valid or cue.is_label or len(digits) in (15, 16)
        else:
            is_part_of_longer_number = re.search(r"\b\d{4} $", context.get_prefix(start)) and cue.topic == "other"
            has_usual_length = len(digits) == 16 or (len(digits) in (14, 15) and digits[0] == "3")
            is_card = is_valid and has_usual_length and not (cue.contradicts("card") or is_part_of_longer_number)
            # "Account 4111 1111 1111 1111": a valid number in a card's format outweighs the label.
            is_card |= is_valid and _has_card_format(context, match) and has_usual_length
        if is_card:
            yield Span(start, end, "card")
        position = end if is_card else start + 4


def _has_card_format(context: TextContext, match: re.Match[str]) -> bool:
    has_adjacent_group = re.search(r"\d $", context.get_prefix(match.start())) or re.match(
        r" \d{2,}(?![\d/])", context.text[match.end() : match.end() + 8]
    )
    return not (match[0].isdecimal() or has_adjacent_group)


def find_ssns(context: TextContext) -> Iterator[Span]:
    for match in _SSN.finditer(context.text):
        cue = context.find_cue(*match.span())
        is_valid = bool(match[1]) and match[1] != "." and ssn.is_valid(_extract_digits(match[0]))
        if cue.topic == "ssn" or (is_valid and cue.topic != "phone" and not cue.contradicts("ssn")):
            yield Span(*match.span(), "ssn")


def find_phones(context: TextContext) -> Iterator[Span]:
    for match in _UNSPACED_PHONE.finditer(context.text):
        yield Span(*match.span(), "phone")
    for run in _DIGIT_RUN.finditer(context.text):
        if len(run[0]) < _MIN_PHONE_DIGITS or _DATE_OR_YEARS.fullmatch(run[0]):
            continue
        start, end = run.span()
        extension = _EXTENSION.match(context.text, end)
        cue = context.find_cue(start, end)
        if cue.contradicts("phone") and not run[0].isdecimal() and not context.has_explicit_label(start):
            cue = Cue(cue.topic)  # A number in a phone's format outweighs a weak label.
        first_number = _NORTH_AMERICAN_FORMAT.match(run[0])
        has_several_numbers = first_number and "-" in first_number[0] and run[0][first_number.end() :][:1] == " "
        has_attached_suffix = not extension and re.match(r"\w|-\w*\d", context.text[end : end + 8])
        is_identifier = cue.topic != "phone" and _IDENTIFIER_PREFIX.search(context.get_prefix(start))
        if not (has_attached_suffix or is_identifier or has_several_numbers) and _is_phone(
            run[0], cue, context.is_code(start)
        ):
            yield Span(start, extension.end() if extension else end, "phone")
        elif not (is_identifier or cue.contradicts("phone")):
            yield from _find_phones_in_run(run, cue, context.is_code(start))


def _find_phones_in_run(run: re.Match[str], cue: Cue, is_code: bool) -> Iterator[Span]:
    """Find phone numbers that only a space or a slash separates from other numbers."""
    tokens = list(re.finditer(r"[^ /]+", run[0]))
    first = 0
    while first < len(tokens) - (first == 0):
        for last in range(min(first + 5, len(tokens) - (first == 0)) - 1, first - 1, -1):
            start, end = tokens[first].start(), tokens[last].end()
            number = run[0][start:end]
            is_distinctive = number[0] == "+" or _NORTH_AMERICAN_FORMAT.fullmatch(number) or cue.topic == "phone"
            if is_distinctive and _is_phone(number, Cue(), is_code):
                yield Span(run.start() + start, run.start() + end, "phone")
                first = last
                break
        first += 1


def _is_phone(number: str, cue: Cue, is_code: bool) -> bool:
    if len(number) > 3 * _MAX_PHONE_DIGITS:
        return False
    digits = _extract_digits(number)
    if not _MIN_PHONE_DIGITS <= len(digits) <= _MAX_PHONE_DIGITS:
        return False
    is_grouped, has_phone_cue = not number.lstrip("+").isdecimal(), cue.topic == "phone"
    if number.lstrip("(").startswith("+"):
        if re.fullmatch(r"\+\d+\.\d{1,6}", number):
            return False
        international = "+" + _extract_digits(number.replace("(0)", ""))
        return has_phone_cue or is_valid_phone(international, accept_possible=is_grouped or len(digits) > 10)
    if cue.contradicts("phone") and not (number[0] == "(" and _NORTH_AMERICAN_FORMAT.fullmatch(number)):
        return False
    if _NORTH_AMERICAN_FORMAT.fullmatch(number):
        has_only_spaces = number.replace(" ", "").isdecimal()
        return has_phone_cue or not has_only_spaces or is_valid_phone(digits, "US")
    if _QUANTITY.fullmatch(number) or _DATE_OR_YEARS.fullmatch(number):
        return has_phone_cue and cue.is_label and bool(re.fullmatch(r"\d{3}[.-]\d{4}|\d{5}-\d{4}", number))
    exit_code = _EXIT_CODE.match(digits)
    if has_phone_cue and (exit_code or len(digits) <= 13):
        return cue.is_label or len(digits) >= 8 or bool(re.fullmatch(r"\d{3}\D\d{4}", number))
    if not is_grouped and (is_code or (int(digits) + 1).bit_count() == 1 or int(digits).bit_count() == 1):
        return False
    if exit_code:
        return is_valid_phone(f"+{digits[exit_code.end() :]}", accept_possible=is_grouped and len(digits) > 11)
    if digits.startswith("0") and 10 <= len(digits) <= 12:
        if re.match(r"0\D", number) or len(re.findall(r"\d+", number)) > 5:  # An ISBN, or a list of numbers.
            return False
        if is_valid_phone(digits, "GB", accept_possible=len(digits) == 11 and digits[1] in "127"):
            return True
        return (cue.topic is None or (is_grouped and number[2].isdecimal())) and any(
            is_valid_phone(digits, code) for code in _NATIONAL_REGIONS
        )
    if _LOCAL_FORMAT.fullmatch(number):
        return cue.topic is None and not is_code
    if re.fullmatch(r"[6-9]\d{4}[ -]\d{5}", number):
        return is_valid_phone(digits, "IN")
    return (
        len(digits) in (10, 11)
        and bool(re.fullmatch(r"(?:1 ?)?\d{6}[ -]?\d{4}", number))
        and is_valid_phone(digits, "US")
    )


def is_valid_phone(number: str, region: str | None = None, accept_possible: bool = False) -> bool:
    """Whether `number` is in an assigned range or, with `accept_possible`, has its country's length."""
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return False
    if accept_possible:
        return phonenumbers.is_possible_number_with_reason(parsed) == phonenumbers.ValidationResult.IS_POSSIBLE
    return phonenumbers.is_valid_number(parsed)
