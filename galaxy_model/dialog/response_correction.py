"""Makes a generated response give the details that the user asks for, and name the row that they belong to."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from galaxy_data.corpus_format.reply_patterns import is_question, split_sentences
from galaxy_model.dialog.sentences import SLOT_LABELS
from galaxy_model.dialog.target_codec import OFFER_PLACEHOLDERS, Exchange, TargetCodec
from galaxy_model.dialog.value_matching import NAME_SLOT

_REFERENCE_PLACEHOLDER = "[value_reference]"


class ResponseCorrector:
    def __init__(
        self, codec: TargetCodec, searchable_slots: Mapping[str, list[str]], placeholders: Collection[str]
    ) -> None:
        """`placeholders` are those that the model can generate."""
        self._codec, self._searchable_slots, self._placeholders = codec, searchable_slots, placeholders

    def correct_plan(self, history: Sequence[Exchange], exchange: Exchange, placeholders: set[str]) -> set[str]:
        """Add the details that the user asks for, and name a row before its details or its booking."""
        database, domain = self._codec.database, exchange.domain
        if not database.find_rows(domain, exchange.state.get(domain, {})):
            return placeholders
        matcher, details = database.table_matchers[domain], self._list_details(domain)
        cued_slots = matcher.find_cued_slots(exchange.user)
        placeholders = placeholders | {token for token, slot in details.items() if slot in cued_slots}
        offer = OFFER_PLACEHOLDERS[NAME_SLOT not in matcher.table.columns]
        needs_row = not placeholders.isdisjoint([*details, _REFERENCE_PLACEHOLDER])
        if needs_row and offer in self._placeholders and self._codec.has_new_matches(history, exchange):
            placeholders |= {offer}
        return placeholders

    def complete_response(self, exchange: Exchange, plan: Collection[str]) -> Exchange:
        """Drop repeated sentences, and add a fixed one for each missing name, detail or reference of `plan`."""
        sentences = list(dict.fromkeys(split_sentences(exchange.response)))
        missing = [token for token in plan if token not in exchange.response]
        details = self._list_details(exchange.domain) | {_REFERENCE_PLACEHOLDER: "reference"}
        facts = [
            f"the {SLOT_LABELS.get(slot, slot.replace('_', ' '))} is {token}."
            for token, slot in details.items()
            if token in missing
        ]
        _insert_before(sentences, is_question, facts)
        offers = [f"i recommend {token}." for token in OFFER_PLACEHOLDERS if token in missing]
        _insert_before(sentences, lambda text: is_question(text) or any(key in text for key in details), offers)
        return replace(exchange, response=" ".join(sentences))

    def _list_details(self, domain: str) -> dict[str, str]:
        """Map placeholders to the columns of `domain` that neither name a row nor are searched by."""
        table = self._codec.database.described_tables.get(domain)
        excluded_slots = {NAME_SLOT, "id", *self._searchable_slots.get(domain, ())}
        return {
            token: slot
            for slot in (table.columns if table else ())
            if slot not in excluded_slots and (token := f"[value_{slot}]") in self._placeholders
        }


def _insert_before(sentences: list[str], predicate: Callable[[str], bool], new_sentences: list[str]) -> None:
    """Insert before the first of `sentences` that satisfies `predicate`, or else at the end."""
    index = next((index for index, sentence in enumerate(sentences) if predicate(sentence)), len(sentences))
    sentences[index:index] = new_sentences
