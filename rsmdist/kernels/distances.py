"""Nearest centres and all-to-all distances."""

import torch
from torch import Tensor

from rsmdist.kernels import cpu, gpu
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.devices import trusted
from rsmdist.kernels.switch import tuned

CHUNK_CELLS = 2**22


def nearest(points: Tensor, centres: Tensor, count: int = 1) -> Tensor:
    """(points, count): each point's nearest centres (Eq. 2.9), in order; the first, where they tie."""
    if trusted(points.device, "word assignment"):
        return gpu.distances.nearest(points, centres, count)
    if points.is_cpu and tuned() and cpu.distances.suits(points, centres):
        return cpu.distances.nearest(points, centres, count)
    return plain_nearest(points, centres, count)


def plain_nearest(points: Tensor, centres: Tensor, count: int = 1) -> Tensor:
    # Moving the origin into the data avoids cancellation, and keeps whole numbers whole.
    origin = centres[0].float()
    centres = centres.float() - origin
    halves = centres.square().sum(1) / 2
    out = torch.empty(len(points), count, dtype=torch.int64, device=points.device)
    size = max(1, CHUNK_CELLS // len(centres))
    for chunk, found in zip(points.split(size), out.split(size), strict=True):
        scores = matmul(chunk.float() - origin, centres.T).sub_(halves)
        for rank in range(count):  # `topk` would break ties in any order
            found[:, rank] = scores.max(1).indices
            scores.scatter_(1, found[:, rank, None], -torch.inf)
    return out


def distance_histogram(points: Tensor, low: float, high: float, bins: int) -> Tensor:
    """How many pairs of points, scaled to unit length, lie at each distance in [low, high)."""
    if points.is_cpu and tuned() and cpu.distances.suits(points):
        return cpu.distances.distance_histogram(points, low, high, bins)
    return plain_distance_histogram(points, low, high, bins)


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
