"""Which trials are left to run. Suggestions and pruning verdicts are stored before they take effect."""

import math
import statistics
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rsmdist.models.networks import finetuning_of
from rsmdist.plan.blends import blend, blends_of
from rsmdist.plan.budget import Budget, cheap_and_varied
from rsmdist.plan.grid import EVERY, STARTUP, Plan
from rsmdist.plan.points import Point
from rsmdist.results.rows import Row, by_group, merit, outcome_of, ranking_metric, winners
from rsmdist.store.constants import DECIDING, constants_for
from rsmdist.store.graph import LayerStage, ScoresStage
from rsmdist.store.stages import VERSIONS, Stage, fingerprint

KEPT_SHARE = 1 / 3  # of the trials at each milestone, under ASHA
REDRAWS = 20  # of a suggestion that repeats an earlier one
ROUNDS = 4  # of suggestions, at least, for which TPE asks for nodes: it learns only between them


class Milestone(NamedTuple):
    layer: LayerStage | None  # None for a baseline
    leaves: list[ScoresStage]  # the scores to compute there

    @property
    def epochs(self) -> int:
        return self.layer.epochs if self.layer else 0


@dataclass
class Trial:
    """One pre-training run, and the grid points that are its leaves."""

    milestones: list[Milestone]

    @property
    def leaves(self) -> list[ScoresStage]:
        return [leaf for milestone in self.milestones for leaf in milestone.leaves]

    @property
    def uses_gpu(self) -> bool:
        return self.milestones[0].leaves[0].model.learner.uses_gpu

    @cached_property
    def cost(self) -> float:
        """A rough measure, to start long trials first and to show progress."""
        return sum(map(leaf_cost, self.leaves)) + self.epoch_cost * self.milestones[-1].epochs

    @property
    def epoch_cost(self) -> float:
        layer = self.milestones[0].layer
        return layer.run.pretraining.hidden if layer else 0


def leaf_cost(scores: ScoresStage) -> float:
    tuning = finetuning_of(scores.model.learner)
    passes = 2 + 0.6 * (tuning.epochs if tuning else 0)
    runs = ((layer.run, layer.epochs * bool(layer.run.below)) for layer in scores.model.stack)
    costs = [(passes + epochs) * run.pretraining.hidden for run, epochs in runs]
    return (sum(costs) or 5000) * len(scores.models)


def _run_of(point: Point) -> str:
    """The same for all seeds, so that they are pruned together."""
    assert point.first is not None
    counting = "features.", "model.cells", "model.wings"
    features = {name: v for name, v in point.params.items() if name.startswith(counting)}
    return fingerprint([point.first.run.settings | {"seed": None}, features])


