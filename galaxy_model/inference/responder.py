"""Responses of a fine-tuned run: it generates the state, is given the database result, and generates the rest."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, starmap

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.task_dialogs import TaskDialog
from galaxy_model.dialog.database import Database
from galaxy_model.dialog.response_correction import ResponseCorrector
from galaxy_model.dialog.state_correction import StateCorrector
from galaxy_model.dialog.target_codec import (
    OFFER_PLACEHOLDERS,
    RESPONSE_TOKEN,
    Exchange,
    TargetCodec,
    build_gold_exchanges,
)
from galaxy_model.dialog.value_matching import ValueMatcher
from galaxy_model.inference.generation import BeamSearchConfig, Decoder
from galaxy_model.inference.model import Model
from galaxy_model.scoring.predictions import Prediction, Predictions

History = Sequence[Exchange]
# Offsets of logits, chosen on MultiWOZ's validation dialogs.
_OFFER_BOOST, _PLAN_BOOST = 1.5, 2.0


class Responder:
    def __init__(self, model: Model, beam_count: int = 1) -> None:
        if not model.run.record.settings.task:
            raise GalaxyError(
                f"{model.run.directory} is only pre-trained: fine-tune it with `train --task T --init`"
            )
        self._tokenizer, builder = model.run.tokenizer, model.example_builder
        database, searchable_slots = Database(model.run.load_database()), model.run.record.searchable_slots
        matcher = ValueMatcher.from_tables(database.tables, searchable_slots)
        self.codec = TargetCodec(builder, database, matcher)
        config = BeamSearchConfig(builder.context_config.utterance_tokens, beam_count)
        self._decoder = Decoder(model.transformer, builder, config, model.device_context)
        special_tokens = self._tokenizer.special_tokens.items()
        self._turn_ids = {token_id for token, token_id in special_tokens if token.startswith("[turn_")}
        self._act_ids = {token_id for token, token_id in special_tokens if token.startswith("[act_")}
        self._offer_ids = [token_id for token, token_id in special_tokens if token in OFFER_PLACEHOLDERS]
        pointer = model.transformer.pointer
        self._placeholders = {
            token_id: token
            for token, token_id in special_tokens
            if token.startswith("[value_") and (pointer is None or pointer.generatable_mask[token_id])
        }
        self._response_id = self._tokenizer.get_token_id(RESPONSE_TOKEN)
        self._applies_corrections = bool(searchable_slots)
        self._state_corrector = StateCorrector(self.codec, searchable_slots)
        self._response_corrector = ResponseCorrector(
            self.codec, searchable_slots, set(self._placeholders.values())
        )

    def respond(
        self, histories: Sequence[History], requests: Sequence[Exchange], gold_state: bool = False
    ) -> list[Exchange]:
        """Respond to the `user` text of each request. With `gold_state`, its state and domain are used too."""
        codec, corrector, tokenizer = self.codec, self._response_corrector, self._tokenizer
        contexts = [
            codec.example_builder.build_context(codec.encode_history(history, request.user))
            for history, request in zip(histories, requests, strict=True)
        ]

        def generate(
            prefixes: Iterable[str], stop_ids: Collection[int] = ()
        ) -> Iterator[tuple[History, Exchange, list[int]]]:
            prefix_ids = [tokenizer.encode_with_special_tokens(prefix).tolist() for prefix in prefixes]
            targets = self._decoder.generate(
                contexts, partial(self._constrain_tokens, histories), prefix_ids, stop_ids
            )
            for history, request, token_ids in zip(histories, requests, targets, strict=True):
                exchange = codec.parse_target(history, request.user, token_ids)
                if gold_state:
                    exchange = replace(exchange, state=request.state, domain=request.domain)
                yield history, exchange, token_ids

        prefixes = [""] * len(requests)
        if gold_state:
            prefixes = list(map(codec.format_state_prefix, histories, requests))
        elif self._applies_corrections:
            prefixes = [
                codec.format_state_prefix(history, self._state_corrector.correct_state(history, exchange))
                for history, exchange, _ in generate(prefixes, self._turn_ids)
            ]
        if not self._applies_corrections:
            return [exchange for _, exchange, _ in generate(prefixes)]
        planned = [
            (history, exchange, corrector.correct_plan(history, exchange, self._find_placeholders(token_ids)))
            for history, exchange, token_ids in generate(prefixes, [self._response_id])
        ]
        responses = generate(starmap(codec.format_plan_prefix, planned))
        return [
            corrector.complete_response(exchange, plan)
            for (_, exchange, _), (_, _, plan) in zip(responses, planned, strict=True)
        ]

    def predict(
        self,
        dialogs: Sequence[TaskDialog],
        gold_state: bool,
        gold_history: bool,
        on_progress: Callable[[int], object],
    ) -> Predictions:
        """Predict every system turn. Dialogs of similar length are decoded together, one turn at a time."""
        gold = [build_gold_exchanges(dialog, self.codec.value_matcher) for dialog in dialogs]
        predicted: list[list[Exchange]] = [[] for _ in dialogs]
        # The longest come first, so that a dialog keeps its row of the cache when the shorter ones end.
        longest_first = sorted(range(len(gold)), key=lambda row: -len(gold[row]))
        for batch in batched(longest_first, self._decoder.max_row_count):
            for turn in range(len(gold[batch[0]])):
                rows = [row for row in batch if turn < len(gold[row])]
                histories = [gold[row][:turn] if gold_history else predicted[row] for row in rows]
                responses = self.respond(histories, [gold[row][turn] for row in rows], gold_state)
                for row, response in zip(rows, responses, strict=True):
                    predicted[row].append(response)
                on_progress(len(rows))
        return {
            dialog.id: [Prediction(exchange.response, exchange.state, [exchange.domain]) for exchange in exchanges]
            for dialog, exchanges in zip(dialogs, predicted, strict=True)
        }

    def _find_placeholders(self, token_ids: list[int]) -> set[str]:
        return {self._placeholders[token_id] for token_id in token_ids if token_id in self._placeholders}

    def _constrain_tokens(
        self, histories: Sequence[History], index: int, token_ids: list[int]
    ) -> int | dict[int, float] | None:
        if self._applies_corrections and self._response_id in token_ids:
            return self._favor_planned_placeholders(token_ids)
        if not token_ids or not (token_ids[-1] in self._turn_ids or token_ids[-1] in self._act_ids):
            return None
        partial_exchange = self.codec.parse_target(histories[index], "", token_ids)
        if token_ids[-1] in self._turn_ids:
            return self._tokenizer.get_token_id(self.codec.get_result_token(partial_exchange))
        # Without this boost, the most probable response often books a venue without naming it.
        has_new_matches = self.codec.has_new_matches(histories[index], partial_exchange)
        return dict.fromkeys(self._offer_ids, _OFFER_BOOST) if has_new_matches else None

    def _favor_planned_placeholders(self, token_ids: list[int]) -> dict[int, float]:
        start = token_ids.index(self._response_id)
        missing_ids = (self._placeholders.keys() & token_ids[:start]).difference(token_ids[start:])
        return dict.fromkeys(missing_ids, _PLAN_BOOST)
