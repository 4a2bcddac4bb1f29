"""Resolves the source options of a build into sources and their input files."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from galaxy_data.cleaning.source_rules import SourceRules
from galaxy_data.common.errors import GalaxyError, prefix_errors
from galaxy_data.common.paths import PathLike, get_raw_directory
from galaxy_data.config.act_maps import ActMap
from galaxy_data.config.build import BuildConfig
from galaxy_data.config.catalog import CorpusName, SourceSpec, load_catalog
from galaxy_data.corpus_format.manifest import Manifest
from galaxy_data.inputs.files import InputFile, find_files, is_nonempty_path
from galaxy_data.pipeline.stored_sources import (
    StoredSource,
    create_custom_source,
    is_stored_corpus,
    open_stored_sources,
)
from galaxy_data.readers.base import load_reader

SourceChoice = Iterable[str] | Mapping[str, PathLike | None]
"""`NAME` or `NAME=PATH` strings, or a mapping from name to path."""
_NOT_SELECTED, _NOT_REDISTRIBUTABLE = "not selected", "not redistributable"


@dataclass(frozen=True)
class SourceInput:
    """A source's rules, and the `files` under `root` that its reader matches."""

    rules: SourceRules
    root: Path
    files: list[InputFile]

    @property
    def source(self) -> SourceSpec:
        return self.rules.source


@dataclass
class SourceSelection:
    is_sample: bool
    """Whether catalog sources are read from the bundled samples."""
    inputs: list[SourceInput] = field(default_factory=list)
    stored: list[StoredSource] = field(default_factory=list)
    benchmarks: list[SourceInput] = field(default_factory=list)
    """Sources whose validation and test dialogs are excluded from the train split. One may occur twice."""
    excluded: list[SourceInput] = field(default_factory=list)
    """The `--exclude` inputs, all of whose dialogs are excluded from the train split."""
    omitted_sources: dict[str, str] = field(default_factory=dict)
    """The reason why each remaining source of the corpus is not built, by source name."""

    @property
    def source_names(self) -> list[str]:
        return [item.source.name for item in self.stored] + [item.source.name for item in self.inputs]

    @property
    def is_synthetic(self) -> bool:
        """Whether every dialog of the build is made up."""
        has_real_input = bool(self.inputs) and not self.is_sample
        return not has_real_input and all(item.corpus.manifest.is_synthetic for item in self.stored)

    def list_omitted_sources(self) -> dict[str, str]:
        """Return the manifest's `left_out`. A corpus without catalog sources does not list those not selected."""
        names, reasons = self.source_names, dict(self.omitted_sources)
        for item in self.stored:
            reasons |= {
                name: reason
                for name, reason in item.corpus.manifest.left_out.items()
                if reasons.get(name) == _NOT_SELECTED
            }
        has_catalog_source = not load_catalog().keys().isdisjoint(names)
        return {
            name: reason
            for name, reason in reasons.items()
            if name not in names and (has_catalog_source or reason != _NOT_SELECTED)
        }

    def was_checked(self, manifest: Manifest, benchmark: str) -> bool:
        """Whether a stored corpus was checked against `benchmark`. A check against samples is no real one."""
        entry = manifest.benchmarks.get(benchmark)
        return entry is not None and entry.checked and manifest.is_synthetic <= self.is_synthetic


@dataclass(frozen=True)
class SourceLocator:
    """Supplies the default directory of a catalog source, for when no path is given."""

    raw: Path | None
    sample: bool

    def get_directory(self, source: SourceSpec) -> Path:
        return source.sample_directory if self.sample else get_raw_directory(self.raw) / source.name


def list_checked_sources(source_names: Collection[str]) -> list[SourceSpec]:
    """Return the benchmarks, and the other catalog sources that are known to overlap one of `source_names`.

    An overlap holds in both directions, whichever source declares it.
    """
    catalog = load_catalog()
    declared_names = {other for name in source_names if name in catalog for other in catalog[name].overlaps}
    return [
        source
        for name, source in catalog.items()
        if source.benchmark
        or (name not in source_names and (name in declared_names or set(source.overlaps) & set(source_names)))
    ]


def list_sources_to_download(
    corpus: CorpusName, requested: dict[str, Path | None], config: BuildConfig
) -> list[SourceSpec]:
    """Return the sources that the build reads from the cache and, if there are any, those to check against."""
    cached_names = [
        name
        for name, source in load_catalog().items()
        if source.corpus == corpus
        and (not requested or (name in requested and not requested[name]))
        and source.redistributable >= config.redistributable
    ]
    checked_sources = list_checked_sources([*cached_names, *requested]) if cached_names else []
    return [
        source
        for name, source in load_catalog().items()
        if name in cached_names or (source in checked_sources and not requested.get(name))
    ]


