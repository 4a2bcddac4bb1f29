"""The public entry point `galaxy_model.load`."""

from pathlib import Path

from galaxy_model.artifacts.records import is_tagger_run
from galaxy_model.artifacts.run_directory import locate_run
from galaxy_model.artifacts.runs import TaggerRun
from galaxy_model.inference.model import Model, load_model
from galaxy_model.inference.tagger import Tagger

__all__ = ["Model", "Tagger", "load"]


def load(run: str | Path, device: str = "auto") -> Model | Tagger:
    """Open a run directory, or a Hub repository with the same files.

    A transformer runs on `device`: auto, cpu, cuda or mps. An act tagger always runs on the CPU.
    """
    directory = locate_run(run)
    return Tagger(TaggerRun.open(directory)) if is_tagger_run(directory) else load_model(directory, device)
