"""Gibbs sweeps for annealed importance sampling. They are sequential, and run on the CPU."""

import numpy as np

from rsmdist.kernels.switch import or_tuned

Array = np.ndarray


@or_tuned
def flip_sweeps(
    states: Array,
    chances: Array,
    heights: Array,
    factors: Array,
    biases: Array,
    lengths: Array,
    key: int,
) -> Array:
    """Sample binary `states` from exp(biases[0] . h + length * height(h)), for each length in turn.

    height(h) = biases[1] . h + the log-sum-exp of the visible inputs, whose softmax is `chances`.
    Turning unit j on multiplies those by factors[0, j], and off by factors[1, j]. Gives each chain's
    height before each sweep. `states` changes in place; `chances` and `heights` are used up.
    """
    out, rng = np.empty((len(lengths), len(states))), np.random.default_rng(key)
    for step, length in enumerate(lengths):
        out[step] = heights
        for j, on in enumerate(states.T):
            ratios, signs = np.choose(on, factors[:, j] @ chances.T), 1 - 2 * on  # (chains,)
            rises = signs * biases[1, j] + np.log(ratios, dtype=np.float64)
            flips = rng.logistic(size=len(on)) < signs * biases[0, j] + length * rises
            moved = chances[flips] * factors[on[flips], j] / ratios[flips, None]
            chances[flips] = moved.clip(1e-30)  # never denormal
            heights[flips] += rises[flips]
            on ^= flips
    return out


@or_tuned
def topic_sweep(
    starts: Array, words: Array, topics: Array, tempered: Array, prior: float, key: int
) -> None:
    """Resample each token's topic in proportion to (its count in the row + prior) * `tempered`.

    Row i has the tokens from starts[i] to starts[i + 1]. A topic of -1 is not drawn yet.
    """
    lengths, rng = np.diff(starts), np.random.default_rng(key)
    counts = np.zeros((len(lengths), tempered.shape[1] + 1))  # the last column takes topic -1
    np.add.at(counts, (np.arange(len(lengths)).repeat(lengths), topics), 1)
    for place in range(lengths.max(initial=0)):  # one token of every row that is long enough
        rows = np.flatnonzero(lengths > place)
        tokens = starts[rows] + place
        counts[rows, topics[tokens]] -= 1
        running = ((counts[rows, :-1] + prior) * tempered[words[tokens]]).cumsum(1)
        topics[tokens] = (running[:, :-1] <= rng.random((len(rows), 1)) * running[:, -1:]).sum(1)
        counts[rows, topics[tokens]] += 1
