"""Weights of rows and classes."""

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_sample_weight
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

import rsmdist
from rsmdist.models.targets import to_targets
from rsmdist.models.weighing import balanced, extended
from rsmdist.plan.schedule import Schedule
from tests.samples import tickets, topic_counts, understood, write_table
from tests.sweep.by_hand import ByHand, plan_of


def test_a_balance_of_one_is_scikit_learns():
    labels = np.repeat([0, 1, 3], [50, 7, 1])
    assert balanced(labels, 1) == pytest.approx(compute_sample_weight("balanced", labels))
    assert extended(np.array([1.0, 3, 8]), np.array([0, 0, 1]), np.array([1, 0]))[3:].tolist() == [
        8,
        2,
    ]


@pytest.mark.parametrize("several", [False, True])
def test_weighted_gradients_are_autograds(several):
    rng, logits = np.random.default_rng(0), torch.randn(30, 4, requires_grad=True)
    labels, weights = (
        rng.integers(2, size=(30, 4)) if several else rng.integers(4, size=30),
        rng.random(30),
    )
    if several:
        losses = binary_cross_entropy_with_logits(
            logits, torch.tensor(1.0 * labels), reduction="none"
        ).sum(1)
    else:
        losses = cross_entropy(logits, torch.tensor(labels), reduction="none")
    (losses * torch.tensor(weights)).sum().backward()
    _, deltas = to_targets(labels, 4, 0.0, logits.device, weights).loss(
        logits.detach(), torch.arange(30)
    )
    torch.testing.assert_close(deltas, -logits.grad)


@pytest.mark.parametrize(
    "kind",
    ["rsm", "svm", "logistic", "kernel-svm", "mlp", "lda", "sklearn.naive_bayes:MultinomialNB"],
)
def test_each_kind_heeds_them(kind):
    counts, labels = topic_counts(150)
    small = {"hidden": 16} if kind in ("rsm", "mlp", "lda") else {}
    plain, model = (rsmdist.Classifier(kind=kind, **small) for _ in range(2))
    assert 0 in plain.fit(counts, labels).predict(counts)
    model.fit(counts, labels, sample_weight=np.where(labels == 0, 1e-6, 1))
    assert 0 not in model.predict(counts)
    scores = plain.set_params(class_weight={0: 1e-6}).fit(counts, labels).decision_function(counts)
    assert np.array_equal(scores, model.decision_function(counts))


@pytest.mark.parametrize("kind", ["svm", "kernel-svm", "sklearn.svm:SVC"])
def test_a_weight_of_zero_leaves_a_row_out(kind):
    counts, labels = topic_counts(150, length=6)
    kept, model = (
        (labels != 1) & (np.arange(150) > 40),
        rsmdist.Classifier(kind=kind, weighting="tf"),
    )
    without = model.fit(counts[kept], labels[kept]).predict(counts)
    assert np.array_equal(without, model.fit(counts, labels, sample_weight=kept).predict(counts))


@pytest.mark.parametrize("validation", [0, 0.3])
def test_rows_without_weight_do_not_flatten_the_probabilities(validation):
    counts, labels = topic_counts(300)
    wrong = np.arange(300) % 5 < 2
    model = rsmdist.RSMClassifier(hidden=16, validation=validation, random_state=0)
    model.fit(counts, (labels + wrong) % (labels.max() + 1), sample_weight=~wrong)
    assert model.predict_proba(counts)[np.arange(300), labels].mean() > 0.75  # 0.6 if they count


@pytest.mark.parametrize("weights", [[1, 2], [-1] * 150, [np.nan] * 150, [0] * 150])
def test_weights_that_cannot_be_meant_are_refused(weights):
    with pytest.raises(rsmdist.InputError, match="(?i)weight"):
        rsmdist.Classifier(kind="svm").fit(*topic_counts(150), sample_weight=weights)


def test_macro_f1_is_proposed_for_rare_classes_and_finds_more_of_them(tmp_path):
    rows = [row[:2] for n, row in enumerate(tickets(900)) if row[1] == "billing" or n < 60]
    rows = [[" ".join(text.split()[:4]), label] for text, label in rows]
    understood(write_table(tmp_path / "a.csv", rows, ("text", "label")))
    assert "# objective: macro_f1" in (file := tmp_path / "a.csv.yaml").read_text()
    grid = Schedule(plan_of(file, tmp_path, "objective=macro_f1")).rows.values()
    assert {row.params["model.balance"] for row in grid} == {0, 0.5, 1}

    def rare_hits(objective):
        plan = plan_of(file, tmp_path, f"objective={objective}", "model={kind: svm, c: 0.1}")
        (point,) = Schedule(plan).pending
        list(ByHand(plan).make([point.scores]))
        return plan.store.read(point.scores.name)["confusion"].diagonal()[1:].sum()

    assert rare_hits("macro_f1") > rare_hits("accuracy")
