"""The figures that compare grid points."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from rsmdist.report.points import Point, sort_key
from rsmdist.results.naming import short_name, show
from rsmdist.results.rows import Row


class Grid(NamedTuple):
    kind: str
    hidden: list[int]
    cells: dict[int, list[float | None]]  # by epochs


def best_by_size(points: list[Point], metric: str) -> list[Grid]:
    """For each kind, the best point at each number of hidden units and epochs. They come best first."""
    best: dict[str, dict[tuple[int, int], float]] = defaultdict(dict)
    for point in points:
        if "model.epochs" in (own := point.settings):
            place = own["model.hidden"], own["model.epochs"]
            best[own["model.kind"]].setdefault(place, point.mean(metric))
    grids = []
    for kind, scores in best.items():
        hidden, epochs = (sorted({place[axis] for place in scores}) for axis in (0, 1))
        grids.append(Grid(kind, hidden, {e: [scores.get((h, e)) for h in hidden] for e in epochs}))
    return grids


def coordinates(
    points: list[Point], names: Iterable[str]
) -> dict[str, tuple[list[str], list[int]]]:
    """For each setting, its values in order, and each point's place among them."""
    out = {}
    for name in names:
        values = [point.settings.get(name) for point in points]
        order = dict(sorted({sort_key(value): value for value in values}.items()))
        places = {key: place for place, key in enumerate(order)}
        ticks = ["-" if value is None else show(value) for value in order.values()]
        out[short_name(name)] = ticks, [places[sort_key(value)] for value in values]
    return out


def worker_seconds(rows: list[Row]) -> float:
    """In training and scoring the finished rows and their refits. A shared run counts once."""
    outcomes = [o for row in rows for o in (row.outcome, row.refit_outcome) if o and "spent" in o]
    longest: dict[str, float] = defaultdict(float)
    for outcome in outcomes:
        for key, seconds in outcome["spent"].items():
            longest[key] = max(longest[key], seconds)
    scoring = sum(outcome["metrics"].get("seconds_scoring", 0) for outcome in outcomes)
    return scoring + sum(longest.values())
