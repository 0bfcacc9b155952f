import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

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
