"""Naive Bayes, the direct path and the estimator's probabilities."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import make_pipeline

import rsmdist
from rsmdist.features.settings import Tokenizing
from rsmdist.features.text import count_terms
from tests.samples import topic_counts


def test_naive_bayes_is_scikit_learns():
    counts, labels = topic_counts(length=4)
    peer = make_pipeline(TfidfTransformer(sublinear_tf=True), ComplementNB(alpha=0.3))
    wanted = peer.fit(counts, labels)[-1].predict_joint_log_proba(peer[0].transform(counts))
    found = rsmdist.Classifier(kind="naive-bayes").fit(counts, labels).decision_function(counts)
    np.testing.assert_allclose(found, wanted - wanted.mean(1, keepdims=True), atol=1e-4)


def test_a_term_that_no_training_row_has_changes_nothing():
    counts, labels = topic_counts(length=4)
    model = rsmdist.Classifier(kind="svm").fit(
        np.pad(rows := counts.toarray(), ((0, 0), (0, 1))), labels
    )
    without, known = (
        model.decision_function(np.pad(rows, ((0, 0), (0, 1)), constant_values=n)) for n in (0, 3)
    )
    np.testing.assert_allclose(without, known, atol=1e-6)
    assert np.isfinite(model.decision_function(np.eye(61)[-1:])).all()


def test_runs_of_letters():
    terms = count_terms(["cats cat", "ox"], Tokenizing(stem=False, letters=4))
    found = [
        {n: c for n, c in zip(terms.names, row, strict=True) if c} for row in terms.counts.toarray()
    ]
    assert found == [
        {"<cats>": 1, "<cat": 2, "cats": 1, "ats>": 1, "<cat>": 1, "cat>": 1},
        {"<ox>": 1},
    ]


@pytest.mark.parametrize(("words", "share"), [(2000, 0.8), (20, 0)])
def test_sparse_counts_get_a_direct_path(words, share):
    counts, labels = topic_counts(words=words, length=20)
    kinds = {"hidden": 4}, {"hidden": 4, "direct": 0}, {"kind": "svm"}
    whole, alone, linear = (
        rsmdist.Classifier(**own).fit(counts, labels).decision_function(counts) for own in kinds
    )
    scale = np.sqrt(alone.var(0).mean() / linear.var(0).mean())
    np.testing.assert_allclose(whole, (1 - share) * alone + share * scale * linear, atol=1e-4)


@pytest.mark.parametrize(
    "more", [{}, {"label_smoothing": 0, "finetune_epochs": 60}, {"validation": 0.4}]
)
def test_the_estimators_confidence_is_its_accuracy(more):
    counts, labels = topic_counts(6000, words=300, length=5)
    model = rsmdist.RSMClassifier(32, epochs=2, **more).fit(counts[:2000], labels[:2000])
    confidence = model.predict_proba(counts[2000:]).max(1).mean()
    assert confidence == pytest.approx(model.score(counts[2000:], labels[2000:]), abs=0.05)
