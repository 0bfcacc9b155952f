"""The tuned forms for CPUs. A module loads on first use, so the plain forms never import Numba."""

import threading
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import annealing, batch, binary, dense, distances, patches, random, update

__all__ = ["annealing", "batch", "binary", "dense", "distances", "patches", "random", "update"]
_loading = threading.RLock()  # two threads that enter Numba's circular imports can both fail


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _loading:
        return import_module(f"{__name__}.{name}")
