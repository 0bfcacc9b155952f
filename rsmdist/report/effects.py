"""Which settings matter: an additive model of the score, fitted by least squares.

A search samples settings unevenly and pruning drops the weak runs, so plain averages would credit
a setting with the company that it keeps. A joint fit holds the other settings equal.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from rsmdist.report.points import Point, sort_key
from rsmdist.results.naming import varying

KINDS = "model.kind", "features.kind"  # they decide which other settings a point has
FOLLOWERS = "model.scaling", "finetune."  # their defaults depend on other settings
MOST_DEGREE = 4  # of the polynomial that a number with many values gets
POINTS_PER_DEGREE = 2
CHANCE = 0.05  # that a setting without effect is called clear

Column = dict[int, Any]  # a setting's value for each point that it is compared among


class Effect(NamedTuple):
    name: str
    size: float  # in the score's unit, between the two values below
    lowest: Any  # the value that scores lowest
    highest: Any
    points: int
    clear: bool  # whether it stands out from what the model leaves unexplained


def compared(points: list[Point]) -> dict[str, Column]:
    """The settings that varied in their own right, each among the kinds in which it did."""
    families = defaultdict(list)
    for i, point in enumerate(points):
        families[tuple(map(point.settings.get, KINDS))].append(i)
    names = dict.fromkeys([*KINDS, *varying([point.rows[0] for point in points])])
    names.pop("seed", None)
    columns: dict[str, Column] = {}
    for name in sorted(names, key=lambda name: name.startswith(FOLLOWERS)):
        values = [point.settings.get(name) for point in points]
        among: list[Any] = [range(len(points))] if name in KINDS else [*families.values()]
        own = ({i: values[i] for i in family} for family in among)
        column = {i: value for part in filter(_varies, own) for i, value in part.items()}
        if column and not any(_follows(column, leader) for leader in columns.values()):
            columns[name] = column
    return columns


def _varies(column: Column) -> bool:
    return len({*map(sort_key, column.values())}) > 1


def _follows(column: Column, leader: Column) -> bool:
    """Whether the leader decides it. Random draws never repeat, so numbers must keep its order."""
    if not column.keys() <= leader.keys():
        return False
    pairs = sorted({(sort_key(leader[i]), sort_key(value)) for i, value in column.items()})
    if len(pairs) > len(dict(pairs)):
        return False
    own = [value for _, value in pairs]
    return not _numeric([leader[i] for i in column]) or sorted(own) in (own, own[::-1])


def _numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _degree(columns: dict[str, Column], count: int) -> int:
    """What the draws can bear. A run's milestones are one draw of all its other settings."""
    drawn = [column for name, column in columns.items() if name != "model.epochs"]
    draws = {tuple(sort_key(column.get(i)) for column in drawn) for i in range(count)}
    bearable = len(draws) // (POINTS_PER_DEGREE * len(drawn)) if drawn else MOST_DEGREE
    return int(np.clip(bearable, 1, MOST_DEGREE))


def _term(column: Column, count: int, degree: int) -> np.ndarray:
    """(points, coefficients): one for each value, or for many numbers a polynomial's."""
    values = list(column.values())
    keys = [*map(sort_key, values)]
    distinct = sorted(set(keys))
    repeated = len(values) > POINTS_PER_DEGREE * len(distinct) and len(distinct) <= MOST_DEGREE + 1
    if _numeric(values) and len(distinct) > degree + 1 and not repeated:
        x = np.log(values) if min(values) > 0 else np.array(values)
        basis = np.polynomial.legendre.legvander(2 * (x - x.min()) / np.ptp(x) - 1, degree)[:, 1:]
    else:
        basis = np.array([[key == own for own in distinct] for key in keys], float)
    term = np.zeros((count, basis.shape[1]))  # a point without the setting counts as its average
    term[list(column)] = basis - basis.mean(0)
    return term


def _fit(terms: list[np.ndarray], scores: np.ndarray) -> tuple[np.ndarray, float, int]:
    """The coefficients, the squared error, and the degrees of freedom that are left."""
    design = np.column_stack([*terms, np.ones(len(scores))])
    found, _, rank, _ = np.linalg.lstsq(design, scores, rcond=1e-9)
    return found, float(np.square(scores - design @ found).sum()), len(scores) - int(rank)


def effects(points: list[Point], metric: str) -> list[Effect]:
    """The clear ones first, and the largest first."""
    columns, scores = compared(points), np.array([point.mean(metric) for point in points])
    if not (columns and np.ptp(scores)):
        return []
    degree = _degree(columns, len(points))
    terms = {name: _term(column, len(points), degree) for name, column in columns.items()}
    found, error, free = _fit([*terms.values()], scores)
    seed_noise, seed_free = _seed_noise(points, metric)
    rounding = 1e-12 * scores.var()  # all that an exact fit leaves
    noise, noise_free = max(error / max(free, 1), seed_noise, rounding), free + seed_free
    out = []
    for name, column in columns.items():
        coefficients, found = np.split(found, [terms[name].shape[1]])
        own, values = terms[name][list(column)] @ coefficients, list(column.values())
        _, worse, freer = _fit([term for other, term in terms.items() if other != name], scores)
        used = freer - free
        clear = (
            used and noise_free and fdtrc(used, noise_free, (worse - error) / used / noise) < CHANCE
        )
        ends = values[own.argmin()], values[own.argmax()]
        out.append(Effect(name, float(np.ptp(own)), *ends, len(column), bool(clear)))
    return sorted(out, key=lambda effect: (not effect.clear, -effect.size))


def _seed_noise(points: list[Point], metric: str) -> tuple[float, int]:
    """The variance of a point's mean, and its degrees of freedom."""
    seeded = [own for point in points if (own := point.score(metric)) and own.spread is not None]
    variances = [(own.spread or 0) ** 2 / own.seeds for own in seeded]
    return sum(variances) / max(len(seeded), 1), sum(own.seeds - 1 for own in seeded)
