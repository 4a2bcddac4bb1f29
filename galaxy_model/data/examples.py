"""One example as arrays of token features, and the builder that lays a dialog out under either attention mask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from galaxy_data.common.arrays import IntArray
from galaxy_model.config import MAX_POSITIONS, ContextConfig
from galaxy_model.data.tokenizer import DialogTokenizer
from galaxy_model.modeling.features import (
    CANDIDATE_ROLE,
    CONTEXT_SEGMENT,
    FEATURE_COUNT,
    FIRST_CANDIDATE_SEGMENT,
    INTERLOCUTOR_ROLE,
    ORDER,
    POSITION,
    RESPONDER_ROLE,
    RESPONSE_SEGMENT,
    TOKEN,
    TURN,
)
from galaxy_model.runtime.choices import Mask


@dataclass
class Example:
    """A response with its context. Adjacent examples form one sequence while `is_continuation` is set."""

    context: IntArray
    """[context tokens, FEATURE_COUNT]"""
    response: IntArray = field(default_factory=lambda: np.empty((0, FEATURE_COUNT), np.int64))
    """[response tokens, FEATURE_COUNT]"""
    target_ids: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    """[response tokens]: the token that follows each token of `response`."""
    candidates: list[IntArray] = field(default_factory=list)
    """The inputs of response selection. The first is the true response."""
    act_bitmask: int = 0
    """The acts of the response, one bit for each."""
    coverage_bitmask: int = 0
    """The acts that the source's labels can express; 0 for an unlabeled example."""
    source: str = ""
    state_token_count: int = 0
    """The number of leading `target_ids` that encode the dialog state."""
    is_continuation: bool = False
    """`context` has only the turn after the previous example's response, and attends to that example."""

    @property
    def token_count(self) -> int:
        return len(self.context) + len(self.response) + sum(map(len, self.candidates))

    def truncate_context(self, max_tokens: int) -> "Example":
        """Keep the start token and the latest `max_tokens - 1` tokens of a context under UniLM's mask."""
        return replace(self, context=np.concatenate([self.context[:1], self.context[1:][1 - max_tokens :]]))


def drop_responses(examples: Sequence[Example]) -> list[Example]:
    """Keep the contexts and labels only. A response that a continuation attends to moves into its context."""
    return [
        Example(
            np.concatenate([examples[index - 1].response, example.context])
            if example.is_continuation
            else example.context,
            act_bitmask=example.act_bitmask,
            coverage_bitmask=example.coverage_bitmask,
            source=example.source,
            is_continuation=example.is_continuation,
        )
        for index, example in enumerate(examples)
    ]


