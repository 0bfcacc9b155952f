"""The tuned forms for CPUs. A module loads on first use, so the plain forms never import Numba."""

from typing import TYPE_CHECKING

from rsmdist.kernels.switch import on_first_use

if TYPE_CHECKING:
    from . import (
        annealing,
        batch,
        binary,
        dense,
        distances,
        layers,
        patches,
        random,
        simd,
        subsets,
        update,
    )

__all__ = [
    "annealing",
    "batch",
    "binary",
    "dense",
    "distances",
    "layers",
    "patches",
    "random",
    "simd",
    "subsets",
    "update",
]
__getattr__ = on_first_use(__name__, __all__)
