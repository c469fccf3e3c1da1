"""Studies: many worlds, each beside its control, stored so that they can be resumed."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """`thesis`, the ready-made studies, which load on first use as they build on this package."""
    if name != "thesis":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("abm_recourse.replications.thesis")
