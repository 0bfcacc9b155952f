"""Descriptors of image patches.

A grid has a patch of 4 x 4 cells, `pitch` pixels apart, at each of `tops` and each of `lefts`.
"""

from typing import NamedTuple

import cv2
import numpy as np

from rsmdist.kernels.switch import or_tuned

Array = np.ndarray
BLUR = 0.6  # pixels; the deviation of the Gaussian before the gradients


class Grid(NamedTuple):
    """The arguments of `grid_shapes`."""

    tops: Array
    lefts: Array
    pitch: int
    window: Array
    flat: float
    cap: float
    length: float
    root: bool


def dense_sift(grey: Array, triangle: Array, grid: Grid, out: Array, device: str) -> None:
    """A grey picture's descriptors into out[:, :128]. `triangle` pools the gradients into cells."""
    if device != "cpu":
        import torch

        from rsmdist.kernels import devices, gpu

        if devices.trusted(torch.device(device), "dense SIFT"):
            out[:, :128] = gpu.patches.dense_sift(grey, triangle, grid, torch.device(device))
            return
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), BLUR)
    across, along = (cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    planes = orientation_planes(*cv2.cartToPolar(across, -along))  # (height, width, 8)
    cells = cv2.sepFilter2D(planes, -1, triangle, triangle, borderType=cv2.BORDER_REPLICATE)
    grid_shapes(cells, *grid, out)


@or_tuned
def orientation_planes(magnitudes: Array, angles: Array) -> Array:
    """(height, width, 8): each gradient, shared between the two directions beside its angle."""
    apart = angles[..., None] * np.float32(4 / np.pi) - np.arange(8, dtype=np.float32)
    return magnitudes[..., None] * (1 - np.abs((apart + 4) % 8 - 4)).clip(0)


@or_tuned
def grid_shapes(
    cells: Array,
    tops: Array,
    lefts: Array,
    pitch: int,
    window: Array,
    flat: float,
    cap: float,
    length: float,
    root: bool,
    out: Array,
) -> None:
    """SIFT descriptors of the given `length` into out[:, :128]; zeros where one sums below `flat`."""
    values = _on_grid(cells, tops, lefts, pitch) * window  # (patches, 128)
    textured = values.sum(1, keepdims=True) >= flat
    values = np.minimum(values, cap * np.linalg.norm(values, axis=1, keepdims=True))
    squares = values if root else values**2
    shares = textured * squares / squares.sum(1, keepdims=True).clip(1e-30)
    out[:, :128] = (length * np.sqrt(shares) + 0.5).clip(0, 255)


@or_tuned
def grid_colours(
    means: Array, tops: Array, lefts: Array, pitch: int, grey: float, out: Array
) -> None:
    """Each cell's two opponent channels into out[:, 128:], from RGB `means`."""
    opponents = means @ np.array([[1, 0.5], [-1, 0.5], [0, -1]])  # red - green, yellow - blue
    out[:, 128:] = _on_grid((grey + 0.5 + opponents).clip(0, 255), tops, lefts, pitch)


def _on_grid(planes: Array, tops: Array, lefts: Array, pitch: int) -> Array:
    y, x = (starts[:, None] + pitch * np.arange(4) for starts in (tops, lefts))
    return planes[y[:, None, :, None], x[:, None, :]].reshape(-1, 16 * planes.shape[2])


@or_tuned
def patch_gradients(
    plane: Array, frames: Array, scale: float, span: float, side: int, rows: Array, out: Array
) -> None:
    """For the given `rows`, a patch's gradients across and along, at unit length, into `out`.

    A frame is x, y, size and angle, in an image that `plane` shows at `scale`. Its patch is `span`
    sizes wide, and has side x side bilinear samples.
    """
    from scipy.ndimage import map_coordinates

    x, y, size, angle = frames[rows].T[..., None, None]
    down, right = np.indices((side, side)) - side // 2
    places = scale * (x + 1j * y + size * span / side * np.exp(1j * angle) * (right + 1j * down))
    y, x = places.imag.clip(0, len(plane) - 1.001), places.real.clip(0, plane.shape[1] - 1.001)
    patches = map_coordinates(plane, [y, x], order=1)  # (rows, side, side)
    across = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    along = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
    gradients = np.hstack([across, along]).reshape(len(rows), out.shape[1])
    out[rows] = gradients / np.linalg.norm(gradients, axis=1, keepdims=True).clip(1e-6)
