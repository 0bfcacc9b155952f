from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.metrics.pairwise import cosine_similarity

import rsmdist
from rsmdist.metrics import classification, retrieval


@given(st.lists(st.tuples(st.integers(-1, 1), st.integers(0, 6)), max_size=40))
def test_average_precision_follows_its_definition(rows):
    rows = [(1, 3), (0, 2), *rows]
    known = [(label, score) for label, score in rows if label != -1]
    taken = [[label for label, score in known if score >= cut] for _, cut in known]
    total = sum(label for label, _ in known)
    wanted = np.mean(
        [
            max(np.mean(t) for t in taken if Fraction(sum(t), total) >= Fraction(k, 10))
            for k in range(11)
        ]
    )
    assert rsmdist.mean_average_precision(*np.array(rows).T) == pytest.approx(wanted)
    area = reference.average_precision_score(*np.array(known).T)
    assert rsmdist.mean_average_precision(*np.array(rows).T, area=True) == pytest.approx(area)


def test_labels_in_the_coding_of_voc_are_refused():
    with pytest.raises(rsmdist.InputError, match="-1 means ignored"):
        rsmdist.mean_average_precision([[1, -1], [-1, 1]], [[1, 0], [0, 1]])


def test_confusion_and_f1_equal_scikit_learn():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(5, size=200), rng.random((200, 5))
    confusion = classification.confusion_matrix(labels, scores)
    assert np.array_equal(confusion, reference.confusion_matrix(labels, scores.argmax(1)))
    wanted = reference.f1_score(labels, scores.argmax(1), average="macro")
    assert classification.macro_f1(confusion) == pytest.approx(wanted)


def test_thresholds_maximise_f1():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(80, 1))
    scores = labels + rng.normal(size=(80, 1))
    best = max(reference.f1_score(labels, scores >= cut) for cut in scores)
    assert (
        reference.f1_score(labels, scores > classification.best_thresholds(labels, scores)) == best
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_retrieval_equals_scikit_learn(form, monkeypatch):
    monkeypatch.setattr(retrieval, "CHUNK_CELLS", 1000)
    rng = np.random.default_rng(0)
    queries, database = rng.normal(size=(20, 6)), rng.normal(size=(150, 6))
    asked, labels = rng.integers(3, size=20), rng.integers(3, size=150)
    found = rsmdist.retrieve(form(queries), asked, form(database), labels)
    cosines, relevant = cosine_similarity(queries, database), asked[:, None] == labels
    wanted = list(map(reference.average_precision_score, relevant, cosines))
    np.testing.assert_allclose(found.average_precisions, wanted, rtol=1e-6)
    top = np.take_along_axis(relevant, np.argsort(-cosines)[:, :10], 1)
    assert found.precision_at[10] == pytest.approx(top.mean())


def test_retrieval_takes_bits_and_lists():
    bits, labels = np.random.default_rng(0).random((40, 300)) < 0.5, ["a", "b"] * 20
    found, wanted = (rsmdist.retrieve(codes, labels, codes, labels) for codes in (bits, bits * 1.0))
    assert np.array_equal(found.average_precisions, wanted.average_precisions)


def test_named_classes_take_the_columns_in_order():
    assert rsmdist.mean_average_precision(["dog", "cat"], [[0, 1], [1, 0]]) == 1
    assert rsmdist.mean_average_precision([2, 1, 1], [3.0, 0, 1]) == 1
