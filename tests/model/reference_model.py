"""An unbatched, uncached reference implementation that shares only the weights with the optimized transformer."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from galaxy_model.modeling.features import CONTEXT_SEGMENT, POSITION, RESPONSE_SEGMENT, SEGMENT, TOKEN, TURN


def separate_examples(examples):
    """Give each example its whole context, in place of attending to the example before it."""
    separated = []
    for example in examples:
        history = [separated[-1].context, separated[-1].response] if example.is_continuation else []
        separated.append(
            replace(example, context=np.concatenate([*history, example.context]), is_continuation=False)
        )
    return separated


def compute_hidden_states(transformer, context, suffix=None, block_count=None):
    """Run every token of `context` and `suffix` through the blocks, with a mask that does not read ORDER."""
    features = torch.as_tensor(context if suffix is None else np.concatenate([context, suffix]))
    indices, is_unilm = torch.arange(len(features)), transformer.mask == "unilm"
    groups = (indices >= len(context)) if is_unilm else (features[:, POSITION] == 0).cumsum(0)
    is_bidirectional = (groups[:, None] == groups) & (features[:, SEGMENT] != RESPONSE_SEGMENT)
    is_visible = (indices[:, None] >= indices) | is_bidirectional
    turn_distances, head_count = (
        (features[:, TURN, None] - features[None, :, TURN]).abs(),
        transformer.config.heads,
    )
    slopes = [2 if is_unilm else 12 ** (1 - head / (head_count - 1)) for head in range(head_count)]
    hidden = transformer.embedding_norm(
        sum(
            getattr(transformer, f"{name}_embedding")(features[:, column])
            for column, name in enumerate(("token", "role", "turn", "position"))
            if is_unilm or name != "turn"
        )
    )
    for block in transformer.blocks[:block_count]:
        projections = (
            linear(hidden).chunk(transformer.config.heads, -1) for linear in (block.query, block.key, block.value)
        )
        head_outputs = []
        for slope, queries, keys, values in zip(slopes, *projections, strict=True):
            weights = (
                (queries @ keys.T / math.sqrt(keys.shape[1])).exp() * (1.0 + turn_distances) ** -slope * is_visible
            )
            head_outputs.append(weights / weights.sum(1, keepdim=True) @ values)
        hidden = block.attention_norm(hidden + block.attention_output(torch.cat(head_outputs, 1)))
        hidden = block.mlp_norm(hidden + block.mlp_down(functional.gelu(block.mlp_up(hidden))))
    return hidden


def compute_act_probabilities(transformer, context):
    return transformer.act_head(
        compute_hidden_states(transformer, context)[np.flatnonzero(context[:, POSITION] == 0)[-1]]
    ).sigmoid()


def compute_selection_probabilities(transformer, example):
    hidden = [
        compute_hidden_states(transformer, example.context, candidate)[len(example.context)]
        for candidate in example.candidates
    ]
    return transformer.selection_head(torch.stack(hidden))[:, 0].sigmoid()


def compute_token_probabilities(transformer, context, response):
    """Return next-token distributions: [response tokens, vocab size]. A VAE uses its prior, as in inference."""
    hidden = compute_hidden_states(transformer, context, response)[len(context) :]
    if transformer.act_condition is not None:
        hidden = hidden + transformer.act_condition(compute_act_probabilities(transformer, context))
    weights = (transformer.lm_head(hidden) @ transformer.token_embedding.weight.T + transformer.lm_bias).exp()
    if pointer := transformer.pointer:
        weights = weights * pointer.generatable_mask
        sources = compute_hidden_states(transformer, context, block_count=-1)
        for index in np.flatnonzero(context[:, SEGMENT] == CONTEXT_SEGMENT):
            is_continuation = response[:, TOKEN] == context[index - 1, TOKEN]
            if context[index, POSITION] == 0:
                is_continuation = response[:, POSITION] == 0
            bonus = pointer.continuation_bonus(hidden)[:, 0] * torch.as_tensor(is_continuation)
            turn_weight = (
                1 if transformer.mask == "unilm" else (1.0 + response[0, TURN] - context[index, TURN]) ** -4
            )
            scores = pointer.query(hidden) @ pointer.key(sources[index]) / 8 + bonus
            weights[:, context[index, TOKEN]] += turn_weight * scores.exp()
    return weights / weights.sum(1, keepdim=True) + 1e-12


def compute_target_probabilities(transformer, example):
    probabilities = compute_token_probabilities(transformer, example.context, example.response)
    return probabilities[range(len(example.target_ids)), example.target_ids]


def compute_losses(transformer, batch, selection_examples):
    """Return L_RS on `selection_examples`, and L_RG and L_DA on `batch`."""
    selection_loss = generation_loss = act_loss = 0
    for example in selection_examples:
        positive, negative = compute_selection_probabilities(transformer, example)
        selection_loss = selection_loss - positive.log() - (1 - negative).log()
    for example in batch:
        token_losses, state_length = (
            -compute_target_probabilities(transformer, example).log(),
            example.state_token_count,
        )
        generation_loss = (
            generation_loss + 3 * token_losses[:state_length].sum() + token_losses[state_length:].sum()
        )
        for act, probability in enumerate(compute_act_probabilities(transformer, example.context)):
            if example.coverage_bitmask >> act & 1:
                act_loss = act_loss - (probability if example.act_bitmask >> act & 1 else 1 - probability).log()
    return (
        selection_loss / len(selection_examples),
        generation_loss / sum(len(example.target_ids) for example in batch),
        act_loss / sum(example.coverage_bitmask != 0 for example in batch),
    )


@torch.no_grad()
def run_beam_search(transformer, example_builder, context, beam_count, max_tokens):
    beams, end_id = [([], 0.0)], example_builder.tokenizer.end_id
    for _ in range(max_tokens):
        candidates = []
        for token_ids, score in beams:
            if token_ids[-1:] == [end_id]:
                candidates.append((token_ids, score))
                continue
            response = example_builder.build_response(context, np.array(token_ids, int))
            scores = score + compute_token_probabilities(transformer, context, response)[-1].log().double()
            candidates += [([*token_ids, token_id], total) for token_id, total in enumerate(scores.tolist())]
        beams = sorted(candidates, key=lambda beam: -beam[1] / len(beam[0]))[:beam_count]
    return [token_id for token_id in beams[0][0] if token_id != end_id]
