"""Descriptors of image patches, one patch at a time."""

import numpy as np

from rsmdist.kernels.cpu.lanes import sum_of
from rsmdist.kernels.cpu.simd import kernel

Array = np.ndarray


@kernel
def orientation_planes(magnitudes: Array, angles: Array) -> Array:
    planes = np.zeros((*magnitudes.shape, 8), np.float32)
    for y in range(len(planes)):
        for x in range(planes.shape[1]):
            turn = angles[y, x] * np.float32(4 / np.pi)
            below = np.int32(turn)
            upper = magnitudes[y, x] * (turn - np.float32(below))
            planes[y, x, below & 7], planes[y, x, (below + 1) & 7] = magnitudes[y, x] - upper, upper
    return planes


@kernel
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
    values, squares, row = np.empty(128, np.float32), np.empty(128, np.float32), 0
    for top in tops:
        for left in lefts:
            for cell in range(16):
                y, x = np.uint64(top + cell // 4 * pitch), np.uint64(left + cell % 4 * pitch)
                for k in range(8):
                    values[8 * cell + k] = cells[y, x, k]
            for k in range(len(values)):
                values[k] *= window[k]
                squares[k] = values[k] * values[k]
            most, noise = np.float32(cap) * np.sqrt(sum_of(squares)), sum_of(values) < flat
            for k in range(len(values)):
                values[k] = min(values[k], most)
                squares[k] = values[k] if root else values[k] * values[k]
            scale = np.float32(0) if noise else np.float32(length * length) / sum_of(squares)
            for k in range(len(values)):
                out[row, k] = np.int32(
                    min(np.sqrt(squares[k] * scale) + np.float32(0.5), np.float32(255))
                )
            row += 1


@kernel
def grid_colours(
    means: Array, tops: Array, lefts: Array, pitch: int, grey: float, out: Array
) -> None:
    opponents = np.empty((*means.shape[:2], 2), np.uint8)
    for y in range(len(means)):
        for x in range(means.shape[1]):
            red, green, blue = means[y, x, 0], means[y, x, 1], means[y, x, 2]
            opponents[y, x, 0] = min(max(grey + 0.5 + red - green, 0), 255)
            opponents[y, x, 1] = min(max(grey + 0.5 + (red + green) / 2 - blue, 0), 255)
    for i, top in enumerate(tops):
        for j, left in enumerate(lefts):
            for cell in range(16):
                y, x = np.uint64(top + cell // 4 * pitch), np.uint64(left + cell % 4 * pitch)  # type: ignore[assignment]
                for k in range(2):
                    out[i * len(lefts) + j, 128 + 2 * cell + k] = opponents[y, x, k]


@kernel
def patch_gradients(
    plane: Array, frames: Array, scale: float, span: float, side: int, rows: Array, out: Array
) -> None:
    patch, (height, width) = np.empty((side, side), np.float32), plane.shape
    for row in rows:
        pitch = frames[row, 2] * scale * span / side
        cos, sin = pitch * np.cos(frames[row, 3]), pitch * np.sin(frames[row, 3])
        for i in range(side):
            for j in range(side):
                down, right = i - side // 2, j - side // 2
                x = min(max(frames[row, 0] * scale + right * cos - down * sin, 0), width - 1.001)
                y = min(max(frames[row, 1] * scale + right * sin + down * cos, 0), height - 1.001)
                u, v = int(x), int(y)
                above = plane[v, u] + (x - u) * (plane[v, u + 1] - plane[v, u])
                below = plane[v + 1, u] + (x - u) * (plane[v + 1, u + 1] - plane[v + 1, u])
                patch[i, j] = above + (y - v) * (below - above)
        across, along = out[row].reshape(2, side - 2, side - 2)
        for i in range(side - 2):
            for j in range(side - 2):
                across[i, j] = patch[i + 1, j + 2] - patch[i + 1, j]
                along[i, j] = patch[i + 2, j + 1] - patch[i, j + 1]
        gradients = out[row]
        norm = max(np.sqrt((gradients**2).sum()), np.float32(1e-6))
        for k in range(len(gradients)):  # vectorises, unlike `/=`
            gradients[k] /= norm
