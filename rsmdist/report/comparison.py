"""The figures that compare grid points."""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rsmdist.metrics.objectives import Objective
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import show, varying
from rsmdist.results.rows import Row, by_group, merit

RESAMPLES = 300


class Grid(NamedTuple):
    kind: str
    hidden: list[int]
    cells: dict[int, list[float | None]]  # by epochs


def best_by_size(rows: list[Row], metric: str) -> list[Grid]:
    """For each kind, the best mean over seeds at each number of hidden units and epochs."""
    best: dict[str, dict[tuple[int, int], float]] = defaultdict(dict)
    groups = sorted(by_group(rows).values(), key=lambda own: -fmean(merit(r, metric) for r in own))
    for group in groups:
        if "model.epochs" in (params := group[0].params):
            place = params["model.hidden"], params["model.epochs"]
            mean = fmean(row.metrics[metric] for row in group)
            best[params["model.kind"]].setdefault(place, mean)
    grids = []
    for kind, scores in best.items():
        hidden, epochs = (sorted({place[axis] for place in scores}) for axis in (0, 1))
        grids.append(Grid(kind, hidden, {e: [scores.get((h, e)) for h in hidden] for e in epochs}))
    return grids


def coordinates(rows: list[Row]) -> dict[str, tuple[list[str], list[int]]]:
    """For each setting that varies, its values in order, and each row's place among them."""
    out = {}
    for name in varying(rows):
        values: list[Any] = [row.params.get(name, "") for row in rows]
        order = sorted(values, key=lambda v: (1, v) if isinstance(v, int | float) else (0, show(v)))
        if len(ticks := list(dict.fromkeys(map(show, order)))) > 1:
            places = {tick: i for i, tick in enumerate(ticks)}
            out[name] = ticks, [places[show(value)] for value in values]
    return out


def importance(rows: list[Row], metric: str) -> dict[str, float]:
    """Each setting's share of the score's variance, in a forest of randomised trees."""
    from sklearn.ensemble import ExtraTreesRegressor

    if not (axes := coordinates(rows)):
        return {}
    places = np.array([places for _, places in axes.values()]).T
    forest = ExtraTreesRegressor(random_state=0).fit(places, [row.metrics[metric] for row in rows])
    shares = zip(axes, forest.feature_importances_, strict=True)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def leads(ledger: Ledger, winner: Row, rivals: list[Row]) -> list[tuple[float, float, float]]:
    """The winner's lead over each on the test set, and its 95% interval by a paired bootstrap."""
    labels = ledger.store.read(winner.scores.inputs["labels"].name)["labels"]
    stored = (ledger.store.read(row.scores.name)["scores"] for row in (winner, *rivals))
    scorers = [_scorer(ledger.goal, labels, scores) for scores in stored]
    rng, count = np.random.default_rng(0), len(labels)
    draws = (rng.integers(count, size=count) for _ in range(RESAMPLES if rivals else 0))
    usable = (rows for rows in draws if labels.ndim == 1 or (labels[rows] == 1).any())
    found = [[score(rows) for score in scorers] for rows in chain([slice(None)], usable)]
    ours, *others = np.transpose(found)
    gaps = (ours - theirs for theirs in others)
    return [(gap[0], *np.percentile(gap[1:], [2.5, 97.5])) for gap in gaps]


def _scorer(goal: Objective, labels: np.ndarray, scores: np.ndarray) -> Callable[[Any], float]:
    """Without a measure, `scores` has each row's own."""
    if measure := goal.measure:
        return lambda rows: measure(labels[rows], scores[rows])
    return lambda rows: float(np.nanmean(scores[rows]))


def training_seconds(rows: list[Row]) -> tuple[float, float]:
    """As spent, and as they would be with a run of its own for each point."""
    longest: dict[str, float] = defaultdict(float)
    spent = [pair for row in rows for pair in (row.outcome or {})["spent"].items()]
    for key, seconds in spent:
        longest[key] = max(longest[key], seconds)
    return sum(longest.values()), sum(seconds for _, seconds in spent)
