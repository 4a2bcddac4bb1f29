"""Build the UniDA and UnDial dialog corpora, and train GALAXY on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from galaxy_data.common.errors import GalaxyError

if TYPE_CHECKING:
    from galaxy_data.corpus_tools.export import export
    from galaxy_data.corpus_tools.inspect import inspect
    from galaxy_data.corpus_tools.verify import verify
    from galaxy_data.pipeline.build import build_undial, build_unida
    from galaxy_data.pipeline.fetch import fetch
    from galaxy_data.pipeline.preview import preview
    from galaxy_data.pipeline.sources import sources
    from galaxy_data.workflows.chat import chat
    from galaxy_data.workflows.demo import demo
    from galaxy_data.workflows.evaluate import evaluate
    from galaxy_data.workflows.label import label
    from galaxy_data.workflows.tag import tag
    from galaxy_data.workflows.train import train

__all__ = [
    "GalaxyError",
    "build_undial",
    "build_unida",
    "chat",
    "demo",
    "evaluate",
    "export",
    "fetch",
    "inspect",
    "label",
    "preview",
    "sources",
    "tag",
    "train",
    "verify",
]

_FUNCTION_MODULES = {
    "build_undial": "pipeline.build",
    "build_unida": "pipeline.build",
    "chat": "workflows.chat",
    "demo": "workflows.demo",
    "evaluate": "workflows.evaluate",
    "export": "corpus_tools.export",
    "fetch": "pipeline.fetch",
    "inspect": "corpus_tools.inspect",
    "label": "workflows.label",
    "preview": "pipeline.preview",
    "sources": "pipeline.sources",
    "tag": "workflows.tag",
    "train": "workflows.train",
    "verify": "corpus_tools.verify",
}


def __getattr__(name: str) -> Any:
    """Import a public function on first use, so that `--help` imports neither Arrow nor torch."""
    if name not in _FUNCTION_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"galaxy_data.{_FUNCTION_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