def select_sources(
    corpus: CorpusName,
    requested: dict[str, Path | None],
    locator: SourceLocator,
    config: BuildConfig,
    act_map: PathLike | None,
    exclude: Sequence[PathLike],
    allow_missing: bool,
) -> SourceSelection:
    """Locate the input files and stored corpora of a build.

    `requested` comes from `parse_sources`; if it is empty, all sources of `corpus` are selected. A name that is
    not in the catalog is a custom source, whose labels the `act_map` file maps.
    """
    if locator.raw and locator.sample:
        raise GalaxyError("give --raw or --sample, not both")
    if locator.raw and not locator.raw.is_dir():
        raise GalaxyError(f"--raw {locator.raw}: no such directory")
    corpus_sources = {name: source for name, source in load_catalog().items() if source.corpus == corpus}
    paths = {name: path for name, path in requested.items() if not is_stored_corpus(path)}
    selection, missing = SourceSelection(locator.sample), []
    for name, source in corpus_sources.items():
        if requested and name not in paths:
            selection.omitted_sources[name] = _NOT_SELECTED
        elif config.redistributable and not source.redistributable:
            if name in paths:
                raise GalaxyError(f"--redistributable excludes {name}, whose terms are: {source.licence}")
            selection.omitted_sources[name] = _NOT_REDISTRIBUTABLE
        elif (path := paths.get(name)) or is_nonempty_path(locator.get_directory(source)):
            source_act_map = ActMap.load(name) if corpus == "unida" else None
            selection.inputs.append(
                create_source_input(source, path or locator.get_directory(source), config, source_act_map)
            )
        else:
            selection.omitted_sources[name] = "not found"
            if name in paths or not (source.optional or allow_missing):
                missing.append(source)
    custom_paths = {name: path for name, path in paths.items() if name not in corpus_sources}
    if act_map and not custom_paths:
        raise GalaxyError("--act-map is for your own data: add --source NAME=PATH")
    for name, path in custom_paths.items():
        selection.inputs.append(_create_custom_input(corpus, name, path, config, act_map))
    for name, path in requested.items():
        if path and name not in paths:
            _add_stored_sources(selection, open_stored_sources(corpus, name, path, config), config)
    if missing or not selection.source_names:
        missing = missing or list(corpus_sources.values())
        instructions = "".join(f". For {source.name}, {source.manual}" for source in missing if source.manual)
        raise GalaxyError(
            f"not found in {locator.get_directory(missing[0]).parent}: "
            f"{', '.join(source.name for source in missing)}. Put each in a subdirectory with its name, "
            f"give --source NAME=PATH, or skip them with --allow-missing{instructions}"
        )
    if unknown := set(config.fractions) - {*corpus_sources, *requested, *selection.source_names}:
        raise GalaxyError(f"a fraction is set for {min(unknown)!r}, which is not a source of this build")

    for source in list_checked_sources(selection.source_names):
        if is_nonempty_path(root := paths.get(source.name) or locator.get_directory(source)):
            selection.benchmarks.append(create_source_input(source, root, config, skip_filters=True))
            if source.corpus == "undial":
                # UnDial's filters cut dialogs, and a segment can match where its whole dialog does not.
                selection.benchmarks.append(create_source_input(source, root, BuildConfig()))
    for number, exclude_path in enumerate(exclude, 1):
        source = create_custom_source(f"exclude{number}", config)
        selection.excluded.append(create_source_input(source, Path(exclude_path), config, skip_filters=True))
    return selection


def _add_stored_sources(selection: SourceSelection, sources: list[StoredSource], config: BuildConfig) -> None:
    """Add the `sources` of one corpus to `selection`, except those that `config.redistributable` excludes."""
    corpus = sources[0].corpus
    excluded_names = corpus.manifest.restricted_sources if config.redistributable else []
    if all(item.source.name in excluded_names for item in sources):
        raise GalaxyError(f"--redistributable excludes every selected source of {corpus.directory}")
    selection.stored += [item for item in sources if item.source.name not in excluded_names]
    selection.omitted_sources |= dict.fromkeys(excluded_names, _NOT_REDISTRIBUTABLE)


def parse_sources(sources: SourceChoice) -> dict[str, Path | None]:
    """Map each lowercase source name to its path, or to None if no path is given."""
    if isinstance(sources, Mapping):
        pairs = list(sources.items())
    else:
        values = [sources] if isinstance(sources, str) else sources
        pairs = [(name, path) for name, _, path in (value.partition("=") for value in values)]
    requested: dict[str, Path | None] = {}
    for name, path in pairs:
        name = name.strip().lower()
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", name) or (name.count(".") and not path):
            raise GalaxyError(
                f"--source takes NAME or NAME=PATH; NAME must consist of letters, digits, _ and -, got {name!r}"
            )
        if name in requested:
            raise GalaxyError(f"--source {name} is given twice; put its files in one directory")
        requested[name] = Path(path).expanduser() if path else None
    return requested


def create_source_input(
    source: SourceSpec, root: Path, config: BuildConfig, act_map: ActMap | None = None, skip_filters: bool = False
) -> SourceInput:
    """Find the files of `source` under `root`. `skip_filters`, like an `act_map`, disables the noise filters."""
    profile = None if skip_filters or act_map else config.profiles[source.profile]
    with prefix_errors(source.name):
        files = find_files(root, load_reader(source.reader).files)
    return SourceInput(SourceRules(source, config.language, profile, act_map, config.masking), root, files)


def _create_custom_input(
    corpus: CorpusName, name: str, path: Path | None, config: BuildConfig, act_map: PathLike | None
) -> SourceInput:
    if name in load_catalog():
        source_corpus = load_catalog()[name].corpus
        raise GalaxyError(
            f"{name} is a source of build-{source_corpus}" if source_corpus else f"{name} is only a benchmark"
        )
    if path is None:
        source_names = ", ".join(source.name for source in load_catalog().values() if source.corpus == corpus)
        raise GalaxyError(
            f"unknown source {name!r}. The sources are {source_names}; for your own data give {name}=PATH"
        )
    if corpus == "unida" and not act_map:
        raise GalaxyError(f"{name}: your own labels need --act-map FILE; unlabeled logs go to build-undial")
    custom_act_map = ActMap.from_toml(Path(act_map)) if act_map else None
    return create_source_input(create_custom_source(name, config), path, config, custom_act_map)
