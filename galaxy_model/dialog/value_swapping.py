"""Data augmentation: the values that a user asks for are replaced by others of the same database column."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from galaxy_model.dialog.target_codec import Exchange, TargetCodec
from galaxy_model.dialog.value_matching import iterate_state_values

# The values of a smaller column are all frequent, and are often implied rather than said.
_MIN_COLUMN_VALUES = 8


class ValueSwapper:
    def __init__(self, codec: TargetCodec) -> None:
        self._codec = codec
        self._values_by_column: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for domain, slot, value in codec.value_matcher.slot_values:
            self._values_by_column[domain, slot].append(value)

    def swap_values(self, exchanges: Sequence[Exchange], rng: np.random.Generator) -> list[Exchange]:
        """Replace values in the user's turns and the states alike. Each lookup keeps its original result."""
        find_mentions = self._codec.value_matcher.find_mentions
        state_values = set(iterate_state_values(exchange.state for exchange in exchanges))
        replacements: dict[str, str] = {}
        for exchange in exchanges:
            for mention in find_mentions(exchange.user):
                for domain, slot, value in mention.slot_values:
                    choices = self._values_by_column[domain, slot]
                    if len(choices) >= _MIN_COLUMN_VALUES and (domain, slot, value) in state_values:
                        replacements.setdefault(value, choices[rng.integers(len(choices))])

        def swap_in_text(text: str) -> str:
            for start, end, slot_values in reversed(find_mentions(text)):
                if replacement := replacements.get(slot_values[0].value):
                    text = text[:start] + replacement + text[end:]
            return text

        return [
            replace(
                exchange,
                user=swap_in_text(exchange.user),
                state={
                    domain: {slot: replacements.get(value, value) for slot, value in slots.items()}
                    for domain, slots in exchange.state.items()
                },
                result_token=self._codec.get_result_token(exchange),
            )
            for exchange in exchanges
        ]
