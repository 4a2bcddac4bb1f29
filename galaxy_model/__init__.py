"""A compact GALAXY. `galaxy_model.load(run)` opens a trained run."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from galaxy_model.inference.api import Model, Tagger, load

__all__ = ["Model", "Tagger", "load"]


def __getattr__(name: str) -> Any:
    """Import the public names on first use, because importing torch takes seconds."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from galaxy_model.inference import api

    return getattr(api, name)
