"""Gibbs sweeps for annealed importance sampling."""

from functools import partial

import numpy as np

from rsmdist.kernels.cpu.random import uniform
from rsmdist.kernels.cpu.simd import FLOATS, add_product, kernel, load, total, zeros
from rsmdist.kernels.threads import spread

Array = np.ndarray


def flip_sweeps(
    states: Array,
    chances: Array,
    heights: Array,
    factors: Array,
    biases: Array,
    lengths: Array,
    key: int,
) -> Array:
    out, padding = np.empty((len(lengths), len(states))), (0, -chances.shape[1] % FLOATS)
    chances = np.pad(chances, ((0, 0), padding))
    factors = np.pad(factors, ((0, 0), (0, 0), padding))
    task = partial(_flip_sweeps, states, chances, heights, factors, biases, lengths, key, out)
    spread(task, len(states), 8, work=out.size * factors[0].size)
    return out


def topic_sweep(
    starts: Array, words: Array, topics: Array, tempered: Array, prior: float, key: int
) -> None:
    task = partial(_topic_sweep, starts, words, topics, tempered, prior, key)
    spread(task, len(starts) - 1, 64, work=20 * len(words) * tempered.shape[1])


@kernel
def _flip_sweeps(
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
def _topic_sweep(
    starts: Array,
    words: Array,
    topics: Array,
    tempered: Array,
    prior: float,
    key: int,
    start: int,
    stop: int,
) -> None:
    counts = np.empty(tempered.shape[1], np.float32)
    running = np.empty(tempered.shape[1], np.float32)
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
