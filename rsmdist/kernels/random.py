"""Exact samplers."""

import torch
from torch import Generator, Tensor

from rsmdist.kernels import cpu, gpu
from rsmdist.kernels.fusing import fused
from rsmdist.kernels.switch import tuned

MAX_POISSON_RATE = 1e6


def draw_key(generator: Generator) -> int:
    """The starting point of one tuned kernel's counter."""
    return int(torch.randint(2**62, (), generator=generator))


def bernoulli(probabilities: Tensor, generator: Generator) -> Tensor:
    """Zeros and ones, with the shape of `probabilities`."""
    if probabilities.is_cpu and tuned():
        return cpu.random.bernoulli(probabilities, draw_key(generator))
    return plain_bernoulli(probabilities, generator)


def plain_bernoulli(probabilities: Tensor, generator: Generator) -> Tensor:
    noise = torch.rand(probabilities.shape, device=probabilities.device, generator=generator)
    return (noise < probabilities).float()


def binomial(means: Tensor, levels: int, generator: Generator) -> Tensor:
    """The successes in `levels` trials."""
    chances = means / levels if levels > 1 else means
    successes = bernoulli(chances, generator)
    for _ in range(1, levels):
        successes += bernoulli(chances, generator)
    return successes


def poisson(rates: Tensor, generator: Generator) -> Tensor:
    """Row lengths. The bound keeps a diverging model quick, until the training loop reports it."""
    return torch.poisson(rates.nan_to_num(0.0).clamp(0, MAX_POISSON_RATE), generator)


def multinomial(logits: Tensor, lengths: Tensor, generator: Generator) -> Tensor:
    """Counts of `lengths[i]` draws from `softmax(logits[i])`; (rows, words) and (rows,)."""
    if fused():
        return gpu.random.multinomial(logits, lengths)
    if logits.is_cpu and tuned():
        return cpu.random.multinomial(logits, lengths, draw_key(generator))
    return plain_multinomial(logits, lengths, generator)


def plain_multinomial(logits: Tensor, lengths: Tensor, generator: Generator) -> Tensor:
    """Split each length binomially down a tree: exact, static shapes, one cost for any length."""
    rows, words = logits.shape
    padding = (1 << (words - 1).bit_length()) - words
    masses = [torch.nn.functional.pad(logits.softmax(1), (0, padding))]
    while masses[-1].shape[1] > 1:
        masses.append(masses[-1].view(rows, -1, 2).sum(2))
    counts, parents = lengths[:, None].float().round(), masses.pop()
    for children in reversed(masses):
        share = (children[:, ::2] / parents).nan_to_num(0.0).clamp(0, 1)
        left = torch.binomial(counts, share, generator=generator)
        counts, parents = torch.stack([left, counts - left], 2).flatten(1), children
    return counts[:, :words]
