from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from rsmdist.kernels.annealing import flip_sweeps, topic_sweep
from rsmdist.kernels.random import bernoulli, multinomial, plain_bernoulli, plain_multinomial

SAMPLERS = pytest.mark.parametrize("sample", [multinomial, plain_multinomial])


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@SAMPLERS
@given(st.integers(1, 5000), st.lists(st.integers(0, 50_000), min_size=1, max_size=5))
def test_each_length_is_kept_exactly(sample, words, lengths):
    logits = 8 * torch.randn(len(lengths), words, generator=seeded(words))
    counts = sample(logits, torch.tensor(lengths, dtype=torch.float32), seeded())
    assert counts.sum(1).tolist() == lengths
    assert (counts >= 0).all() and (counts == counts.round()).all()


@SAMPLERS
@pytest.mark.parametrize("words", [3, 17, 300, 4500])
@pytest.mark.parametrize("draws_per_word", [2, 50])
def test_word_frequencies_fit_the_softmax(sample, words, draws_per_word):
    logits, rows = (
        torch.randn(words, generator=seeded(words)),
        2_000_000 // (draws_per_word * words),
    )
    lengths = torch.full((rows,), 1.0 * draws_per_word * words)
    seen = sample(logits.expand(rows, -1), lengths, seeded()).sum(0).double()
    assert stats.chisquare(seen, logits.double().softmax(0) * seen.sum()).pvalue > 1e-3


@SAMPLERS
def test_whole_rows_follow_the_multinomial_law(sample):
    chances = np.array([0.5, 0.3, 0.2])
    logits = torch.tensor(np.log(chances), dtype=torch.float32).expand(40_000, -1)
    rows = sample(logits, torch.full((40_000,), 4.0), seeded()).numpy()
    outcomes, seen = np.unique(rows, axis=0, return_counts=True)
    assert len(outcomes) == 15
    assert stats.chisquare(seen, 40_000 * stats.multinomial(4, chances).pmf(outcomes)).pvalue > 1e-3


@SAMPLERS
def test_a_word_in_long_rows_is_binomial(sample):
    chances, rows, length = np.array([0.7, 0.2989, 1e-3, 1e-4]), 20_000, 10_000
    logits = torch.tensor(np.log(chances), dtype=torch.float32).expand(rows, -1)
    counts = sample(logits, torch.full((rows,), 1.0 * length), seeded()).numpy()
    law, rng = stats.binom(length, chances), np.random.default_rng(0)
    evened = law.cdf(counts) - rng.random(counts.shape) * law.pmf(counts)
    assert (stats.kstest(evened, "uniform").pvalue > 1e-3).all()


@SAMPLERS
def test_an_impossible_word_is_never_drawn(sample):
    logits = torch.full((4, 100), -200.0)
    logits[:, 37] = 0
    assert sample(logits, torch.full((4,), 1e5), seeded())[:, 37].tolist() == [1e5] * 4


@pytest.mark.parametrize("sample", [bernoulli, plain_bernoulli])
def test_bernoulli_frequencies(sample):
    chances = torch.tensor([0, 0.01, 0.5, 0.93, 1])
    seen = sample(chances.expand(100_000, -1), seeded()).mean(0)
    assert seen[0] == 0 and seen[-1] == 1
    torch.testing.assert_close(seen, chances, atol=0.005, rtol=0)


def follows(states, levels, weights):
    """Whether rows of states are as frequent as `weights`, which come in the order of `product`."""
    numbers = np.ravel_multi_index(states.T, [levels] * states.shape[1])
    seen = np.bincount(numbers, minlength=len(weights))
    return stats.chisquare(seen, len(states) * weights / weights.sum()).pvalue > 1e-3


@pytest.mark.parametrize("sweep", [flip_sweeps, flip_sweeps.__wrapped__])
def test_flips_reach_their_distribution(sweep):
    rng, chains = np.random.default_rng(0), 10_000
    weights, biases = rng.normal(0, 0.5, (3, 5)), rng.normal(0, 0.3, (2, 3))
    every = np.array(list(product((0, 1), repeat=3)))
    heights = every @ biases[1] + special.logsumexp(every @ weights, 1)
    states, chances = np.zeros((chains, 3), np.int64), np.full((chains, 5), 0.2, np.float32)
    factors = np.exp([weights, -weights], dtype=np.float32)
    seen = sweep(states, chances, np.full(chains, np.log(5)), factors, biases, np.full(20, 2.0), 0)
    assert follows(states, 2, np.exp(every @ biases[0] + 2 * heights))
    assert (seen[0] == np.log(5)).all() and abs(seen[..., None] - heights).min(2).max() < 1e-4


@pytest.mark.parametrize("sweep", [topic_sweep, topic_sweep.__wrapped__])
def test_topics_reach_their_distribution(sweep):
    tempered, prior = np.array([[1, 2, 3], [3, 1, 2]], np.float32), 0.7
    starts = np.append(0, np.tile([3, 0, 1], 10_000).cumsum())
    words = np.tile(np.array([0, 1, 1, 0], np.int32), 10_000)
    topics = np.full(len(words), -1)
    for step in range(20):
        sweep(starts, words, topics, tempered, prior, step << 32)
    every = np.array(list(product(range(3), repeat=3)))
    priors = special.gamma(np.eye(3)[every].sum(1) + prior).prod(1)
    assert follows(topics.reshape(-1, 4)[:, :3], 3, priors * tempered[[0, 1, 1], every].prod(1))
    assert follows(topics[3::4, None], 3, tempered[0].astype(float))
