"""A user's descriptor: a function from an RGB array to a matrix with a row for each descriptor."""

import numpy as np

from rsmdist.errors import InputError
from rsmdist.features.settings import Described, Describer
from rsmdist.plugins import Plugin


class OwnDescriber(Describer):
    meaning, placed = "The user's own.", False

    code: Plugin

    @property
    def rgb(self) -> bool:
        return True

    def describe(self, image: np.ndarray, projection: np.ndarray | None = None) -> Described:
        with self.code.running() as function:
            given = function(image.copy())
            if isinstance(given, tuple) and len(given) == 2:
                raise InputError(f"{self.kind} must give the descriptors alone, and no pair.")
            found = np.asarray([] if given is None else given)
        if not found.size:
            found = np.empty((0, 0), np.uint8)
        if found.ndim != 2 or found.dtype.kind not in "buif" or not np.isfinite(found).all():
            raise InputError(
                f"{self.kind} must give a matrix of finite numbers with a row for each descriptor, "
                f"or None, but gave {found.dtype} in the shape {found.shape}."
            )
        narrow = found.dtype.kind == "b" or found.dtype == np.uint8
        positions = np.zeros((len(found), 2), np.uint8)
        return Described(found.astype(np.uint8 if narrow else np.float32), positions)
