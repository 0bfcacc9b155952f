import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import rsmdist
from tests.samples import tickets, topic_counts

HARMONIUMS = [
    "RSM",
    "DualRSM",
    "RBM",
    "GaussianRSM",
    "ConstrainedPoisson",
    "RateAdaptingPoisson",
    "UPLSI",
    "Harmonium",
]
ESTIMATORS = [
    *(getattr(rsmdist, name)(4, epochs=2) for name in HARMONIUMS),
    rsmdist.RSMClassifier(8, epochs=2, finetune_epochs=2),
    rsmdist.Autoencoder(8, epochs=2, rbm_hidden=(4,), rbm_epochs=2, finetune_epochs=2),
    rsmdist.Classifier(kind="svm"),
    rsmdist.Encoder(4, epochs=2),
    rsmdist.TopicModel(4, epochs=2, topics=2),
    rsmdist.Codebook(2),
]


NEGATIVE = "its data is negative, and counts are not"
WEIGHTS = {"check_class_weight_classifiers": NEGATIVE} | {
    f"check_sample_weight_equivalence_on_{form}_data": "training is random, or stops at a tolerance"
    for form in ("dense", "sparse")
}
EXCEPTIONS = {
    "RSMClassifier": WEIGHTS | {"check_decision_proba_consistency": NEGATIVE},
    "Classifier": WEIGHTS,
    "TopicModel": {"check_methods_subset_invariance": "it magnifies the codes' rounding"},
    "Codebook": {"check_fit2d_1sample": "the message speaks of descriptors, not of samples"},
}


@parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=lambda e: EXCEPTIONS.get(type(e).__name__, {})
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_pipeline_in_a_grid_search():
    texts, labels, _ = zip(*tickets(600), strict=True)
    pipeline = make_pipeline(rsmdist.TextWords(40), rsmdist.RSMClassifier(epochs=5))
    assert (
        GridSearchCV(pipeline, {"rsmclassifier__hidden": [8, 16]}, cv=2)
        .fit(texts, labels)
        .best_score_
        > 0.7
    )


def test_a_setting_that_a_kind_does_not_read_is_named():
    with pytest.warns(UserWarning, match="model.hidden has no effect on svm"):
        rsmdist.Classifier(5, kind="svm").fit(*topic_counts())
    with pytest.raises(rsmdist.InputError, match="dual-rsm needs wing_sizes"):
        rsmdist.Classifier(kind="dual-rsm").fit(*topic_counts())


def test_dense_and_sparse_counts_give_the_same_model():
    counts = topic_counts()[0]
    codes = [
        rsmdist.RSM(8, epochs=3).fit_transform(c)
        for c in (counts, counts.toarray(), sp.csc_matrix(counts, dtype=int))
    ]
    assert np.array_equal(codes[0], codes[1]) and np.array_equal(codes[0], codes[2])


def test_samples_have_the_length_and_the_words_of_the_data():
    counts = topic_counts(900)[0]
    samples = rsmdist.RSM(8, scaling="raw").fit(counts).sample(400, length=30, random_state=0)
    assert (samples.sum(1) == 30).all() and np.corrcoef(samples.sum(0), counts.sum(0))[0, 1] > 0.9


def test_binary_codes_retrieve_their_class():
    counts, labels = topic_counts(900)
    codes = rsmdist.Autoencoder(32, rbm_hidden=(8,), binary=True).fit_transform(counts)
    assert set(codes.flat) == {-1, 1}
    assert rsmdist.retrieve(codes[:90], labels[:90], codes[90:], labels[90:]).precision_at[10] > 0.7


@pytest.mark.parametrize(
    ("name", "target"), [("voc2007-sift2048", 0.3365), ("20news-infogain2000", 0.80)]
)
@pytest.mark.slow
def test_the_defaults_reach_the_scores_of_the_thesis(shared, name, target):
    train, test = (
        (sp.load_npz(shared / name / f"{p}.npz"), np.load(shared / name / f"{p}_labels.npy"))
        for p in ("train", "test")
    )
    assert rsmdist.RSMClassifier().fit(*train).score(*test) >= target


def test_the_command_line_loads_no_heavy_library():
    code = "import sys, rsmdist.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "typer" in loaded and not {"numpy", "torch", "ray", "mlflow", "pydantic"} & set(loaded)
