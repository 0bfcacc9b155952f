"""Gibbs sweeps for annealed importance sampling. They are sequential, and run on the CPU."""

import numpy as np

from rsmdist.kernels.random import uniform
from rsmdist.kernels.simd import FLOATS, add_product, kernel, load, total, zeros

Array = np.ndarray


@kernel
def flip_sweeps(
    states: Array,
    chances: Array,
    heights: Array,
    factors: Array,
    biases: Array,
    lengths: Array,
    key: int,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Sample binary `states` from exp(biases[0] . h + length * height(h)), for each length in turn.

    height(h) = biases[1] . h + the log-sum-exp of the visible inputs, whose softmax is `chances`.
    Turning unit j on multiplies those by factors[0, j], and off by factors[1, j]. `out` gets each
    chain's height before each sweep.
    """
    hidden, width = states.shape[1], chances.shape[1]
    for step, length in enumerate(lengths):
        out[step, start:stop] = heights[start:stop]
        for j in range(hidden):
            for chain in range(start, stop):
                on = states[chain, j]
                factor, sums, sign = factors[on, j], zeros(), 1 - 2 * on
                for k in range(0, width, FLOATS):
                    sums = add_product(sums, load(chances, chain * width + k), load(factor, k))
                ratio = total(sums)
                rise = sign * biases[1, j] + np.log(np.float64(ratio))
                chance = 1 / (1 + np.exp(-(sign * biases[0, j] + length * rise)))
                if uniform(key + (step * hidden + j) * len(states) + chain) < chance:
                    states[chain, j], scale = 1 - on, np.float32(1) / ratio
                    heights[chain] += rise
                    for k in range(width):
                        value = chances[chain, k] * factor[k] * scale
                        chances[chain, k] = max(value, np.float32(1e-30))  # never denormal


@kernel
def topic_sweep(
    starts: Array,
    words: Array,
    topics: Array,
    tempered: Array,
    prior: float,
    key: int,
    start: int,
    stop: int,
) -> None:
    """Resample each token's topic in proportion to (its count in the row + prior) * `tempered`."""
    counts, running = (
        np.empty(tempered.shape[1], np.float32),
        np.empty(tempered.shape[1], np.float32),
    )
    for row in range(start, stop):
        counts[:] = prior
        for token in range(starts[row], starts[row + 1]):
            if topics[token] >= 0:
                counts[topics[token]] += 1
        for token in range(starts[row], starts[row + 1]):
            if topics[token] >= 0:
                counts[topics[token]] = max(counts[topics[token]] - 1, prior)
            weights, mass = tempered[words[token]], np.float32(0)
            for k in range(len(counts)):
                mass += counts[k] * weights[k]
                running[k] = mass
            point, chosen = uniform(key + token) * mass, 0
            for k in range(len(counts) - 1):
                chosen += running[k] <= point
            topics[token] = chosen
            counts[chosen] += 1
