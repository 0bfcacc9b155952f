"""Held-out perplexity, by annealed importance sampling (AIS; Neal 2001).

Every probability here is that of a sequence of words, given its length.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp, softmax

from rsmdist.errors import InputError
from rsmdist.kernels.annealing import flip_sweeps, topic_sweep
from rsmdist.kernels.rows import Rows, chunks
from rsmdist.kernels.threads import own_threads
from rsmdist.models.harmonium import Harmonium
from rsmdist.models.units import Bernoulli
from rsmdist.seeds import stream

CHAINS = 64
REFRESH = 32  # sweeps between exact recomputations of what the kernel updates step by step


class Perplexity(NamedTuple):
    value: float
    error: float  # one standard error of the sampling


@own_threads()
def log_weights(model: Harmonium, lengths: np.ndarray, steps: int, seed: int) -> np.ndarray:
    """(lengths, CHAINS) estimates of log Z, whose exponentials are unbiased.

    With the words summed out, Z(D) = sum_h exp(D * height(h)). So the length is itself an inverse
    temperature, and one annealing run from 0 to the longest row passes through every Z(D).
    """
    layer = model.layer
    one_wing = len(layer.wings) == 1 and layer.wings[0].units.has_length
    if not (one_wing and isinstance(layer.units, Bernoulli)):
        raise InputError("Perplexity needs one wing of word counts and Bernoulli hidden units.")
    state, offset = model.state(), model.hidden_offset
    weights, hidden = state["weights"].astype(np.float64), len(layer.bias)
    biases = np.zeros((2, hidden))  # the part that is constant, and the part that grows with D
    biases[int(layer.wings[0].units.scales_hidden_bias)] = state["bias"]
    if "offsets" in state:
        biases[1] -= state["offsets"][0] @ weights
    factors = np.exp([weights.T, -weights.T], dtype=np.float32)
    grid = np.geomspace(0.05, lengths.max() + 0.05, steps) - 0.05
    grid = np.union1d(np.append(grid, 0).clip(0, lengths.max()), lengths)
    rng = np.random.default_rng(stream(seed, "annealing"))
    states = (rng.logistic(size=(CHAINS, hidden)) < biases[0]).astype(np.int64)
    heights = np.empty((len(grid), CHAINS))
    for top in range(0, len(grid), REFRESH):
        inputs = (states - offset) @ weights.T + state["visible_bias"]
        chances = softmax(inputs, 1).clip(1e-30).astype(np.float32)
        now = (states - offset) @ biases[1] + logsumexp(inputs, 1)
        part, key = slice(top, top + REFRESH), int(rng.integers(2**62))
        ahead = np.append(grid[1:], grid[-1])[part]
        heights[part] = flip_sweeps(states, chances, now, factors, biases, ahead, key)
    at_zero = (np.logaddexp(0, biases[0]) - offset * biases[0]).sum()
    rises = np.diff(grid)[:, None] * heights[:-1]
    on_grid = at_zero + np.vstack([np.zeros(CHAINS), rises.cumsum(0)])
    return on_grid[np.searchsorted(grid, lengths)]


@own_threads()
def perplexity(model: Harmonium, rows: Rows, steps: int, seed: int) -> Perplexity:
    """exp(-the mean log-probability of a word). The error comes from resampling the chains."""
    energy = sum(float(model.free_energy(batch).double().sum()) for batch in chunks(rows))
    sizes = np.concatenate([model.layer.sizes(batch)[:, 0].cpu().numpy() for batch in chunks(rows)])
    lengths, counts = np.unique(sizes.astype(np.float64), return_counts=True)
    if not lengths.any():
        raise InputError("Perplexity needs at least one row that holds a word.")
    estimates = log_weights(model, lengths, steps, seed)

    def estimate(chains: np.ndarray) -> float:
        log_z = logsumexp(estimates[:, chains], 1) - np.log(CHAINS)
        return float(np.exp((energy + counts @ log_z) / (counts @ lengths)))

    redraws = np.random.default_rng(0).integers(CHAINS, size=(200, CHAINS))
    return Perplexity(estimate(np.arange(CHAINS)), float(np.std([*map(estimate, redraws)])))


def unigram_perplexity(train: sp.csr_array, held_out: sp.csr_array) -> float:
    """With add-one smoothing."""
    seen, asked = train.sum(0, dtype=np.float64) + 1, held_out.sum(0, dtype=np.float64)
    return float(np.exp(-(asked @ np.log(seen / seen.sum())) / asked.sum()))


@own_threads()
def topic_perplexity(
    topics: np.ndarray, prior: float, counts: sp.csr_array, steps: int, seed: int
) -> Perplexity:
    """LDA's, for fixed (words, topics). Each row anneals from its prior to its posterior, twice."""
    repeats = np.rint(counts.data).astype(np.int64)
    words = np.repeat(counts.indices, repeats)
    starts = np.append(0, repeats.cumsum())[counts.indptr]
    logs, rng = np.log(topics).astype(np.float32), np.random.default_rng(stream(seed, "annealing"))
    runs, powers = np.zeros((2, len(words))), np.linspace(0, 1, max(2, steps // 2) + 1)
    for run in runs:
        assigned = np.full(len(words), -1)
        for power, rise in zip(powers, np.diff(powers), strict=False):
            tempered, key = np.exp(np.float32(power) * logs), int(rng.integers(2**62))
            topic_sweep(starts, words, assigned, tempered, prior, key)
            run += rise * logs[words, assigned]
    by_row = np.diff(np.pad(runs.cumsum(1), ((0, 0), (1, 0)))[:, starts])
    value = np.exp(-(logsumexp(by_row, 0) - np.log(2)).sum() / len(words))
    spread_of_sum = np.sqrt(np.square(by_row[0] - by_row[1]).sum()) / 2
    return Perplexity(float(value), float(value * spread_of_sum / len(words)))
