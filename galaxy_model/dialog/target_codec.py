"""Encodes a system turn as tokens: state changes, domain, database result, response plan and response.

[domain_hotel] [slot_area] north [turn_hotel] [db_1] [act_inform] [value_name] [response] try [value_name].
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from galaxy_data.common.arrays import IntArray
from galaxy_data.corpus_format.task_dialogs import DialogState, TaskDialog, drop_empty_domains
from galaxy_model.data.examples import Example, ExampleBuilder
from galaxy_model.data.tokenizer import SPECIAL_TOKEN_PATTERN
from galaxy_model.dialog.database import Database, is_fuzzy_match
from galaxy_model.dialog.value_matching import NAME_SLOT, Mention, ValueMatcher
from galaxy_model.dialog.values import normalize_dialog_state

RESPONSE_TOKEN, NO_LOOKUP_TOKEN = "[response]", "[db_nores]"
OFFER_PLACEHOLDERS = ("[value_name]", "[value_id]")
# Inclusive upper bounds of the match counts that `[db_0]`, `[db_1]` and `[db_2]` stand for.
_MATCH_COUNT_BOUNDS = (0, 1, 3)
_MATCH_COUNT_BOUNDS_BY_DOMAIN = {"train": (0, 5, 10)}
_TOKENIZATION_SPACES = re.compile(r"(?<=\d) ([:.]) (?=\d\d)|(?<=[\w\]]) ?(['-]) ?(?=\w)")


@dataclass(frozen=True)
class Exchange:
    """A user utterance, with the system's state, active domain, acts and delexicalized response after it."""

    user: str
    state: DialogState = field(default_factory=dict)
    domain: str = "general"
    acts: Sequence[str] = ()
    response: str = ""
    result_token: str | None = None
    """Replaces the result of the database lookup."""


def build_gold_exchanges(dialog: TaskDialog, value_matcher: ValueMatcher | None = None) -> list[Exchange]:
    """A venue name that the user never said is removed from the state: a delexicalized history lacks it."""
    exchanges, mentioned_names, value_matcher = [], set(), value_matcher or ValueMatcher(())
    for turn in dialog.turns:
        state = value_matcher.resolve_state(normalize_dialog_state(dialog, turn.state))
        for domain, slots in list(state.items()):
            if (name := slots.get("name")) and name not in mentioned_names:
                text = turn.user.lower()
                if (
                    name in text
                    or is_fuzzy_match(turn.state[domain]["name"], text)
                    or any(
                        (domain, "name", name) in item.slot_values
                        for item in value_matcher.find_mentions(turn.user)
                    )
                ):
                    mentioned_names.add(name)
                else:
                    del slots["name"]
        exchanges.append(
            Exchange(turn.user, drop_empty_domains(state), turn.domains[-1], turn.acts, turn.response)
        )
    return exchanges


def collect_special_tokens(exchanges: Sequence[Exchange]) -> list[str]:
    texts = {
        text
        for exchange in exchanges
        for text in (_format_state_summary(exchange), *_format_act_tokens(exchange), exchange.response)
    }
    result_tokens = [f"[db_{index}]" for index in range(len(_MATCH_COUNT_BOUNDS) + 1)]
    found_tokens = (token for text in texts for token in SPECIAL_TOKEN_PATTERN.findall(text))
    return sorted({RESPONSE_TOKEN, NO_LOOKUP_TOKEN, *result_tokens, *found_tokens})


def _format_state(state: DialogState) -> str:
    return " ".join(
        f"[domain_{domain}] " + " ".join(f"[slot_{slot}] {value}" for slot, value in slots.items())
        for domain, slots in state.items()
        if slots
    )


def _format_state_summary(exchange: Exchange) -> str:
    """Format the whole state, sorted, with the active domain last so that left truncation keeps it."""
    domains = sorted(exchange.state, key=lambda domain: (domain == exchange.domain, domain))
    state = {domain: dict(sorted(exchange.state[domain].items())) for domain in domains}
    return f"{_format_state(state)} [turn_{exchange.domain}]"


