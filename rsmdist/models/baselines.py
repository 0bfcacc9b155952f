"""The classical rivals, trained by scikit-learn and kept as plain arrays."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC

from rsmdist.data.labels import label_matrix
from rsmdist.kernels.matrices import Matrix
from rsmdist.models.learner import Truth
from rsmdist.models.model import Kernel, Linear, Topics, dense, run_steps

NEVER = 1e4  # the score of a class that every training row has, or less that of one that none has


@contextmanager
def _bounded_effort() -> Iterator[None]:
    """An iteration limit is part of a baseline's settings, and validation judges the result."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


@_bounded_effort()
def _one_versus_all(
    truth: Truth,
    width: int,
    fit: Callable[[Any, np.ndarray], tuple[Any, float]],
) -> Linear:
    """`fit(rows, wanted)` gives one class's weights and bias. Ignored rows are left out of it."""
    labels, classes, _ = truth
    out = Linear(np.zeros((width, classes), np.float32), np.zeros(classes, np.float32))
    for i, column in enumerate(label_matrix(labels, classes).T):
        known = truth.counting(column)
        wanted = column[known] == 1
        if wanted.any() and not wanted.all():
            out.weights[:, i], out.bias[i] = fit(known, wanted)
        else:
            out.bias[i] = NEVER if wanted.any() else -NEVER
    return out


def _linear(estimator: Any, rows: Matrix, truth: Truth) -> Linear:
    def fit(known: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, float]:
        own = rows if len(known) == rows.shape[0] else rows[known]
        estimator.fit(own, wanted, sample_weight=truth.weights_of(known))
        return estimator.coef_[0], estimator.intercept_[0]

    return _one_versus_all(truth, rows.shape[1], fit)


def _for_liblinear(rows: Matrix) -> Matrix:
    if isinstance(rows, np.ndarray):
        return rows
    places = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    arrays = rows.data.astype(np.float64), *places
    return sp.csr_array(arrays, rows.shape)


def svm(rows: Matrix, truth: Truth, c: float, seed: int) -> Linear:
    estimator = LinearSVC(C=c, tol=1e-3, random_state=seed % 2**32)
    return _linear(estimator, _for_liblinear(rows), truth)


@_bounded_effort()
def logistic(rows: Matrix, truth: Truth, c: float) -> Linear:
    """The output layer alone: a softmax, or a sigmoid for each class."""
    estimator = LogisticRegression(alpha=1 / c, max_iter=200)
    labels, classes, weights = truth
    if labels.ndim == 2 or classes == 2 or len(np.unique(labels)) < classes:
        return _linear(estimator, rows, truth)
    estimator.fit(rows, labels, sample_weight=weights)
    return Linear(estimator.coef_.T.astype(np.float32), estimator.intercept_.astype(np.float32))


def naive_bayes(rows: Matrix, truth: Truth, smoothing: float) -> Linear:
    """By each class's complement, which a large class cannot dominate (Rennie and others, 2003)."""

    def fit(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        machine = ComplementNB(alpha=smoothing)
        machine.fit(rows[known], wanted, sample_weight=truth.weights_of(known))
        return machine.feature_log_prob_

    if truth.labels.ndim == 2:
        return _one_versus_all(
            truth, rows.shape[1], lambda *own: (np.diff(fit(*own), axis=0)[0], 0)
        )
    known = truth.counting(truth.labels)
    weights, present = fit(known, truth.labels[known]).T, np.unique(truth.labels[known])
    out = Linear(np.zeros((len(weights), truth.classes), "f"), np.full(truth.classes, -NEVER, "f"))
    out.weights[:, present], out.bias[present] = weights - weights.mean(1, keepdims=True), 0
    return out


def kernel_svm(rows: Matrix, truth: Truth, c: float, gamma: float) -> tuple[Kernel, Linear]:
    count = rows.shape[0]
    kernel = Kernel(dense(rows), gamma)
    gram = dense(run_steps([kernel], rows)).astype(np.float64)

    def fit(known: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, float]:
        part = gram if len(known) == count else gram[np.ix_(known, known)]
        machine, weights = SVC(C=c, kernel="precomputed"), np.zeros(count)
        machine.fit(part, wanted, sample_weight=truth.weights_of(known))
        weights[known[machine.support_]] = machine.dual_coef_[0]
        return weights, machine.intercept_[0]

    return kernel, _one_versus_all(truth, count, fit)


def mlp(
    rows: Matrix,
    truth: Truth,
    hidden: int,
    rate: float,
    decay: float,
    seed: int,
) -> Iterator[tuple[Linear, Linear]]:
    """The two layers after each epoch, without end. Ignored labels count as absent."""
    labels, classes, weights = truth
    generator = np.random.RandomState(seed % 2**32)  # a number would repeat one order of rows
    network = MLPClassifier((hidden,), alpha=decay, learning_rate_init=rate, random_state=generator)
    network.set_params(batch_size=min(128, rows.shape[0]))
    wanted = labels if labels.ndim == 1 else (labels == 1).astype(int)
    if single := wanted.ndim == 2 and classes == 1:
        wanted = wanted[:, 0]
    while True:
        with np.errstate(all="ignore"):
            known = np.arange(2 if single else classes)
            network.partial_fit(rows, wanted, sample_weight=weights, classes=known)
        (first, second), (first_bias, bias) = network.coefs_, network.intercepts_
        if len(bias) < classes:  # two classes share one output
            second, bias = np.hstack([-second, second]) / 2, np.hstack([-bias, bias]) / 2
        yield Linear(first.copy(), first_bias.copy(), True), Linear(second.copy(), bias.copy())


def lda(counts: sp.csr_array, topics: int, epochs: int, seed: int) -> tuple[Topics, np.ndarray]:
    """The topic model, and each topic's distribution over the words as (words, topics)."""
    model = LatentDirichletAllocation(topics, max_iter=max(1, epochs), random_state=seed % 2**32)
    model.fit(counts.astype(np.float64))
    words = model.components_ / model.components_.sum(1, keepdims=True)
    return Topics(model.exp_dirichlet_component_.T.copy(), model.doc_topic_prior_), words.T
