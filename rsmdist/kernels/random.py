"""Exact samplers. The tuned forms hash a counter, so a row's draws do not depend on threads."""

import numpy as np
import torch
from torch import Generator, Tensor

from rsmdist.kernels.simd import kernel
from rsmdist.kernels.threads import spread


def draw_key(generator: Generator) -> int:
    """The starting point of one tuned kernel's counter."""
    return int(torch.randint(2**62, (), generator=generator))


@kernel
def random_bits(counter: int) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood 2014) at a given position of its sequence."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform(counter: int) -> np.float32:
    """One of 2^24 evenly spaced values in [0, 1), as `torch.rand` gives."""
    return np.float32(np.int32(random_bits(counter) >> np.uint64(40))) * np.float32(2.0**-24)


def bernoulli(probabilities: Tensor, generator: Generator) -> Tensor:
    """Zeros and ones, with the shape of `probabilities`."""
    if not probabilities.is_cpu:
        return plain_bernoulli(probabilities, generator)
    out = torch.empty(probabilities.shape)
    flat = probabilities.contiguous().numpy().ravel()
    _bernoulli(flat, draw_key(generator), out.numpy().ravel())
    return out


def plain_bernoulli(probabilities: Tensor, generator: Generator) -> Tensor:
    noise = torch.rand(probabilities.shape, device=probabilities.device, generator=generator)
    return (noise < probabilities).float()


@kernel
def _bernoulli(probabilities: np.ndarray, key: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = uniform(key + i) < probabilities[i]


def multinomial(logits: Tensor, lengths: Tensor, generator: Generator) -> Tensor:
    """Counts of `lengths[i]` draws from `softmax(logits[i])`; (rows, words) and (rows,)."""
    if not logits.is_cpu:
        return plain_multinomial(logits, lengths, generator)
    out = torch.zeros(logits.shape)
    key, draws = draw_key(generator), lengths.numpy().astype(np.int64)

    def rows(start: int, stop: int) -> None:
        weights = logits.numpy()[start:stop]
        with np.errstate(all="ignore"):  # the training loop reports a diverged model
            weights = weights - weights.max(axis=1, keepdims=True)
            np.exp(weights, out=weights)
        _multinomial(weights, draws[start:stop], key + (start << 32), out.numpy()[start:stop])

    spread(rows, len(out), 8, work=60 * out.numel())
    return out


def plain_multinomial(logits: Tensor, lengths: Tensor, generator: Generator) -> Tensor:
    """Split each length binomially down a tree: exact, static shapes, one cost for any length."""
    rows, words = logits.shape
    padding = (1 << (words - 1).bit_length()) - words
    masses = [torch.nn.functional.pad(logits.softmax(1), (0, padding))]
    while masses[-1].shape[1] > 1:
        masses.append(masses[-1].view(rows, -1, 2).sum(2))
    counts, parents = lengths[:, None].float(), masses.pop()
    for children in reversed(masses):
        share = (children[:, ::2] / parents).nan_to_num(0.0).clamp(0, 1)
        left = torch.binomial(counts, share, generator=generator)
        counts, parents = torch.stack([left, counts - left], 2).flatten(1), children
    return counts[:, :words]


@kernel
def _multinomial(weights: np.ndarray, draws: np.ndarray, key: int, out: np.ndarray) -> None:
    """Invert the cumulative weights. A guide table makes a draw O(1) on average."""
    words = weights.shape[1]
    cumulative = np.empty(words, np.float64)
    guide = np.empty(words + 1, np.uint32)
    for row in range(len(weights)):
        total = 0.0
        for word in range(words):
            total += weights[row, word]
            cumulative[word] = total
        if not 0 < total < np.inf:
            continue
        # Cell c covers [c, c + 1) / scale; guide[c] counts the words that end before it.
        cells = max(1, min(words, 2 * draws[row]))
        scale = cells / total
        guide[: cells + 1] = 0
        for word in range(words - 1):
            guide[np.uint32(min(cumulative[word] * scale + 1, cells))] = word + 1
        for cell in range(1, cells):
            guide[cell] = max(guide[cell], guide[cell - 1])
        for draw in range(draws[row]):
            bits = np.int64(random_bits(key + (row << 32) + draw) >> np.uint64(12))
            point = bits * 2.0**-52 * total  # strictly below the total, so the search ends
            found = np.uint64(guide[np.uint32(min(point * scale, cells - 1))])
            found += np.uint64(cumulative[found] <= point)  # the usual step, without a branch
            while cumulative[found] <= point:
                found += np.uint64(1)
            out[row, found] += 1
