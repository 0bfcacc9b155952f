"""Exact samplers that hash a counter, so a row's draws do not depend on threads."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from rsmdist.kernels.cpu.lanes import exp_below_zero, first_above, running_sums
from rsmdist.kernels.cpu.simd import aligned_zeros, kernel
from rsmdist.kernels.threads import spread

Array = np.ndarray

ALIAS_FROM = 3  # draws for each word, from which an alias table repays building it
POISSON_FROM = 8192  # draws, from which it pays to take most of them as Poisson counts
PIECE, TERMS = 16, 48  # the largest mean drawn at once, and a count that it never reaches
DRAWS = 256  # that walk down the tree together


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


def bernoulli(probabilities: Tensor, key: int) -> Tensor:
    out = torch.empty(probabilities.shape)
    flat = probabilities.contiguous().numpy().ravel()
    _bernoulli(flat, key, out.numpy().ravel())
    return out


@kernel
def _bernoulli(probabilities: np.ndarray, key: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = uniform(key + i) < probabilities[i]


def multinomial(logits: Tensor, lengths: Tensor, key: int) -> Tensor:
    out, values = torch.empty(logits.shape), logits.contiguous().numpy()
    inputs = values, logits.amax(1).numpy(), (sizes := lengths.contiguous().numpy())
    long = np.rint(sizes.max(initial=0)) > min(ALIAS_FROM * values.shape[1], POISSON_FROM)
    task = partial(_multinomial, *inputs, True if long else None, key, out.numpy())
    spread(task, len(values), 8, work=30 * values.size)
    return out


@kernel
def _multinomial(
    logits: Array,
    peaks: Array,
    lengths: Array,
    long: bool | None,
    key: int,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Walk down a 16-way tree of running sums. One vector comparison chooses each branch.

    With `long` None, Numba does not compile the ways for long rows.
    """
    words = logits.shape[1]
    widths = [words]  # of each level, from the leaves up
    while widths[-1] > 16:
        widths.append(-(-widths[-1] // 16))
    starts = np.cumsum(np.array([0] + [-(-width // 16) * 16 for width in widths]))
    tree = aligned_zeros(starts[-1] + 16)
    nodes = np.empty(DRAWS, np.int64)
    points = aligned_zeros(DRAWS)
    for row in range(start, stop):
        out[row] = 0
        if not np.isfinite(peaks[row]):  # the training loop reports a diverged model
            continue
        peak = peaks[row]
        for word in range(words):
            tree[word] = exp_below_zero(logits[row, word] - peak)
        counter, length = key + (row << 32), int(np.rint(lengths[row]))
        if long is not None:
            if length > max(POISSON_FROM, words):
                length -= _draw_most(tree[:words], length, counter + 2**31, out[row])
            if length > ALIAS_FROM * words:
                _draw_by_alias(tree[:words], length, counter, out[row])
                continue
        for level, width in enumerate(widths):
            tree[starts[level] + width : starts[level + 1]] = 0
            below, above = starts[level], tree[starts[level + 1] :]
            for node in range(-(-width // 16)):
                above[node] = running_sums(tree, below + 16 * node)
        for done in range(0, length, DRAWS):
            count = min(DRAWS, length - done)
            nodes[:count] = 0
            for level in range(len(widths) - 1, -1, -1):
                sums, last = tree[starts[level] :], widths[level] - 1
                for draw in range(count):
                    points[draw] = uniform(counter + draw)
                counter += count
                for draw in range(count):
                    first = 16 * nodes[draw]
                    point = points[draw] * sums[np.uint64(first + 15)]
                    nodes[draw] = min(first + first_above(sums, first, point), last)
            for draw in range(count):
                out[row, np.uint64(nodes[draw])] += 1


@kernel
def _draw_by_alias(masses: Array, length: int, counter: int, out: Array) -> None:
    """Walker's method: each word has a slot, which it shares with at most one likelier word."""
    words = len(masses)
    shares = masses.astype(np.float64)
    shares *= words / shares.sum()
    aliases = np.arange(words)
    small, large = list(np.flatnonzero(shares < 1)), list(np.flatnonzero(shares >= 1))
    while small and large:
        word = small.pop()
        aliases[word] = large[-1]
        shares[large[-1]] -= 1 - shares[word]
        if shares[large[-1]] < 1:
            small.append(large.pop())
    bounds, hits = (shares * 2.0**32).astype(np.uint64), np.zeros((words, 2), np.int32)
    for draw in range(length):
        bits = random_bits(counter + draw)
        slot = (bits >> np.uint64(32)) * np.uint64(words) >> np.uint64(32)
        hits[slot, np.uint64((bits & np.uint64(2**32 - 1)) >= bounds[slot])] += 1
    for own in range(words):
        out[own] += hits[own, 0]
        out[aliases[own]] += hits[own, 1]


@kernel
def _draw_most(masses: Array, length: int, counter: int, out: Array) -> int:
    """Independent Poisson counts whose total, which is returned, falls just short of `length`.

    Given that total they are multinomial, so drawing the rest one by one completes an exact sample.
    """
    scale = np.float32((length - 2.5 * np.sqrt(length)) / masses.sum())
    room = len(masses) + length // PIECE + 1
    means, owners, used = np.empty(room, np.float32), np.empty(room, np.uint32), 0
    for word in range(len(masses)):
        mean = masses[word] * scale
        while mean > PIECE and used < room - len(masses) + word:
            means[used], owners[used], used = PIECE, word, used + 1
            mean -= np.float32(PIECE)
        means[used], owners[used], used = mean, word, used + 1
    counts, points, terms = np.empty(used, np.int32), aligned_zeros(used), aligned_zeros(used)
    while True:
        for i in range(used):
            counts[i], points[i], terms[i] = 0, uniform(counter + i), exp_below_zero(-means[i])
        counter += used
        for first in range(1, TERMS, 8):  # inversion, in runs short enough to unroll and vectorise
            inverses = np.float32(1) / np.arange(first, first + 8).astype(np.float32)
            for i in range(used):
                point, term, count = points[i], terms[i], np.int32(0)
                for k in range(8):
                    point -= term
                    count = np.int32(count + (point >= 0))
                    term = max(term * (means[i] * inverses[k]), np.float32(1e-20))  # no denormals
                points[i], terms[i] = point, term
                counts[i] += count
        if counts.max() < TERMS and counts.sum() <= length:  # TERMS comes only of rounding
            break
    for i in range(used):
        out[owners[i]] += counts[i]
    return int(counts.sum())