class Schedule:
    def __init__(self, plan: Plan, start: float | None = None) -> None:
        """The budget counts from `start`, a reading of `time.monotonic`."""
        self.plan, self.store, self.search = plan, plan.store, plan.sweep.search
        self.metric = ranking_metric(plan.corpus.objective, plan.sweep.selection)
        self.budget = Budget(self.search.budget or math.inf, start or time.monotonic())
        self.leader: list[Row] = []  # the best point so far, with all its seeds
        self._groups: dict[str, list[Row]] = defaultdict(list)
        self.points: dict[str, Point] = {}
        self.rows: dict[str, Row] = {}
        self.queue: deque[Trial] = deque()
        self.suggestions: list[tuple[dict[str, Any], list[Row]]] = []
        self._learnt: set[int] = set()
        self._refitted_before: set[str] = set()
        self._rungs: dict[int, dict[str, str]] = defaultdict(dict)  # by epochs, each row's run
        self._exhausted = self.search.method == "grid"
        # Without the test rows, which must not change what is suggested or pruned.
        parts = "train", "validation", "unlabelled", *plan.corpus.folds
        data = [stage.key for part in parts for stage in plan.corpus.select((part,))]
        asked = repr(plan.spaces), self.search.method, self.metric, plan.sweep.recipe
        code = VERSIONS, constants_for(*DECIDING), KEPT_SHARE, REDRAWS  # verdicts rest on scores
        own = sorted(plugin.digest for plugin in plan.sweep.plugins)
        self.journal = f"search/{fingerprint([asked, code, data, *own])}"
        if self.search.method == "grid":
            self._add([point for space in plan.spaces for point in plan.points(space)])
        while self.unsuggested and (stored := self.store.meta(self._next_suggestion)):
            self._follow(stored)
        self.requeue()

    @property
    def unsuggested(self) -> int:
        return 0 if self._exhausted else self.search.trials - len(self.suggestions)

    @property
    def unsuggested_trials(self) -> int:
        return self.unsuggested * len(self.plan.sweep.seed)

    def worth_starting(self, begun: int) -> int:
        """How many unsuggested trials are worth more nodes, beside those that have `begun`."""
        if self.search.method != "tpe":
            return self.unsuggested_trials
        together = max(STARTUP, self.search.trials // ROUNDS) * len(self.plan.sweep.seed)
        return max(0, min(self.unsuggested_trials, together - begun))

    @property
    def _next_suggestion(self) -> str:
        return f"{self.journal}/suggestion-{len(self.suggestions)}"

    @property
    def pending(self) -> list[Point]:
        """A blend is none of them, as it waits for all."""
        rows = (row for row in self.rows.values() if not row.scores.model.members)
        return [self.points[row.id] for row in rows if row.status == "pending"]

    @property
    def largest(self) -> list[Point]:
        """The pending points, and the largest that a search may yet suggest."""
        return self.pending + (self.plan.extremes if self.unsuggested else [])

    def requeue(self) -> None:
        """Queue whatever is still pending, after replaying the verdicts so far."""
        self._drop({row.id for row in self.rows.values() if not self._has_members(row)})
        self._enqueue([own for own in self.points.values() if not own.model.members], afresh=True)

    def next(self) -> Trial | None:
        while not self.queue and self.unsuggested:
            self._suggest()
        return self.queue.popleft() if self.queue else None

    def reached(self, trial: Trial, index: int) -> bool:
        """Take note of a finished milestone, and say whether the trial goes on."""
        for row in (rows := [self.rows[leaf.id] for leaf in trial.milestones[index].leaves]):
            row.refresh(self.store)
        self._compare(rows)
        later = [leaf.id for own in trial.milestones[index + 1 :] for leaf in own.leaves]
        if not later or self._continues(rows, decide=True):
            return True
        for name in later:
            self.rows[name].pruned = True
        return False

    def ended(self, trial: Trial, crash: str | None = None) -> None:
        for row in (rows := [self.rows[leaf.id] for leaf in trial.leaves]):
            row.refresh(self.store)
            if row.status == "pending":
                row.crash = crash
        self._compare(rows)

    def refits(self) -> list[Point]:
        """Once all else is done, name the blend and then the winners' refits. Gives what is missing."""
        unfinished = (self.pending or self.unsuggested) and not self.budget.spent
        if unfinished or self.plan.sweep.selection == "test":
            return []
        if blends := [self.points[row.id] for row in self._blends() if row.status == "pending"]:
            return blends
        missing, best = [], winners(list(self.rows.values()), self.metric)
        for name in self._refitted_before - {row.id for row in best}:
            self.rows[name].refit = self.rows[name].refit_outcome = None
        for row in best:
            point = self._refit_of(row)
            row.refit = point.scores
            row.refresh(self.store)
            missing += [point] * (row.refit_outcome is None)
        return missing

    def keep_refits(self, earlier: list[Row]) -> None:
        """Of an earlier run's winner, which stays one for as long as it leads."""
        for row in earlier:
            if len(row.scores.model.ranked) in range(2, self.plan.blend + 1) and self._has_members(
                row
            ):
                members = [self.rows[own.id].scores for own in row.scores.model.ranked]
                self._add([Point(row.params, blend(self.plan.corpus, members, members))])
        for row in (self.rows[own.id] for own in earlier if own.id in self.rows):
            if row.status == "finished" and outcome_of(
                self.store, own := self._refit_of(row).scores
            ):
                row.refit = own
                row.refresh(self.store)
                self._refitted_before.add(row.id)

    def _blends(self) -> list[Row]:
        """Of the other points as they stand. One of others is dropped."""
        if self.plan.blend < 2:
            return []
        others = [row for row in self.rows.values() if not row.scores.model.members]
        points = blends_of(self.plan.corpus, others, self.metric, self.plan.blend)
        self._drop(self.rows.keys() - {row.id for row in others} - {own.id for own in points})
        for row in (rows := self._add(points)):
            row.refresh(self.store)
        return rows

    def _has_members(self, row: Row) -> bool:
        """Whether all the points that it blends are finished."""
        members = (self.rows.get(own.id) for own in row.scores.model.ranked)
        return all(own and own.status == "finished" for own in members)

    def _drop(self, blends: set[str]) -> None:
        """A leader that is among them, or whose records were lost, gives way."""
        for name in blends:
            self._groups.pop(self.rows.pop(name).group, None)
            del self.points[name]
        self._refitted_before -= blends
        if not all(row.outcome and row.id in self.rows for row in self.leader):
            self.leader, self.budget.refit = [], math.inf
            self._compare(list(self.rows.values()))

    def _refit_of(self, row: Row) -> Point:
        if ranked := row.scores.model.ranked:
            refits = [self._refit_of(self.rows[own.id]).scores for own in ranked]
            return Point(row.params, blend(self.plan.corpus, ranked, refits))
        return self.plan.refit(row.id, (row.outcome or {})["best_epoch"], **row.settled)

    def _compare(self, rows: list[Row]) -> None:
        """Let these rows' groups challenge the leader, once all their seeds have ended."""
        groups = (self._groups[name] for name in {row.group for row in rows if row.outcome})
        rivals = [row for own in groups if all(row.outcome for row in own) for row in own]
        best = winners(list({row.id: row for row in self.leader + rivals}.values()), self.metric)
        if best and best[0] is not next(iter(self.leader), None):
            self.leader = best
            if self.search.budget:
                models = 1 if best[0].scores.model.members else self.plan.blend
                self.budget.refit = models * sum(map(self._refit_seconds, best))

    def _refit_seconds(self, row: Row) -> float:
        """What the point itself took."""
        if self.plan.sweep.selection == "test" or outcome_of(
            self.store, self._refit_of(row).scores
        ):
            return 0.0
        spent = {name: v for name, v in row.metrics.items() if name.startswith("seconds_")}
        spent["seconds_finetuning"] /= len(row.scores.models)
        return sum(spent.values())

    def _add(self, points: list[Point]) -> list[Row]:
        for point in points:
            if point.id not in self.points:
                self.points[point.id] = point
                self.rows[point.id] = Row(point.id, point.params, point.scores)
                self.rows[point.id].refresh(self.store)
                self._groups[self.rows[point.id].group].append(self.rows[point.id])
                if point.first and self.search.prune != "none":
                    self._rungs[point.params["model.epochs"]][point.id] = _run_of(point)
        self._compare(rows := [self.rows[point.id] for point in points])
        return rows

    def _enqueue(self, points: list[Point], afresh: bool = False) -> None:
        runs: dict[Stage, dict[int, list[Point]]] = defaultdict(lambda: defaultdict(list))
        for point in points:
            run, epochs = (first.run, first.epochs) if (first := point.first) else (point.scores, 0)
            runs[run][epochs].append(point)
        trials = []
        for by_epochs in runs.values():
            milestones, going = [], True
            for epochs in sorted(by_epochs):
                rows = [self.rows[point.id] for point in by_epochs[epochs]]
                for row in rows:
                    row.pruned = not going
                if leaves := [row.scores for row in rows if row.status == "pending"]:
                    milestones.append(Milestone(by_epochs[epochs][0].first, leaves))
                elif going and epochs < max(by_epochs):
                    going = self._continues(rows, decide=False)
            trials += [Trial(milestones)] * bool(milestones)
        if afresh:
            self.queue.clear()
        self.queue.extend(self._ordered(trials))

    def _ordered(self, trials: list[Trial]) -> list[Trial]:
        """The longest first, which ends soonest. Under a budget, a trial pauses at each milestone."""
        if not self.search.budget:
            return sorted(trials, key=lambda trial: -trial.cost)
        if self.search.prune == "none" and self.search.method == "grid":
            trials = [Trial([milestone]) for trial in trials for milestone in trial.milestones]
        return cheap_and_varied(
            trials, lambda t: t.cost, lambda t: self.rows[t.leaves[0].id].params
        )

    def _continues(self, rows: list[Row], decide: bool) -> bool:
        """ASHA: is this among the best trials that have reached these epochs so far?"""
        if self.search.prune == "none":
            return True
        rung = self._rungs[epochs := rows[0].params["model.epochs"]]
        run = rung[rows[0].id]
        name = f"{self.journal}/verdict-{run}-{epochs}"
        if stored := self.store.meta(name):
            return stored["continues"]
        best: dict[str, float] = defaultdict(lambda: -math.inf)
        for id_, own in rung.items():
            if (row := self.rows[id_]).outcome:
                best[own] = max(best[own], merit(row, self.metric))
        ahead = sum(value > best[run] for value in best.values())
        verdict = best[run] > -math.inf and ahead < math.ceil(KEPT_SHARE * len(best))
        if decide:
            self.store.write(name, {"continues": verdict})
        return verdict or not decide

    @cached_property
    def _suggester(self) -> Any:
        from rsmdist.plan.search import Suggester

        return Suggester(self.plan.spaces, self.search.method, self.plan.sweep.seed[0])

    def _suggest(self) -> None:
        for number, (suggestion, rows) in enumerate(self.suggestions):
            if number not in self._learnt and all(row.status != "pending" for row in rows):
                self._learnt.add(number)
                groups = by_group(rows).values()
                means = [statistics.fmean(merit(r, self.metric) for r in own) for own in groups]
                self._suggester.learn(suggestion, max(means))
        number, suggestion = len(self.suggestions), {}
        for attempt in range(REDRAWS):
            drawn = self._suggester.suggest(f"suggestion {number}.{attempt}", explore=attempt > 2)
            if any(point.id not in self.points for point in self._points_of(drawn)):
                suggestion = drawn
                break
        record = {"suggestion": suggestion}
        self.store.write(self._next_suggestion, record)
        self._enqueue(self._follow(record))

    def _follow(self, record: dict[str, Any]) -> list[Point]:
        """An empty suggestion says that the choices have run out."""
        if not record["suggestion"]:
            self._exhausted = True
            return []
        points = self._points_of(record["suggestion"])
        self.suggestions.append((record["suggestion"], self._add(points)))
        return points

    def _points_of(self, suggestion: dict[str, Any]) -> list[Point]:
        block = suggestion["block"]
        space = dict(self.plan.spaces[block])
        for name, axis in space.items():
            if name not in EVERY:
                value = suggestion[f"{block}/{name}"]
                space[name] = [axis[value] if isinstance(axis, list) else value]
        return self.plan.points(space)
