"""Upright SIFT on a grid, at several scales.

Neighbouring descriptors share their cells: each is a few samples of eight orientation planes that
were blurred once with a triangle filter, which is SIFT's bilinear binning.
"""

import cv2
import numpy as np

from rsmdist.features.settings import Describing
from rsmdist.features.sift import Described, positions_of
from rsmdist.kernels.lanes import sum_of
from rsmdist.kernels.simd import kernel

CELL = 4  # pixels; each scale resizes the image to make its cells this wide
FLAT = 12.0  # a patch whose cells hold less gradient than this is noise, and becomes all zeros
_TRIANGLE = (1 - np.abs(np.arange(1 - CELL, CELL, dtype=np.float32)) / CELL) / CELL
_BELL = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)  # SIFT's Gaussian window, at the cells' centres
_WINDOW = np.outer(_BELL, _BELL).repeat(8).astype(np.float32)


def describe(image: np.ndarray, settings: Describing) -> Described:
    """128 dimensions, and with colour 32 more: two opponent channels in each cell."""
    width = 128 + 32 * settings.colour
    found = [Described(np.empty((0, width), np.uint8), np.empty((0, 2), np.uint8))]
    for size in settings.sizes:
        shape = round(image.shape[1] * CELL / size), round(image.shape[0] * CELL / size)
        if min(shape) <= 3 * CELL:
            continue
        small = cv2.resize(image, shape, interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) if settings.colour else small
        lefts, tops = (
            np.rint(np.arange(0, side - 3 * CELL - 0.5, settings.step * CELL / size)).astype(
                np.int64
            )
            for side in shape
        )
        out = np.empty((len(tops) * len(lefts), width), np.uint8)
        _gather(_cells(grey), tops, lefts, _WINDOW, settings.root, out)
        if settings.colour:
            _gather_colour(
                cv2.sepFilter2D(small, cv2.CV_32F, _TRIANGLE, _TRIANGLE), tops, lefts, out
            )
        centres = np.stack(np.meshgrid(lefts, tops), 2) + 1.5 * CELL
        found.append(Described(out, positions_of(centres, grey.shape)))
    return Described(*map(np.concatenate, zip(*found, strict=True)))


def _cells(grey: np.ndarray) -> np.ndarray:
    """(height, width, 8): the gradient in each direction around each pixel."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.6)
    across, along = (cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    planes = _orientation_planes(*cv2.cartToPolar(across, -along))
    return cv2.sepFilter2D(planes, -1, _TRIANGLE, _TRIANGLE, borderType=cv2.BORDER_REPLICATE)


@kernel
def _orientation_planes(magnitudes: np.ndarray, angles: np.ndarray) -> np.ndarray:
    planes = np.zeros((*magnitudes.shape, 8), np.float32)
    for y in range(len(planes)):
        for x in range(planes.shape[1]):
            turn = angles[y, x] * np.float32(4 / np.pi)
            below = np.int32(turn)
            upper = magnitudes[y, x] * (turn - np.float32(below))
            planes[y, x, below & 7], planes[y, x, (below + 1) & 7] = magnitudes[y, x] - upper, upper
    return planes


@kernel
def _gather(
    cells: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    window: np.ndarray,
    root: bool,
    out: np.ndarray,
) -> None:
    values, squares, row = np.empty(128, np.float32), np.empty(128, np.float32), 0
    for top in tops:
        for left in lefts:
            for cell in range(16):
                y, x = np.uint64(top + cell // 4 * CELL), np.uint64(left + cell % 4 * CELL)
                for k in range(8):
                    values[8 * cell + k] = cells[y, x, k]
            for k in range(len(values)):
                values[k] *= window[k]
                squares[k] = values[k] * values[k]
            cap, flat = np.float32(0.2) * np.sqrt(sum_of(squares)), sum_of(values) < FLAT
            for k in range(len(values)):
                values[k] = min(values[k], cap)
                squares[k] = values[k] if root else values[k] * values[k]
            scale = np.float32(0) if flat else np.float32(512**2) / sum_of(squares)
            for k in range(len(values)):
                out[row, k] = np.int32(
                    min(np.sqrt(squares[k] * scale) + np.float32(0.5), np.float32(255))
                )
            row += 1


@kernel
def _gather_colour(means: np.ndarray, tops: np.ndarray, lefts: np.ndarray, out: np.ndarray) -> None:
    opponents = np.empty((*means.shape[:2], 2), np.uint8)
    for y in range(len(means)):
        for x in range(means.shape[1]):
            red, green, blue = means[y, x, 0], means[y, x, 1], means[y, x, 2]
            opponents[y, x, 0] = min(max(128.5 + red - green, 0), 255)
            opponents[y, x, 1] = min(max(128.5 + (red + green) / 2 - blue, 0), 255)
    for i, top in enumerate(tops):
        for j, left in enumerate(lefts):
            for cell in range(16):
                y, x = np.uint64(top + cell // 4 * CELL), np.uint64(left + cell % 4 * CELL)  # type: ignore[assignment]
                for k in range(2):
                    out[i * len(lefts) + j, 128 + 2 * cell + k] = opponents[y, x, k]