@dataclass(frozen=True)
class ExampleBuilder:
    """In all `utterances` the roles alternate."""

    tokenizer: DialogTokenizer
    context_config: ContextConfig
    has_task_targets: bool = False
    """The responses are the targets of `TargetCodec`, not plain text."""

    @property
    def is_turn_causal(self) -> bool:
        return self.context_config.mask == Mask.TURN

    @property
    def response_start_id(self) -> int:
        """The input token that starts a response. It tells the model which kind of target to generate."""
        return self.tokenizer.start_id if self.has_task_targets and self.is_turn_causal else self.tokenizer.end_id

    def build_context(self, utterances: Sequence[IntArray]) -> IntArray:
        """Return the features of the latest turns that fit. The last of `utterances` is the interlocutor's."""
        if not self.is_turn_causal:
            return self._build_unilm_context(utterances)
        utterances = utterances or [np.empty(0, np.int64)]
        *_, window_start = self._iterate_window_starts(utterances, len(utterances), len(utterances) + 1)
        return self._build_causal_context(utterances[window_start:], earlier_count=0)

    def build_examples(
        self, utterances: Sequence[IntArray], first_index: int, candidates: Sequence[Sequence[IntArray]]
    ) -> list[Example]:
        """Return an example for each item of `candidates`, for every other utterance from `first_index`."""
        if not first_index and self.is_turn_causal:
            return self.build_examples([np.empty(0, np.int64), *utterances], 1, candidates)
        indices = range(first_index, first_index + 2 * len(candidates), 2)
        if not self.is_turn_causal:
            return [
                self._build_example(self._build_unilm_context(utterances[:index]), utterances[index], texts)
                for index, texts in zip(indices, candidates, strict=True)
            ]
        examples, previous_start = [], None
        window_starts = self._iterate_window_starts(utterances, first_index, indices.stop)
        for index, window_start, texts in zip(indices, window_starts, candidates, strict=True):
            is_continuation, previous_start = window_start == previous_start, window_start
            start = index - 1 if is_continuation else window_start
            context = self._build_causal_context(utterances[start:index], start - window_start)
            examples.append(self._build_example(context, utterances[index], texts))
            examples[-1].is_continuation = is_continuation
        return examples

    def _iterate_window_starts(self, utterances: Sequence[IntArray], first_index: int, stop: int) -> Iterator[int]:
        """Yield the index of the first utterance in the context of every other one from `first_index` to `stop`.

        A context that exceeds a limit is cut to half of it, so that the following turns can extend it again.
        """
        config, start = self.context_config, 0
        offsets = [0, *accumulate(min(len(token_ids), config.utterance_tokens) + 1 for token_ids in utterances)]

        def exceeds_limits(index: int, divisor: int) -> bool:
            token_count, turn_count = offsets[index] - offsets[start], index - start
            return divisor * token_count > config.context_tokens or divisor * turn_count > config.context_turns

        for index in range(2 - first_index % 2, stop, 2):
            if exceeds_limits(index, 1):
                while start < index - 1 and exceeds_limits(index, 2):
                    start += 1
            if index >= first_index:
                yield start

    def _build_causal_context(self, utterances: Sequence[IntArray], earlier_count: int) -> IntArray:
        """The interlocutor's turns are bidirectional, and the responder's are laid out as responses.

        `earlier_count` utterances of the same sequence precede `utterances`.
        """
        segments, config = [], self.context_config
        max_tokens = min(config.utterance_tokens, config.context_tokens - 1)
        for index, token_ids in enumerate(utterances):
            is_interlocutor = (len(utterances) - index) % 2
            turn = (earlier_count + index + 1 + is_interlocutor) // 2
            order = turn * (MAX_POSITIONS + 1)
            if is_interlocutor:
                input_ids = np.concatenate([[self.tokenizer.start_id], token_ids[-max_tokens:]])
                segments.append(make_segment_features(input_ids, INTERLOCUTOR_ROLE, turn, CONTEXT_SEGMENT, order))
            else:
                input_ids = np.concatenate([[self.response_start_id], token_ids[: config.utterance_tokens]])
                segments.append(
                    make_segment_features(input_ids, RESPONDER_ROLE, turn, RESPONSE_SEGMENT, order + 1)
                )
        return np.concatenate(segments)

    def _build_unilm_context(self, utterances: Sequence[IntArray]) -> IntArray:
        """The start token, then the latest turns that fit."""
        segments, remaining_tokens = [], self.context_config.context_tokens - 1
        for turn, token_ids in zip(
            range(1, self.context_config.context_turns + 1), reversed(utterances), strict=False
        ):
            if remaining_tokens < 2:
                break
            # The end of a turn is the most predictive of the next, so truncate on the left.
            kept_ids = token_ids[-min(self.context_config.utterance_tokens, remaining_tokens - 1) :]
            kept_ids = np.concatenate([kept_ids, [self.tokenizer.end_id]])
            role = INTERLOCUTOR_ROLE if turn % 2 else RESPONDER_ROLE
            segments.append(make_segment_features(kept_ids, role, turn, CONTEXT_SEGMENT, 0, first_position=1))
            remaining_tokens -= len(kept_ids)
        start_ids = np.array([self.tokenizer.start_id])
        return np.concatenate(
            [make_segment_features(start_ids, INTERLOCUTOR_ROLE, 0, CONTEXT_SEGMENT, 0), *segments[::-1]]
        )

    def build_response(self, context: IntArray, token_ids: IntArray) -> IntArray:
        """Return the features of the start token and `token_ids`, as the response to `context`."""
        turn = int(context[-1, TURN]) if self.is_turn_causal else 0
        input_ids = np.concatenate([[self.response_start_id], token_ids])
        return make_segment_features(input_ids, RESPONDER_ROLE, turn, RESPONSE_SEGMENT, context[-1, ORDER] + 1)

    def _build_example(self, context: IntArray, response: IntArray, candidates: Sequence[IntArray]) -> Example:
        max_tokens, start = self.context_config.utterance_tokens, [self.tokenizer.start_id]
        # A truncated response gets no end token, or the model would learn to stop in mid-sentence.
        target_ids = np.concatenate([response, [self.tokenizer.end_id]])
        if len(response) > max_tokens:
            target_ids = response[: max_tokens + self.is_turn_causal]
        response_features = self.build_response(context, target_ids[:-1])
        turn, order = response_features[0, TURN], context[-1, ORDER]
        return Example(
            context,
            response_features,
            target_ids.astype(np.int64),
            [
                make_segment_features(
                    np.concatenate([start, token_ids[:max_tokens]]), CANDIDATE_ROLE, turn, segment, order
                )
                for segment, token_ids in enumerate(candidates, FIRST_CANDIDATE_SEGMENT)
            ],
        )


def make_segment_features(
    token_ids: IntArray, role: int, turn: int, segment: int, order: int, first_position: int = 0
) -> IntArray:
    """Return the features of one utterance: [tokens, FEATURE_COUNT]. Only in a response does ORDER increase."""
    features = np.empty((len(token_ids), FEATURE_COUNT), np.int64)
    features[:] = 0, role, turn, 0, segment, order
    features[:, TOKEN] = token_ids
    features[:, POSITION] = np.arange(first_position, first_position + len(token_ids))
    if segment == RESPONSE_SEGMENT:
        features[:, ORDER] += features[:, POSITION]
    return features
