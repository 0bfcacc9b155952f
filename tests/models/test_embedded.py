"""A network on an embedding beside words."""

import numpy as np
import pytest

import rsmdist
from rsmdist.estimators.networks import Classifier
from rsmdist.models.encoding import encoding_for
from rsmdist.models.learner import Counts
from rsmdist.models.settings import Scaling

UNITS = ["replicated-softmax", "embedding"]


def photographs(rows=900):
    """As an encoder describes them: few words with many counts, of which most show the background."""
    rng = np.random.default_rng(0)
    labels, counts = (rng.random((rows, 6)) < 0.2).astype(int), np.zeros((rows, 300))
    for row, own in zip(counts, labels, strict=True):
        row[rng.integers(60, 300, 12)] = 200
        row[10 * np.flatnonzero(own) + rng.integers(10, size=own.sum())] = 60
    vectors = labels @ rng.normal(size=(6, 64)) + 2 * rng.normal(size=(rows, 64))
    return np.hstack([counts, vectors / 16]).astype(np.float32), labels


@pytest.mark.parametrize("scaling", ["hellinger", "raw"])
@pytest.mark.parametrize("weight", [0.3, 2])
def test_the_weight_is_the_ratio_of_the_lengths(scaling, weight):
    matrix, settings = photographs(50)[0], Scaling(units=UNITS, scaling=scaling, emphasis=weight)
    rows = encoding_for(settings, Counts(matrix, [300, 64], 1)).apply(matrix).toarray()
    words, vectors = (np.median(np.linalg.norm(own, axis=1)) for own in np.hsplit(rows, [300]))
    assert vectors / words == pytest.approx(weight, rel=0.01)
    assert (words == pytest.approx(10)) == (scaling == "hellinger")


def test_rows_with_one_embedding_do_not_magnify_new_ones():
    matrix, settings = photographs(50)[0], Scaling(units=UNITS, scaling="hellinger", emphasis=1)
    alike = np.hstack([matrix[:, :300], np.tile(matrix[0, 300:], (50, 1))])
    assert abs(encoding_for(settings, Counts(alike, [300, 64], 1)).apply(matrix)).max() < 10


@pytest.mark.parametrize("start", [0, 300])
def test_several_labels_are_learnt_about_as_well_as_by_an_svm(start):
    matrix, labels = photographs()
    shape = {"units": UNITS[1:]} if start else {"units": UNITS, "wing_sizes": [300, 64]}
    network = rsmdist.RSMClassifier(direct=0, calibrate=False, random_state=0, **shape)
    ours, theirs = (
        own.fit(matrix[:600, start:], labels[:600]).score(matrix[600:, start:], labels[600:])
        for own in (network, Classifier(kind="svm", weighting="hellinger", **shape))
    )
    assert ours > theirs - 0.03 > 0.7
