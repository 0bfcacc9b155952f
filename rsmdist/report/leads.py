"""Whether the winner's lead on the test rows would survive other rows and other seeds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from rsmdist.metrics.objectives import Objective
from rsmdist.report.points import Point
from rsmdist.results.ledger import Ledger

RESAMPLES = 100  # enough for a standard error, which is all that they give


class Lead(NamedTuple):
    size: float
    low: float
    high: float


def leads(ledger: Ledger, winner: Point, rivals: list[Point]) -> list[Lead]:
    """The gaps between means over seeds, with 95% intervals. All points get the same resamples."""
    labels = ledger.store.read(winner.rows[0].scores.inputs["labels"].name)["labels"]
    rng, count = np.random.default_rng(0), len(labels)
    draws = (rng.integers(count, size=count) for _ in range(RESAMPLES))
    usable = [rows for rows in draws if labels.ndim == 1 or (labels[rows] == 1).any()]

    def resampled(point: Point) -> np.ndarray:
        """(seeds, 1 + resamples), with the real test rows first."""
        stored = (ledger.store.read(row.scores.name)["scores"] for row in point.rows)
        scorers = (_scorer(ledger.goal, labels, scores) for scores in stored)
        return np.array([[*map(score, [slice(None), *usable])] for score in scorers])

    ours = resampled(winner)
    return [_lead(ours, resampled(rival)) for rival in rivals]


def _scorer(goal: Objective, labels: np.ndarray, scores: np.ndarray) -> Callable[[Any], float]:
    """Without a measure, `scores` has each row's own."""
    if measure := goal.measure:
        return lambda rows: measure(labels[rows], scores[rows])
    return lambda rows: float(np.nanmean(scores[rows]))


def _lead(ours: np.ndarray, theirs: np.ndarray) -> Lead:
    """The rows' variance and each side's seeds', joined by the Welch-Satterthwaite equation."""
    gaps = ours.mean(0) - theirs.mean(0)
    parts = [(np.nanvar(gaps[1:], ddof=1), len(gaps) - 2)]  # a variance, and its degrees of freedom
    seeded = (side[:, 0] for side in (ours, theirs) if len(side) > 1)
    parts += [(side.var(ddof=1) / len(side), len(side) - 1) for side in seeded]
    variance = sum(own for own, _ in parts)
    free = variance**2 / sum(own**2 / free for own, free in parts) if variance else 1
    margin = stdtrit(free, 0.975) * variance**0.5
    return Lead(gaps[0], gaps[0] - margin, gaps[0] + margin)