def _format_hint(mention: Mention) -> str:
    """Format the slots that the mention may fill, and for a name also its domain."""
    domain, _, value = mention.slot_values[0]
    slots = sorted({item.slot for item in mention.slot_values if item.value == value})
    prefix = f"[domain_{domain}] " if slots == [NAME_SLOT] else ""
    return prefix + "".join(f"[slot_{slot}] " for slot in slots)


def _format_act_tokens(exchange: Exchange) -> Iterator[str]:
    return (f"[act_{act}]" for act in exchange.acts)


def _diff_states(before: DialogState, after: DialogState) -> DialogState:
    """Return the slots that changed. A removed slot has an empty value."""
    changes = {}
    for domain in before | after:
        old, new = before.get(domain, {}), after.get(domain, {})
        changes[domain] = {slot: new.get(slot, "") for slot in sorted(old | new) if old.get(slot) != new.get(slot)}
    return changes


def get_latest_state(history: Sequence[Exchange]) -> DialogState:
    return history[-1].state if history else {}


@dataclass(frozen=True)
class TargetCodec:
    example_builder: ExampleBuilder
    database: Database
    value_matcher: ValueMatcher

    def encode_user_turn(self, text: str) -> IntArray:
        """Encode `text`, with its slots before each known value. Another spelling is followed by both."""
        tokenizer, fragments, position = self.example_builder.tokenizer, [], 0
        for mention in self.value_matcher.find_mentions(text):
            value = mention.slot_values[0].value
            is_exact = text[mention.start : mention.end].lower() == value
            fragments += tokenizer.encode([text[position : mention.start if is_exact else mention.end]])
            fragments += [tokenizer.encode_with_special_tokens(_format_hint(mention)), *tokenizer.encode([value])]
            position = mention.end
        return np.concatenate([*fragments, *tokenizer.encode([text[position:]])])

    def encode_dialog(self, exchanges: Sequence[Exchange]) -> list[IntArray]:
        """Return each user turn, followed by the target of the system turn."""
        return [
            token_ids
            for index, exchange in enumerate(exchanges)
            for token_ids in (
                self.encode_user_turn(exchange.user),
                self.encode_target(exchanges[:index], exchange),
            )
        ]

    def encode_history(self, history: Sequence[Exchange], user_text: str) -> list[IntArray]:
        """Return the context's utterances. Under UniLM's mask the latest state stands in for the old turns."""
        if self.example_builder.is_turn_causal:
            return [*self.encode_dialog(history), self.encode_user_turn(user_text)]
        tokenizer, utterances = self.example_builder.tokenizer, []
        for exchange in history[-self.example_builder.context_config.context_turns :]:
            prefix = f"{_format_state_summary(exchange)} " if exchange is history[-1] else ""
            utterances.append(self.encode_user_turn(exchange.user))
            utterances.append(tokenizer.encode_with_special_tokens(prefix + exchange.response))
        return [*utterances, self.encode_user_turn(user_text)]

    def build_examples(
        self, exchanges: Sequence[Exchange], first_index: int, negative_responses: Sequence[str]
    ) -> list[Example]:
        """Return an example for each of `negative_responses`, for the exchanges from `first_index`."""
        builder, encode = self.example_builder, self.example_builder.tokenizer.encode_with_special_tokens
        indices = range(first_index, first_index + len(negative_responses))
        candidates = [
            [encode(exchanges[index].response), encode(negative)]
            for index, negative in zip(indices, negative_responses, strict=True)
        ]
        if builder.is_turn_causal:
            utterances = self.encode_dialog(exchanges[: indices.stop])
            examples = builder.build_examples(utterances, 2 * first_index + 1, candidates)
        else:
            examples = []
            for index, pair in zip(indices, candidates, strict=True):
                context = self.encode_history(exchanges[:index], exchanges[index].user)
                target = self.encode_target(exchanges[:index], exchanges[index])
                examples += builder.build_examples([*context, target], len(context), [pair])
        for index, example in zip(indices, examples, strict=True):
            example.state_token_count = len(encode(self.format_state_prefix(exchanges[:index], exchanges[index])))
        return examples

    def format_state_prefix(self, history: Sequence[Exchange], exchange: Exchange) -> str:
        """Return the start of a target: state changes, active domain and database result."""
        changes = _format_state(_diff_states(get_latest_state(history), exchange.state))
        return f"{changes} [turn_{exchange.domain}] {self.get_result_token(exchange)}"

    def encode_target(self, history: Sequence[Exchange], exchange: Exchange) -> IntArray:
        placeholders = SPECIAL_TOKEN_PATTERN.findall(exchange.response)
        target = f"{self.format_plan_prefix(history, exchange, placeholders)} {exchange.response}"
        return self.example_builder.tokenizer.encode_with_special_tokens(target)

    def format_plan_prefix(
        self, history: Sequence[Exchange], exchange: Exchange, placeholders: Iterable[str]
    ) -> str:
        """Return all of a target that precedes the response's text."""
        ordered = sorted(set(placeholders), key=lambda token: (token not in OFFER_PLACEHOLDERS, token))
        return " ".join(
            [self.format_state_prefix(history, exchange), *_format_act_tokens(exchange), *ordered, RESPONSE_TOKEN]
        )

    def collect_target_token_ids(self, exchanges: Sequence[Exchange]) -> list[int]:
        """Return every token id that the targets of `exchanges` can contain."""
        tokenizer = self.example_builder.tokenizer
        fragments = {
            fragment
            for exchange in exchanges
            for fragment in SPECIAL_TOKEN_PATTERN.split(
                _format_state(exchange.state) + RESPONSE_TOKEN + exchange.response
            )[::2]
        }
        fragment_ids = (token_ids.tolist() for token_ids in tokenizer.encode(list(fragments)))
        special_ids = map(tokenizer.get_token_id, collect_special_tokens(exchanges))
        return sorted({tokenizer.end_id}.union(special_ids, *fragment_ids))

    def get_result_token(self, exchange: Exchange) -> str:
        """Query the database with the active domain's state, and return the token for the match count."""
        domain = exchange.domain
        if exchange.result_token:
            return exchange.result_token
        if domain not in self.database.tables or not exchange.state.get(domain):
            return NO_LOOKUP_TOKEN
        match_count = len(self.database.find_rows(domain, exchange.state[domain]))
        return f"[db_{bisect_left(_MATCH_COUNT_BOUNDS_BY_DOMAIN.get(domain, _MATCH_COUNT_BOUNDS), match_count)}]"

    def has_new_matches(self, history: Sequence[Exchange], exchange: Exchange) -> bool:
        """Return whether the query has matches, and they differ from those at the domain's latest offer."""
        domain = exchange.domain
        offers = [
            earlier
            for earlier in history
            if earlier.domain == domain and any(token in earlier.response for token in OFFER_PLACEHOLDERS)
        ]
        *offered_ids, current_ids = (
            self.database.find_ids(domain, compared.state.get(domain, {})) for compared in (*offers[-1:], exchange)
        )
        return bool(current_ids) and offered_ids != [current_ids]

    def parse_target(self, history: Sequence[Exchange], user_text: str, token_ids: Sequence[int]) -> Exchange:
        """Invert `encode_target` on a whole or partial target. Malformed parts are ignored."""
        text = self.example_builder.tokenizer.decode_with_special_tokens(token_ids)
        prefix, _, response = _TOKENIZATION_SPACES.sub(r"\1\2", text).partition(RESPONSE_TOKEN)
        state = {domain: dict(slots) for domain, slots in get_latest_state(history).items()}
        slot_domain = active_domain = history[-1].domain if history else "general"
        acts = []
        for token_type, name, value in re.findall(r"\[([a-z]+)_(\w+)\]([^\[]*)", prefix):
            match token_type:
                case "domain":
                    slot_domain = name
                case "slot":
                    state.setdefault(slot_domain, {})[name] = value.strip()
                case "act":
                    acts.append(name)
                case "turn":
                    active_domain = name
        state = {
            domain: {slot: value for slot, value in slots.items() if value} for domain, slots in state.items()
        }
        response = re.sub(r" ?\[(?!value_)\w+\]| (?=[.,?!:;])", "", response).strip()
        state = self.value_matcher.resolve_state(drop_empty_domains(state))
        return Exchange(user_text, state, active_domain, acts, response)
