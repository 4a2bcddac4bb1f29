"""The pre-training recipe, on UniDA and UnDial."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from rich.progress import Progress

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.acts import ACTS, acts_to_bitmask
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_model.artifacts.records import BenchmarkExposure, CorpusRecord, RunRecord
from galaxy_model.artifacts.runs import Run
from galaxy_model.config import MAX_TARGET_TOKENS, TrainConfig
from galaxy_model.data.collation import group_into_sequences
from galaxy_model.data.datasets import ExampleDataset, IndexedShard, ItemDataset, MixtureSampler
from galaxy_model.data.examples import Example, ExampleBuilder, drop_responses
from galaxy_model.data.loading import (
    ExclusionFilter,
    iterate_training_texts,
    load_example_dataset,
    select_held_out_signatures,
)
from galaxy_model.dialog.target_codec import collect_special_tokens
from galaxy_model.inference.prediction import predict_batch
from galaxy_model.modeling.transformer import GalaxyTransformer
from galaxy_model.runtime.choices import Mask, Method
from galaxy_model.runtime.devices import DeviceContext
from galaxy_model.training.annotated_dataset import AnnotatedDataset, AnnotatedDialogs, has_task_annotations
from galaxy_model.training.initialization import WeightInitializer
from galaxy_model.training.recipe import BenchmarkSources


class PretrainingRecipe:
    def __init__(
        self,
        corpora: Mapping[str, Corpus],
        settings: TrainConfig,
        parents: Mapping[str, Run],
        benchmark_sources: BenchmarkSources,
        device_context: DeviceContext,
        progress: Progress,
    ) -> None:
        """`corpora` maps run record keys to corpora of either kind; `parents` may have `init` and `teacher`."""
        if (settings.method == Method.PSEUDO_LABEL) != ("teacher" in parents):
            raise GalaxyError(
                "--method pseudo-label and --teacher RUN go together. Train the teacher with --labeled-share 1"
            )
        self._corpora, self._settings = corpora, settings.resolve_defaults()
        self._device_context, self._progress = device_context, progress
        self._excluded_sources = frozenset(
            source for benchmark in settings.without_benchmarks for source in benchmark_sources[benchmark]
        )
        texts = iterate_training_texts(list(corpora.values()), self._excluded_sources)
        self._initializer = WeightInitializer(settings.preset, parents.get("init"), texts)
        self.tokenizer = self._initializer.tokenizer
        teacher = parents.get("teacher")
        if teacher and (teacher.tokenizer.digest, teacher.record.settings.mask) != (
            self.tokenizer.digest,
            settings.mask,
        ):
            raise GalaxyError(
                "the teacher has another tokenizer or mask; train it with the same settings and corpora"
            )
        self._example_builder = ExampleBuilder(self.tokenizer, self._settings)

        datasets = self._load_datasets("train")
        if not any(datasets.values()):
            raise GalaxyError(
                "no training example is left: the train splits are empty, or all in them is excluded"
            )
        exchanges = [
            exchange
            for dataset in self._merge_by_kind(datasets)
            for dialogs in self._group_annotated_dialogs(dataset)
            for exchange in dialogs.sample_exchanges()
        ]
        if teacher:  # It must be able to read every input of its student.
            self.tokenizer = teacher.tokenizer
        elif exchanges:
            self.tokenizer = self.tokenizer.with_special_tokens(collect_special_tokens(exchanges))
        self._sampler = self._create_sampler(datasets)
        validation_sampler = self._create_sampler(self._load_datasets("validation"))
        self.validation_examples = validation_sampler.sample_examples(self._settings.validation_examples)
        self._teacher = teacher.load_transformer().to(device_context.device) if teacher else None
        self.extra_files: dict[str, bytes] = {}
        self.record = RunRecord(
            shape=self._initializer.transformer_config,
            settings=self._settings,
            corpora={
                name: CorpusRecord(
                    path=str(corpus.directory.resolve()),
                    fingerprint=corpus.manifest.fingerprint,
                    examples=len(datasets[name]),
                    dialogs_left_out=sum(shard.excluded_dialog_count for shard in datasets[name].shards),
                )
                for name, corpus in corpora.items()
            },
            benchmarks=self._compute_exposure(datasets, parents, benchmark_sources),
            parents={role: parent.weights_digest for role, parent in parents.items()},
        )

    def initialize_weights(self, transformer: GalaxyTransformer) -> None:
        self._initializer.initialize(transformer, self.tokenizer, self._sampler.sample_examples)

    def sample_batch(self, step: int) -> list[Example]:
        settings = self._settings
        examples = self._sampler.sample_batch(step, settings.batch_size, settings.seed)
        draws = np.random.default_rng([settings.seed, step, 2]).random(len(examples))
        examples = [
            example.truncate_context(settings.short_context_tokens)
            if draw < settings.short_context_share and settings.mask == Mask.UNILM
            else example
            for example, draw in zip(examples, draws, strict=True)
        ]
        return _add_pseudo_labels(self._teacher, examples, self._device_context) if self._teacher else examples

    def _load_datasets(self, split: str) -> dict[str, ExampleDataset]:
        return {
            name: load_example_dataset(
                corpus, split, self._example_builder, self._progress, self._create_exclusion_filter(name, split)
            )
            for name, corpus in self._corpora.items()
        }

    def _create_exclusion_filter(self, corpus_name: str, split: str) -> ExclusionFilter:
        """A train split excludes the held-out dialogs of the other corpora, and those of `without_benchmarks`."""
        signature_shards = select_held_out_signatures(
            self._corpora, corpus_name, self._settings.without_benchmarks
        )
        return ExclusionFilter(signature_shards if split == "train" else (), self._excluded_sources)

    def _group_annotated_dialogs(self, dataset: ExampleDataset) -> list[AnnotatedDialogs]:
        shards_by_source: defaultdict[str, list[IndexedShard]] = defaultdict(list)
        for shard in dataset.shards:
            if (
                self._settings.task_target_share
                and len(shard.response_turns)
                and has_task_annotations(shard.source)
            ):
                shards_by_source[shard.source_name].append(shard)
        return list(map(AnnotatedDialogs, shards_by_source.values()))

    def _merge_by_kind(self, datasets: Mapping[str, ExampleDataset]) -> list[ExampleDataset]:
        """Return the labeled and the unlabeled dataset."""
        shards: dict[str, list[IndexedShard]] = {"unida": [], "undial": []}
        for name, dataset in datasets.items():
            shards[self._corpora[name].manifest.corpus] += dataset.shards
        return [ExampleDataset(kind_shards, self._example_builder) for kind_shards in shards.values()]

    def _create_sampler(self, datasets: Mapping[str, ExampleDataset]) -> MixtureSampler:
        """Task targets come from each annotated source in proportion to the square root of its size."""
        settings, (labeled, unlabeled) = self._settings, self._merge_by_kind(datasets)
        labeled_share = settings.labeled_share if labeled and unlabeled else float(bool(labeled))
        target_config = settings.apply_overrides(
            {"utterance_tokens": max(settings.utterance_tokens, MAX_TARGET_TOKENS)}
        )
        target_builder = ExampleBuilder(self.tokenizer, target_config, has_task_targets=True)
        weighted_datasets: list[tuple[ItemDataset, float]] = []
        for dataset, share in ((labeled, labeled_share), (unlabeled, 1 - labeled_share)):
            annotated = [
                AnnotatedDataset(dialogs, target_builder, settings.value_hints)
                for dialogs in self._group_annotated_dialogs(dataset)
            ]
            target_share, sizes = settings.task_target_share * bool(annotated), np.sqrt(list(map(len, annotated)))
            weighted_datasets.append((dataset, share * (1 - target_share)))
            weighted_datasets += zip(annotated, (share * target_share * sizes / sizes.sum()).tolist(), strict=True)
        return MixtureSampler(
            [(dataset, weight) for dataset, weight in weighted_datasets if weight and len(dataset)]
        )

    def _compute_exposure(
        self,
        datasets: Mapping[str, ExampleDataset],
        parents: Mapping[str, Run],
        benchmark_sources: BenchmarkSources,
    ) -> dict[str, BenchmarkExposure]:
        exposure = {}
        for benchmark, sources in benchmark_sources.items():
            inherited = [
                parent.record.benchmarks.get(benchmark, BenchmarkExposure()) for parent in parents.values()
            ]
            manifests = [
                corpus.manifest
                for name, corpus in self._corpora.items()
                if not corpus.manifest.is_synthetic
                and any(shard.source_name in sources for shard in datasets[name].shards)
            ]
            exposure[benchmark] = BenchmarkExposure(
                train=bool(manifests) or any(parent.train for parent in inherited),
                test=any(not manifest.benchmarks[benchmark].checked for manifest in manifests)
                or any(parent.test for parent in inherited),
            )
        return exposure


def _add_pseudo_labels(
    teacher: GalaxyTransformer, examples: list[Example], device_context: DeviceContext
) -> list[Example]:
    indices = [
        index
        for sequence in group_into_sequences(examples)
        if not all(examples[index].coverage_bitmask for index in sequence)
        for index in sequence
    ]
    predictions = predict_batch(teacher, drop_responses([examples[index] for index in indices]), device_context)
    is_predicted = predictions.acts.probabilities >= teacher.act_threshold.item()
    bitmasks = dict(zip(indices, (is_predicted @ (1 << np.arange(len(ACTS)))).tolist(), strict=True))
    return [
        example
        if example.coverage_bitmask
        else replace(example, act_bitmask=bitmasks[index], coverage_bitmask=acts_to_bitmask(ACTS))
        for index, example in enumerate(examples)
    ]
