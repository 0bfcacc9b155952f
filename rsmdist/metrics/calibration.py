"""From a model's scores to probabilities that hold on rows that it has not seen."""

from collections.abc import Callable

import numpy as np

from rsmdist.data.labels import IGNORE

CELLS = 4_000_000  # of the scores that a fit reads at most; a temperature needs no more
FLOOR = 1e-6  # so that a row of a class that the model never gives cannot flatten all others
STIFFNESS = 5.0  # against a bend, in rows' worth of loss
FLATTERY = 0.3  # standard errors, by which a sweep's winner is less often right on new rows
REACH = 50.0  # of a sigmoid's score, beyond which a model only says "never" or "always"


def calibrate(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A scale for all scores. For a label matrix, an offset for each class follows it."""
    if labels.ndim == 2:
        return _sigmoids(labels, scores.astype(np.float64))
    return _temperature(*_sample(labels, scores))


def fine_calibration(
    labels: np.ndarray, scores: np.ndarray, chosen: bool = False
) -> tuple[np.ndarray, float]:
    """With a `bend`. Among many classes, one temperature is too sure of weak rows or of strong ones.

    `chosen` says that these rows also chose the model, which flatters it.
    """
    from scipy.optimize import minimize

    start = calibrate(labels, scores)
    if labels.ndim == 2:
        return start, 0.0
    loss = _surprise(*(sample := _sample(labels, scores)))
    found = minimize(
        lambda own: loss(start * np.exp(own[0]), own[1]) + STIFFNESS * own[1] ** 2 / len(labels),
        [0.0, 0.0],
        bounds=[(-3, 3), (-0.8, 1)],
    ).x
    scale, bend = start * np.exp(found[0]), float(found[1])
    return _as_sure_as_right(*sample, scale, bend, FLATTERY * chosen), bend


def _as_sure_as_right(
    labels: np.ndarray, scores: np.ndarray, scale: np.ndarray, bend: float, flattery: float
) -> np.ndarray:
    """The scale at which the top probability's mean is the accuracy. The best log loss is surer."""
    right = ((scores.argmax(1) == labels).sum() + 1) / (len(labels) + 2)
    wanted = right - flattery * (right * (1 - right) / len(labels)) ** 0.5
    factors = np.geomspace(0.5, 2, 13)
    sure = [probabilities(scores, own * scale, bend).max(1).mean() for own in factors]
    return scale * np.interp(wanted, sure, factors)


def probabilities(scores: np.ndarray, calibration: np.ndarray, bend: float = 0.0) -> np.ndarray:
    """A row's scale grows with its top class's lead over the median one, to the power `bend`."""
    from scipy.special import expit, softmax

    scale, offsets, scores = calibration[0], calibration[1:], scores.astype(np.float64)
    if offsets.size:
        return expit(scale * scores.clip(-REACH, REACH) + offsets)
    scores *= scale
    if bend:
        scores *= (scores.max(1) - np.median(scores, 1)).clip(FLOOR, REACH)[:, None] ** bend
    return softmax(scores, 1)


def log_loss(labels: np.ndarray, scores: np.ndarray) -> float:
    """Of rows with one class each, at the temperature that suits them best."""
    found = probabilities(scores, calibrate(labels, scores))
    return float(-np.log(found[np.arange(len(labels)), labels] + FLOOR).mean())


def _sample(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    step = 1 + scores.size // CELLS
    return labels[::step], scores[::step].astype(np.float64)


def _rivals(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each row's strongest wrong class."""
    others = scores.copy()
    others[np.arange(len(labels)), labels] = -np.inf
    return others.argmax(1)


def _surprise(labels: np.ndarray, scores: np.ndarray) -> Callable[[np.ndarray, float], float]:
    """One row's worth of doubt goes to the strongest rivals, so that no error means no certainty."""
    rows, rivals, doubt = np.arange(len(labels)), _rivals(labels, scores), 1 / (len(labels) + 2)

    def loss(calibration: np.ndarray, bend: float) -> float:
        found = probabilities(scores, calibration, bend)
        right, wrong = (np.log(found[rows, own] + FLOOR).mean() for own in (labels, rivals))
        return -(1 - doubt) * right - doubt * wrong

    return loss


def _temperature(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize_scalar

    rows, loss = np.arange(len(labels)), _surprise(labels, scores)
    unit = np.median(np.abs(scores[rows, labels] - scores[rows, _rivals(labels, scores)])) or 1.0
    found = minimize_scalar(
        lambda own: loss(np.exp([own]) / unit, 0), bounds=(-6, 3), method="bounded"
    )
    return np.exp([found.x]) / unit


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
