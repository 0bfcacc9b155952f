"""What is known about each grid point, and their ranking."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from rsmdist.metrics.objectives import objective_named
from rsmdist.models.networks import Tuned
from rsmdist.records import Record
from rsmdist.store.graph import ScoresStage
from rsmdist.store.stages import fingerprint
from rsmdist.store.store import Store

DIGITS = 3  # of a smoother measure that count; where they agree, the smaller model leads


@dataclass
class Row:
    id: str
    params: dict[str, Any]
    scores: ScoresStage
    refit: ScoresStage | None = None  # the scores of a winner's refit
    pruned: bool = False
    crash: str | None = None  # a failure that the next run tries again
    outcome: Record | None = field(default=None, repr=False)
    refit_outcome: Record | None = field(default=None, repr=False)
    began: float | None = None  # when, for as long as its trial is on a worker

    def refresh(self, store: Store) -> None:
        self.outcome = self.outcome or outcome_of(store, self.scores)
        if self.refit:
            self.refit_outcome = self.refit_outcome or outcome_of(store, self.refit)

    @property
    def status(self) -> str:
        if self.outcome:
            return "failed" if "error" in self.outcome else "finished"
        return "failed" if self.crash else "pruned" if self.pruned else "pending"

    @property
    def running(self) -> bool:
        return self.began is not None and self.status == "pending"

    @property
    def shown_status(self) -> str:
        """For planning, a running point is pending like any other that has no outcome."""
        return "running" if self.running else self.status

    @property
    def error(self) -> str | None:
        return self.outcome.get("error") if self.outcome else self.crash

    @property
    def metrics(self) -> dict[str, float]:
        refit = (self.refit_outcome or {}).get("metrics", {})
        own = (self.outcome or {}).get("metrics", {})
        return own | {f"refit_{name}": value for name, value in refit.items()}

    @property
    def resolved(self) -> dict[str, Any]:
        """The params, with the rates that training derived from the data."""
        return dict(sorted(((self.outcome or {}).get("derived", {}) | self.params).items()))

    @property
    def settled(self) -> dict[str, Any]:
        """What training took from the data, and must not take afresh when it has other rows."""
        learner, name = self.scores.model.learner, "finetune.direct"
        classifies = isinstance(learner, Tuned) and learner.finetuning
        return {name: self.resolved.get(name, 0.0)} if classifies else {}

    @cached_property
    def group(self) -> str:
        """Shared by the rows that differ only in their seed."""
        return fingerprint(self.params | {"seed": None})


def outcome_of(store: Store, scores: ScoresStage) -> Record | None:
    """A point's stored scores or failure. Scores count only while their models are whole."""
    outcome = store.of(scores).meta(scores.name)
    whole = (store.of(own).has(own.name) for own in scores.models)
    return outcome if outcome and ("error" in outcome or all(whole)) else None


def ranking_metric(objective: str, selection: str) -> str:
    return f"{'val' if selection == 'validation' else 'test'}_{objective}"


def merit(row: Row, metric: str) -> float:
    """Higher is better, and a row without a usable score is worst."""
    value = row.metrics.get(metric, math.nan)
    sign = -1 if objective_named(metric.partition("_")[2]).falls else 1
    return sign * value if math.isfinite(value) else -math.inf


def by_group(rows: list[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    return groups


class Standing(NamedTuple):
    """A group's place in the leaderboard: least is best."""

    incomplete: bool
    behind: bool  # the best score, by more than its standard error
    roughness: float  # by the objective's smoother measure, unless it is behind
    size: float  # of its model, unless it is behind
    shortfall: float
    finer: float  # by mAP on the same rows
    status: str
    epochs: int
    group: str


def standings(rows: list[Row], metric: str) -> list[tuple[Standing, list[Row]]]:
    """Groups of seeds in the leaderboard's order, each with its best seed first."""
    plain = [(_by_score(group, metric), group) for group in by_group(rows).values()]
    if not plain:
        return []
    best, leaders = min(plain, key=itemgetter(0))
    bar = best.shortfall + max((row.outcome or {}).get("margin", 0) for row in leaders)
    found = (
        (_near(own, group, metric) if own.shortfall <= bar else own, group) for own, group in plain
    )
    return [
        (own, sorted(group, key=lambda row: -merit(row, metric)))
        for own, group in sorted(found, key=itemgetter(0))
    ]


def _by_score(group: list[Row], metric: str) -> Standing:
    merits = [value for row in group if (value := merit(row, metric)) > -math.inf]
    mean = statistics.fmean(merits) if merits else -math.inf
    finer = statistics.fmean(merit(row, f"{metric.split('_')[0]}_map") for row in group)
    ties = min(row.status for row in group), group[0].params.get("model.epochs", 0), group[0].group
    return Standing(len(merits) < len(group), True, 0, 0, -mean, -finer, *ties)


def _near(standing: Standing, group: list[Row], metric: str) -> Standing:
    """Only validation scores of a rough objective have a margin."""
    smoother = objective_named(metric.partition("_")[2]).smoother
    if not (smoother and all("margin" in (row.outcome or {}) for row in group)):
        return standing
    value = statistics.fmean(row.metrics[f"val_{smoother}"] for row in group)
    roughness = round(value if smoother == "log_loss" else -value, DIGITS)
    return standing._replace(
        behind=False, roughness=roughness, size=(group[0].outcome or {})["size"]
    )


def ranked(rows: list[Row], metric: str) -> list[list[Row]]:
    return [group for _, group in standings(rows, metric)]


def winners(rows: list[Row], metric: str) -> list[Row]:
    """The best group's rows, the best seed first."""
    best = ranked(rows, metric)[0] if rows else []
    return [row for row in best if merit(row, metric) > -math.inf]


def seed_statistics(group: list[Row]) -> dict[str, float]:
    """The mean and standard deviation of each score that several seeds have."""
    out: dict[str, float] = {}
    for name in group[0].metrics if len(group) > 1 else ():
        values = [row.metrics[name] for row in group if name in row.metrics]
        if len(values) > 1 and "seconds" not in name and all(map(math.isfinite, values)):
            out[f"{name}_mean"] = statistics.fmean(values)
            out[f"{name}_std"] = statistics.stdev(values)
    return out
