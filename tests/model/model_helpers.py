"""Small models, training options and metric readers shared by the model tests."""

import json

import galaxy_data
from galaxy_data.config.catalog import load_catalog
from galaxy_model.config import ContextConfig, RuntimeConfig
from galaxy_model.data.examples import ExampleBuilder
from galaxy_model.data.tokenizer import DialogTokenizer
from galaxy_model.runtime.devices import DeviceContext

TOKENIZER = DialogTokenizer.train_on_texts(["made up words"])
SHORT_RUN_OPTIONS = {"preset": "tiny", "steps": 3, "batch_size": 4, "quiet": True}


def create_example_builder(mask, **limits):
    limits = {"context_tokens": 90 if mask == "unilm" else 200, "utterance_tokens": 20} | limits
    return ExampleBuilder(TOKENIZER, ContextConfig(mask=mask, **limits))


def create_cpu_context(precision="fp32", micro_batch_tokens=None):
    return DeviceContext.create(
        RuntimeConfig(device="cpu", precision=precision, micro_batch_tokens=micro_batch_tokens)
    )


def fine_tune(output_directory, task, **options):
    defaults = {"preset": "tiny", "steps": 2, "batch_size": 6, "raw": load_catalog()[task].sample_directory}
    return galaxy_data.train(output_directory, task=task, quiet=True, **defaults | options).directory


def read_metrics(run_directory, split="train"):
    entries = map(json.loads, (run_directory / "metrics.jsonl").read_bytes().splitlines())
    return [entry for entry in entries if entry["split"] == split]
