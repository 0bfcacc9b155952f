from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import rsmdist
from rsmdist.kernels.rows import to_rows
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.self_training import UNUSED, SelfTrainer, surest
from rsmdist.models.settings import recipe_named
from rsmdist.models.stacking import train
from rsmdist.sweep.store import Store
from tests.samples import topic_counts


@given(st.integers(1, 80), st.integers(2, 6), st.sampled_from([0.3, 0.5, 1.0]))
def test_each_class_keeps_its_share_of_the_widest_leads(rows, classes, share):
    logits = np.random.default_rng(rows).normal(size=(rows, classes))
    logits -= logits.mean(0)
    guesses, leads = surest(logits + np.arange(classes), share), np.diff(np.sort(logits))[:, -1]
    for own in range(classes if rows > 1 else 0):
        ranked = sorted(np.flatnonzero(logits.argmax(1) == own), key=lambda row: -leads[row])
        assert set(np.flatnonzero(guesses == own)) == set(
            ranked[: int(np.ceil(share * len(ranked)))]
        )
    assert share < 1 or UNUSED not in guesses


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


def test_guesses_improve_on_few_labels():
    counts, labels = topic_counts(3000, words=400, classes=8, length=60)
    plain, taught = (
        rsmdist.RSMClassifier(32, epochs=0, rounds=rounds)
        .fit(counts[:40], labels[:40], unlabelled=counts[40:2500])
        .score(counts[2500:], labels[2500:])
        for rounds in (0, None)
    )
    assert taught > plain + 0.05


def test_rounds_without_unlabelled_rows_are_refused():
    with pytest.raises(rsmdist.InputError, match="rounds needs unlabelled rows"):
        rsmdist.RSMClassifier(4, rounds=2).fit(*topic_counts(30))
