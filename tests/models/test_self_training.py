import math
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

import rsmdist
from rsmdist.kernels.rows import to_rows
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.self_training import UNUSED, SelfTrainer, surest
from rsmdist.models.settings import recipe_named
from rsmdist.models.stacking import train
from rsmdist.store.store import Store
from tests.samples import topic_counts


@given(st.integers(0, 80), st.integers(2, 6), st.sampled_from([0.3, 0.5, 1.0]), st.integers(0, 40))
def test_each_class_keeps_its_share_of_the_widest_leads(rows, classes, share, most):
    logits = np.random.default_rng(rows).normal(size=(rows, classes))
    guesses, leads = surest(logits, share, np.full(classes, most)), np.diff(np.sort(logits))[:, -1]
    wanted = np.full(rows, UNUSED)
    for own in range(classes):
        ranked = sorted(np.flatnonzero(logits.argmax(1) == own), key=lambda row: -leads[row])
        wanted[ranked[: math.ceil(share * min(len(ranked), most))]] = own
    assert np.array_equal(guesses, wanted)


@pytest.mark.parametrize("stop", [1, 4, 5, 11])
def test_a_restored_run_continues_in_any_round(stop, tmp_path):
    (counts, labels), recipe = topic_counts(200), recipe_named("fast", 200, 20)
    rows, settings = (
        to_rows(counts, torch.device("cpu")),
        replace(recipe.softmax, epochs=2, output_epochs=2),
    )
    layer = Pretrainer(
        rows, [("replicated-softmax", 60)], replace(recipe.first, hidden=8), 0
    ).model.layer

    def make():
        return SelfTrainer(
            [layer], rows, labels[:20], 3, settings, 0, lambda n: float(n.outputs(rows).std())
        )

    (store := Store(str(tmp_path))).open(create=True)
    store.write("run/stopped", train(make(), stop).state())
    (resumed := make()).restore(store.read("run/stopped"))
    assert (resumed.epochs_done, resumed.epochs(), resumed.epochs(stop_after=1)) == (stop, 16, 15)
    np.testing.assert_equal(train(resumed, 16).state(), train(make(), 16).state())


def without_and_with_rounds(counts, labels, known, more=0):
    unlabelled = sp.vstack([counts[known:-500], sp.csr_array((more, counts.shape[1]))])
    return [
        rsmdist.RSMClassifier(32, epochs=30, rounds=rounds)
        .fit(counts[:known], labels[:known], unlabelled=unlabelled)
        .score(counts[-500:], labels[-500:])
        for rounds in (0, None)
    ]


@pytest.mark.parametrize("empty", [0, 800])
def test_guesses_improve_on_few_labels(empty):
    counts, labels = topic_counts(3000, words=400, classes=8, length=25)
    plain, taught = without_and_with_rounds(counts, labels, 40, empty)
    assert taught > plain + 0.03


def test_guesses_do_not_even_out_skewed_classes():
    counts, labels = topic_counts(6000, words=400, classes=4, length=20)
    kept = (labels == 0) | (np.random.default_rng(0).random(6000) < 0.08)
    plain, taught = without_and_with_rounds(counts[kept], labels[kept], 150)
    assert taught > plain - 0.03


def test_rounds_without_unlabelled_rows_are_refused():
    with pytest.raises(rsmdist.InputError, match="rounds needs unlabelled rows"):
        rsmdist.RSMClassifier(4, rounds=2).fit(*topic_counts(30), unlabelled=np.empty((0, 60)))
