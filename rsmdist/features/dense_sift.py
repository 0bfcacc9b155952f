"""Upright SIFT on a grid, at several scales.

Neighbouring descriptors share their cells: each is a few samples of eight orientation planes that
were blurred once with a triangle filter, which is SIFT's bilinear binning.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from rsmdist.features.settings import Described, Describer
from rsmdist.features.sift import positions_of
from rsmdist.settings import Count, Limits, setting

CELL = 4  # pixels; each scale resizes the image to make its cells this wide
FLAT = 12.0  # a patch whose cells hold less gradient than this is noise, and becomes all zeros
CAP = 0.2  # on each value of a descriptor of unit length, so that no single edge rules it
LENGTH = 512.0  # of a descriptor, as it is rounded to bytes
GREY = 128.0  # the byte of an opponent channel where there is no colour
_TRIANGLE = (1 - np.abs(np.arange(1 - CELL, CELL, dtype=np.float32)) / CELL) / CELL
_BELL = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)  # SIFT's Gaussian window, at the cells' centres
_WINDOW = np.outer(_BELL, _BELL).repeat(8).astype(np.float32)


class DenseSift(Describer):
    meaning = "SIFT on a grid, at several scales. Slower, and more accurate."
    dense = True
    distances = True
    uses_gpu = True

    kind: str = "dense-sift"
    root: bool = setting(default=True)
    step: Count = setting("Pixels between dense descriptors.", default=6)
    sizes: Annotated[Sequence[Annotated[int, Limits(ge=2, le=256)]], Limits(ge=1, le=16)] = setting(
        "Pixels in a dense descriptor's cell, for each scale. Only a nested list is an axis.",
        default=(4, 6, 8, 12),
    )
    colour: bool = setting(
        "`dense-sift`: a further wing of colour words, from a codebook a quarter the size.",
        default=False,
    )

    @property
    def coloured(self) -> bool:
        return self.colour

    def describe(self, image: np.ndarray, projection: np.ndarray | None = None) -> Described:
        return self.describe_on("cpu", image)

    def describe_on(self, device: str, image: np.ndarray, learnt: Any = None) -> Described:
        """128 dimensions, and with colour 32 more: two opponent channels in each cell."""
        import cv2

        from rsmdist.kernels.patches import Grid, dense_sift, grid_colours

        width = 128 + 32 * self.colour
        found = [Described(np.empty((0, width), np.uint8), np.empty((0, 2), np.uint8))]
        for size in self.sizes:
            shape = round(image.shape[1] * CELL / size), round(image.shape[0] * CELL / size)
            if min(shape) <= 3 * CELL:
                continue
            small = cv2.resize(image, shape, interpolation=cv2.INTER_AREA)
            grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) if self.colour else small
            grids = (np.arange(0, side - 3 * CELL - 0.5, self.step * CELL / size) for side in shape)
            lefts, tops = (np.rint(grid).astype(np.int64) for grid in grids)
            out = np.empty((len(tops) * len(lefts), width), np.uint8)
            patches = Grid(tops, lefts, CELL, _WINDOW, FLAT, CAP, LENGTH, self.root)
            dense_sift(grey, _TRIANGLE, patches, out, device)
            if self.colour:
                means = cv2.sepFilter2D(small, cv2.CV_32F, _TRIANGLE, _TRIANGLE)
                grid_colours(means, tops, lefts, CELL, GREY, out)
            centres = np.stack(np.meshgrid(lefts, tops), 2) + 1.5 * CELL
            found.append(Described(out, positions_of(centres, grey.shape)))
        return Described(*map(np.concatenate, zip(*found, strict=True)))
