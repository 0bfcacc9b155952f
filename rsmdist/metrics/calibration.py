"""From a model's scores to probabilities that hold on rows that it has not seen."""

import numpy as np

from rsmdist.data.labels import IGNORE

CELLS = 4_000_000  # of the scores that a fit reads at most; a temperature needs no more
FLOOR = 1e-6  # so that a row of a class that the model never gives cannot flatten all others
REACH = 50.0  # of a sigmoid's score, beyond which a model only says "never" or "always"


def calibrate(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A scale for all scores. For a label matrix, an offset for each class follows it."""
    step = 1 + scores.size // CELLS if labels.ndim == 1 else 1
    labels, scores = labels[::step], scores[::step].astype(np.float64)
    return _temperature(labels, scores) if labels.ndim == 1 else _sigmoids(labels, scores)


def probabilities(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    from scipy.special import expit, softmax

    scale, offsets, scores = calibration[0], calibration[1:], scores.astype(np.float64)
    if offsets.size:
        return expit(scale * scores.clip(-REACH, REACH) + offsets)
    return softmax(scale * scores, 1)


def log_loss(labels: np.ndarray, scores: np.ndarray) -> float:
    """Of rows with one class each, at the temperature that suits them best."""
    found = probabilities(scores, calibrate(labels, scores))
    return float(-np.log(found[np.arange(len(labels)), labels] + FLOOR).mean())


def _temperature(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """One row's worth of doubt goes to the strongest rivals, so that no error means no certainty."""
    from scipy.optimize import minimize_scalar

    rows, others = np.arange(len(labels)), scores.copy()
    others[rows, labels] = -np.inf
    rivals, doubt = others.argmax(1), 1 / (len(labels) + 2)
    unit = np.median(np.abs(scores[rows, labels] - scores[rows, rivals])) or 1.0

    def loss(exponent: float) -> float:
        found = probabilities(scores, np.exp([exponent]) / unit)
        right, wrong = (np.log(found[rows, own] + FLOOR).mean() for own in (labels, rivals))
        return -(1 - doubt) * right - doubt * wrong

    return np.exp([minimize_scalar(loss, bounds=(-6, 3), method="bounded").x]) / unit


def _sigmoids(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Platt's method with one slope for all classes, as a rare class has too few rows for its own."""
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    known, scores = labels != IGNORE, scores.clip(-REACH, REACH)
    present, absent = (labels == 1).sum(0), (labels == 0).sum(0)
    wanted = np.where(labels == 1, (present + 1) / (present + 2), 1 / (absent + 2))
    middle = (scores * known).sum(0) / known.sum(0).clip(1)
    unit = ((scores - middle) * known).std() or 1.0
    inputs = (scores - middle) / unit

    def loss(own: np.ndarray) -> tuple[float, np.ndarray]:
        logits = own[0] * inputs + own[1:]
        errors = (expit(logits) - wanted) * known
        value = ((np.logaddexp(0, logits) - wanted * logits) * known).sum()
        return value, np.append((errors * inputs).sum(), errors.sum(0))

    start = np.append(1.0, logit((present + 1) / (present + absent + 2)))
    bounds = [(1e-3, None)] + [(None, None)] * len(middle)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.append(found[0] / unit, found[1:] - found[0] * middle / unit)
