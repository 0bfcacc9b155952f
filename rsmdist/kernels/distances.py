"""Nearest centres and all-to-all distances. Byte descriptors take exact integer kernels."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from rsmdist.kernels.dense import matmul
from rsmdist.kernels.simd import INTS, add_pair_products, kernel, load, store
from rsmdist.kernels.threads import spread

Array = np.ndarray

ROWS = 32  # points that share one pass over the packed centres
MAX_INTEGER_WIDTH = 16_000  # twice the dot product of two byte vectors must fit in int32
CHUNK_CELLS = 2**22


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    """The index of each point's nearest centre (Eq. 2.9); the first one, where several tie."""
    if not (_integer(points) and _integer(centres)):
        return plain_nearest(points, centres)
    out = np.empty(len(points), np.int64)
    packed, norms = _pack(centres.contiguous().numpy())
    task = partial(_nearest, points.contiguous().numpy(), packed, norms, out)
    spread(task, len(points), ROWS, work=points.numel() * len(centres) / 2)
    return torch.from_numpy(out)


def plain_nearest(points: Tensor, centres: Tensor) -> Tensor:
    # Moving the origin into the data avoids cancellation, and keeps whole numbers whole.
    origin = centres[0].float()
    centres = centres.float() - origin
    halves = centres.square().sum(1) / 2
    chunks = points.split(max(1, CHUNK_CELLS // len(centres)))
    scores = (matmul(chunk.float() - origin, centres.T).sub_(halves) for chunk in chunks)
    return torch.cat([score.max(1).indices for score in scores])


def distance_histogram(points: Tensor, low: float, high: float, bins: int) -> Tensor:
    """How many pairs of points, scaled to unit length, lie at each distance in [low, high)."""
    if not _integer(points):
        return plain_distance_histogram(points, low, high, bins)
    array = points.contiguous().numpy()
    return torch.from_numpy(_histogram(array, *_pack(array), low, high, bins))


def plain_distance_histogram(points: Tensor, low: float, high: float, bins: int) -> Tensor:
    units = torch.nn.functional.normalize(points.float())
    order = torch.arange(len(units), device=units.device)
    counts = torch.zeros(bins + 1, dtype=torch.int64, device=units.device)
    for index in order.split(max(1, CHUNK_CELLS // max(1, len(units)))):
        distances = (2 - 2 * units[index] @ units.T).clamp(min=0).sqrt()
        cells = ((distances - low) * (bins / (high - low))).floor().long()
        cells = torch.where((cells >= 0) & (cells < bins) & (order < index[:, None]), cells, bins)
        counts.index_add_(0, cells.flatten(), torch.ones_like(cells).flatten())
    return counts[:bins]


def _integer(points: Tensor) -> bool:
    return points.is_cpu and points.dtype == torch.uint8 and points.shape[1] <= MAX_INTEGER_WIDTH


@kernel
def _pack(points: Array) -> tuple[Array, Array]:
    """Panels of INTS points with their dimensions interleaved in pairs, and the squared norms."""
    count, width = points.shape
    packed = np.zeros((-(-count // INTS), (width + 1) // 2, INTS, 2), np.int16)
    norms = np.zeros(count, np.int32)
    for i in range(count):
        panel, lane, norm = i // INTS, i % INTS, 0
        for d in range(width):
            packed[panel, d >> 1, lane, d & 1] = points[i, d]
            norm += np.int32(points[i, d]) * np.int32(points[i, d])
        norms[i] = norm
    return packed, norms


@kernel
def _dots(points: Array, packed: Array, out: Array) -> None:
    """out[i, j] = points[i] . packed point j, for at most ROWS points."""
    panels, pairs = packed.shape[0], packed.shape[1]
    width, stride = 2 * pairs, out.shape[1]
    left, zeros = np.zeros((ROWS, width), np.int16), np.zeros(INTS, np.int32)
    for i in range(len(points)):
        for d in range(points.shape[1]):
            left[i, d] = points[i, d]
    for panel in range(panels):
        for i in range(0, len(points), 4):
            a = b = c = e = load(zeros, 0)
            for pair in range(pairs):
                here, there = i * width + 2 * pair, (panel * pairs + pair) * 2 * INTS
                a = add_pair_products(a, left, here, packed, there)
                b = add_pair_products(b, left, here + width, packed, there)
                c = add_pair_products(c, left, here + 2 * width, packed, there)
                e = add_pair_products(e, left, here + 3 * width, packed, there)
            corner = i * stride + panel * INTS
            store(out, corner, a)
            store(out, corner + stride, b)
            store(out, corner + 2 * stride, c)
            store(out, corner + 3 * stride, e)


@kernel
def _nearest(points: Array, packed: Array, norms: Array, out: Array, start: int, stop: int) -> None:
    dots = np.empty((ROWS, len(packed) * INTS + 16), np.int32)
    for top in range(start, stop, ROWS):
        block = points[top : min(top + ROWS, stop)]
        _dots(block, packed, dots)
        for i in range(len(block)):  # two plain reductions vectorise; one arg-min would not
            best = first = np.int32(2**31 - 1)
            for j in range(len(norms)):
                dots[i, j] = norms[j] - 2 * dots[i, j]
                best = min(best, dots[i, j])
            for j in range(len(norms)):
                first = min(first, np.int32(j) if dots[i, j] == best else np.int32(2**31 - 1))
            out[top + i] = first


@kernel
def _histogram(
    points: Array, packed: Array, norms: Array, low: float, high: float, bins: int
) -> Array:
    inverse = np.empty(len(norms), np.float32)
    for i in range(len(norms)):
        inverse[i] = 1 / np.sqrt(max(norms[i], 1))
    dots = np.empty((ROWS, len(packed) * INTS + 16), np.int32)
    cells, counts = np.empty(len(points), np.uint32), np.zeros(bins + 2, np.int64)
    zero, two, last = np.float32(0), np.float32(2), np.float32(bins + 1)
    scale = np.float32(bins / (high - low))
    shift = np.float32(1 - low * bins / (high - low))  # cells 0 and bins + 1 take the rest
    for top in range(0, len(points), ROWS):
        _dots(points[top : top + ROWS], packed[: -(-(top + ROWS) // INTS)], dots)
        for i in range(top, min(top + ROWS, len(points))):
            row, twice = dots[i - top], two * inverse[i]
            for j in range(i):
                distance = np.sqrt(max(two - twice * inverse[j] * np.float32(row[j]), zero))
                cells[j] = np.int32(min(max(distance * scale + shift, zero), last))
            for j in range(i):
                counts[cells[j]] += 1
    return counts[1:-1]
