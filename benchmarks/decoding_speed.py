"""Batched decoding with a KV cache, compared with decoding one context at a time without it."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

import galaxy_model
from galaxy_data.task_data.store import load_task_split
from galaxy_model.data.collation import collate_inputs
from galaxy_model.data.examples import Example
from galaxy_model.dialog.target_codec import build_gold_exchanges
from galaxy_model.inference.generation import BeamSearchConfig, Decoder
from galaxy_model.inference.responder import Responder

_DIALOG_COUNT = 60
# The baseline is slow, so it decodes only every tenth context.
_BASELINE_STRIDE = 10


@torch.inference_mode()
def decode_without_cache(model: galaxy_model.Model, context: np.ndarray, max_tokens: int) -> list[int]:
    transformer, token_ids = model.transformer, []
    while len(token_ids) < max_tokens:
        response = model.example_builder.build_response(context, np.array(token_ids, np.int64))
        with model.device_context.autocast():
            output = transformer(collate_inputs([Example(context, response)], model.device_context))
            acts = transformer.act_head(output.contexts).sigmoid()
            next_tokens = transformer.compute_token_logits(output.responses[None], acts[None], output.copy_sources)
        next_id = int(next_tokens.token_ids[next_tokens.logits[0, -1].argmax()])
        if next_id == model.run.tokenizer.end_id:
            break
        token_ids.append(next_id)
    return token_ids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a fine-tuned run")
    model = galaxy_model.load(parser.parse_args().run)
    ((task, corpus_record),) = model.run.record.corpora.items()
    codec = Responder(model).codec
    dialogs = load_task_split(task, "validation", Path(corpus_record.path)).dialogs
    contexts = [
        model.example_builder.build_context(codec.encode_history(exchanges[:index], exchange.user))
        for exchanges in map(build_gold_exchanges, dialogs[:_DIALOG_COUNT])
        for index, exchange in enumerate(exchanges)
    ]
    config = BeamSearchConfig(model.example_builder.context_config.utterance_tokens)

    start_time = time.perf_counter()
    cached_responses = Decoder(model.transformer, model.example_builder, config, model.device_context).generate(
        contexts
    )
    cached_throughput = len(cached_responses) / (time.perf_counter() - start_time)
    start_time = time.perf_counter()
    baseline_responses = [
        decode_without_cache(model, context, config.max_tokens) for context in contexts[::_BASELINE_STRIDE]
    ]
    baseline_throughput = len(baseline_responses) / (time.perf_counter() - start_time)

    speedup = cached_throughput / baseline_throughput
    pairs = zip(cached_responses[::_BASELINE_STRIDE], baseline_responses, strict=True)
    equal_count = sum(cached == baseline for cached, baseline in pairs)
    print(f"cached: {cached_throughput:.1f} turns/s, uncached: {baseline_throughput:.2f}, ratio: {speedup:.1f}x")
    print(f"{equal_count} of {len(baseline_responses)} are equal")


if __name__ == "__main__":
    main()
