"""What the report compares: a choice of settings with all its seeds, never one seed alone."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, NamedTuple

from rsmdist.results.naming import show
from rsmdist.results.rows import Row, merit, ranked


class Score(NamedTuple):
    mean: float
    spread: float | None  # the standard deviation, which takes two seeds
    seeds: int


@dataclass
class Point:
    rows: list[Row]  # the seeds that have a score, the best first
    planned: int  # seeds

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.rows[0].resolved

    def score(self, metric: str) -> Score | None:
        if not (values := [row.metrics[metric] for row in self.rows if metric in row.metrics]):
            return None
        return Score(fmean(values), stdev(values) if len(values) > 1 else None, len(values))

    def mean(self, metric: str) -> float:
        return fmean(row.metrics[metric] for row in self.rows)


def scored_points(rows: list[Row], metric: str) -> list[Point]:
    """In the leaderboard's order."""
    points = (
        Point([row for row in group if merit(row, metric) > -math.inf], len(group))
        for group in ranked(rows, metric)
    )
    return [point for point in points if point.rows]


def sort_key(value: Any) -> tuple:
    """Puts an absent value first, then names, then numbers and lists of numbers by their size."""
    parts = value if isinstance(value, list) else [value]
    if all(type(part) in (int, float) for part in parts):
        return 2, *parts
    return (0,) if value is None else (1, show(value))
