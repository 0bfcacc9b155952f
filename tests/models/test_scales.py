"""The defaults that follow from the rows themselves."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from rsmdist.features.scaling import Weighting
from rsmdist.kernels.cpu.batch import SparseRows
from rsmdist.kernels.rows import DenseRows
from rsmdist.models.backprop import _distance_and_norm
from rsmdist.models.encoding import Encoding
from rsmdist.models.settings import MOST_DISPERSION, SAFE_LENGTH, recipe_named
from tests.samples import topic_counts


def hellinger(counts):
    wings = [("replicated-softmax", counts.shape[1])]
    return Encoding.learn(wings, "hellinger", None, counts).apply(counts).toarray()


def dispersion(rows):
    seen = rows[:, rows.any(0)]
    return np.linalg.eigvalsh(np.cov(seen / np.sqrt(seen.mean(0)), rowvar=False))[-1]


def test_only_rows_that_are_both_long_and_varied_are_scaled_down():
    short, varied = (topic_counts(words=900, length=n)[0] for n in (100, 40_000))
    alike = sp.csr_array(np.random.default_rng(0).poisson(30, (300, 900)).astype(np.float32))
    for counts in (short, alike):
        assert np.median(np.square(hellinger(counts)).sum(1)) == pytest.approx(
            np.median(counts.sum(1)), rel=1e-3
        )
    assert dispersion(hellinger(varied)) == pytest.approx(MOST_DISPERSION, rel=0.1)
    apart = sp.csr_array(np.kron(np.eye(2, dtype=np.float32), np.full((50, 400), 100)))
    assert hellinger(apart).sum(1).mean() == pytest.approx(SAFE_LENGTH)


def test_the_distance_and_norm_are_medians():
    counts = topic_counts(301)[0]
    values = counts.toarray()
    wanted = [np.median(np.linalg.norm(rows, axis=1)) for rows in (values - values.mean(0), values)]
    for rows in (SparseRows(counts), DenseRows(torch.tensor(values))):
        assert _distance_and_norm(rows, torch.tensor(values.mean(0))) == pytest.approx(
            wanted, rel=1e-4
        )


def test_rows_that_are_alike_get_less_dropout_and_a_choice_stands():
    defaults = recipe_named("fast", 1000).softmax
    assert defaults.suited_to(4, 10).input_dropout < 0.1 < defaults.suited_to(9, 10).input_dropout
    chosen = defaults.but(input_dropout=0.0, learning_rate=0.5).suited_to(9, 10)
    assert (chosen.input_dropout, chosen.learning_rate) == (0, 0.5)


def test_sigmoids_take_shorter_steps_on_long_rows_unless_scaled_down_or_alike():
    recipe = recipe_named("fast", 1000)
    usual = recipe.softmax.suited_to(24, 28).learning_rate
    noisy, smooth = (recipe.sigmoid.given(n).suited_to(24, 28).learning_rate for n in (1, 5))
    assert noisy < usual / 3 and smooth == usual == recipe.sigmoid.suited_to(24, 60).learning_rate


@pytest.mark.parametrize(("times", "share"), [(3, 1 / 2), (400, 1 / 101)])
def test_a_baseline_scales_up_a_short_wing_but_not_a_stray_word(times, share):
    counts = topic_counts()[0]
    wings = sp.hstack([counts, times * counts], format="csr")
    rows = Weighting.learn(wings, "hellinger", [60, 60]).apply(wings).toarray()
    np.testing.assert_allclose(np.square(rows[:, :60]).sum(1), share, rtol=1e-5)
