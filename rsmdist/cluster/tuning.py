"""Ray Tune, fed by the schedule. The store remembers everything, so each run has a fresh Tuner."""

import logging
import pickle
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.progress_reporter import TrialProgressCallback
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from rsmdist.cluster.capacity import TOO_LARGE, Capacity
from rsmdist.cluster.demand import Demand
from rsmdist.cluster.memory import Reservations
from rsmdist.cluster.placement import Placement, Ticket
from rsmdist.cluster.session import environment
from rsmdist.cluster.tasks import RETRIES, cause_of, describe
from rsmdist.cluster.trials import Pretraining
from rsmdist.plan.schedule import Schedule, leaf_cost
from rsmdist.plan.standing import Standing
from rsmdist.progress import bar
from rsmdist.records import section
from rsmdist.store.store import MissingError

_PLAIN = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would turn Ctrl-C into a normal return
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # the placement sets the limit
    "TUNE_WARN_SLOW_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "1000000",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Bridge(Searcher):
    """Hands out trials and takes their reports. Tune would pickle it, and so it hides its state.

    Tune keeps a worker only for a trial that already waits for just such a one. So a trial gives up
    its place one report before it stops, and its successor is placed in between.
    """

    def __init__(
        self, placement: Placement, advance: Callable[[float], None], changed: Callable[[], None]
    ) -> None:
        super().__init__()
        self.placement, self.advance, self.changed = placement, advance, changed
        self.schedule, self.capacity = placement.schedule, placement.capacity
        self.demand = Demand()
        self.tickets: dict[str, Ticket] = {}  # by the id of Tune's trial
        self.trials: dict[str, Any] = {}  # Tune's, until they stop
        self.damaged = False

    def __getstate__(self) -> dict:
        return {}

    def save(self, checkpoint_path: str) -> None:
        """The schedule's own journal does this."""

    def suggest(self, trial_id: str) -> Any:
        """Tune asks several times a second."""
        rows, ticket = len(self.schedule.rows), self.placement.next()
        if len(self.schedule.rows) > rows:
            self.changed()
        if ticket:
            self.tickets[trial_id] = ticket
            return {"trial": ticket.trial, "share": ticket.share, "memory": ticket.memory}
        if self.placement.finished:
            return Searcher.FINISHED
        if self.schedule.budget.overdrawn:
            self._cut_short()
        if self.capacity.refresh():
            self._follow_the_cluster()
        return None

    def _cut_short(self) -> None:
        """A later run goes on from their last checkpoints."""
        for id_ in [id_ for id_ in self.tickets if self.trials[id_].status == "RUNNING"]:
            _kill(self.trials.pop(id_))
            self._end(id_, None)

    def _follow_the_cluster(self) -> None:
        self._relieve_a_core()
        if self.capacity.joined:
            self.demand.ask(self.placement.wishes(), self.capacity.nodes)
        if self.placement.networks:
            self.capacity.await_gpu()

    def _relieve_a_core(self) -> None:
        """The trial goes on from its last checkpoint."""
        ids = {t: id_ for id_, t in self.tickets.items() if self.trials[id_].status == "RUNNING"}
        if ticket := self.placement.straggler(set(ids)):
            self._release(ids[ticket], again=True)
            _kill(self.trials.pop(ids[ticket]))

    def stranded(self) -> list[Any]:
        """Tune's trials whose kind of node left before they began, or whose time has."""
        late = self.schedule.budget.overdrawn
        homeless = (
            id_ for id_, t in self.tickets.items() if late or not self.capacity.slots(t.share)
        )
        ids = [id_ for id_ in homeless if self.trials[id_].status == "PENDING"]
        for id_ in ids:
            self._release(id_, again=True)
        return [self.trials.pop(id_) for id_ in ids]

    def take(self, trial_id: str, report: dict[str, Any]) -> bool:
        """Whether Tune is to take another step."""
        if not (ticket := self.tickets.get(trial_id)):
            return not self._hand_over(trial_id)
        trial, going = ticket.trial, not report.get("ended")
        self.capacity.hear(section("worker", report))
        if "epochs" in report:
            bound = report["epochs"] + ("milestone" in report)
            scored = (leaf for m in trial.milestones if m.epochs < bound for leaf in m.leaves)
            self._credit(ticket, trial.epoch_cost * report["epochs"] + sum(map(leaf_cost, scored)))
        if "milestone" in report:
            going &= self.schedule.reached(trial, report["milestone"])
            self.changed()
        if (starved := "out_of_memory" in report) and 0 < ticket.share < 1:
            ticket.least = self.capacity.doubled(ticket.share)
            self._release(trial_id, again=True)
        elif not going:
            self._end(trial_id, TOO_LARGE if starved else None)
            if ticket.share:
                self._relieve_a_core()
        return True

    def _hand_over(self, trial_id: str) -> bool:
        """Whether a successor waits for this worker. If none does, Tune would keep it idle."""
        if not (own := self.trials.pop(trial_id, None)):
            return False
        waiting = (trial for trial in self.trials.values() if trial.status == "PENDING")
        if any(t.placement_group_factory == own.placement_group_factory for t in waiting):
            return True
        _kill(own)
        return False

    def fail(self, trial: Any) -> None:
        """Tune's own retry would insist on the same kind of node."""
        self.trials.pop(trial.trial_id, None)
        if not (ticket := self.tickets.get(trial.trial_id)):
            return
        if isinstance(cause_of(error := _error_of(trial)), MissingError):
            self.damaged = True
            self._end(trial.trial_id, None)
        elif ticket.failures < RETRIES:
            ticket.failures += 1
            self._release(trial.trial_id, again=True)
        else:
            self._end(trial.trial_id, describe(error))

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        """Its last report has said so already."""

    def _end(self, trial_id: str, crash: str | None) -> None:
        ticket = self.tickets[trial_id]
        self._credit(ticket, ticket.trial.cost)
        self.schedule.ended(ticket.trial, crash)
        self._release(trial_id, again=False)
        self.changed()

    def _release(self, trial_id: str, again: bool) -> None:
        self.stamp(trial_id, None)
        self.placement.release(self.tickets.pop(trial_id), again)

    def stamp(self, trial_id: str, began: float | None) -> None:
        """A trial's points begin together, as its pre-training is the first work of each."""
        if ticket := self.tickets.get(trial_id):
            for leaf in ticket.trial.leaves:
                self.schedule.rows[leaf.id].began = began

    def _credit(self, ticket: Ticket, cost: float) -> None:
        weight = 1.0 if self.schedule.search.method == "grid" else 1 / ticket.trial.cost
        self.advance(weight * max(0, cost - ticket.progress))
        ticket.progress = max(cost, ticket.progress)


class _Referee(FIFOScheduler):
    def __init__(self, bridge: _Bridge) -> None:
        super().__init__()
        self.bridge = bridge
        self.controller: Any = None

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self.controller, self.bridge.trials[trial.trial_id] = tune_controller, trial

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts every pending trial anyway, and the usual choice reads all that ever ran."""
        for trial in self.bridge.stranded():
            tune_controller.stop_trial(trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        return self.CONTINUE if self.bridge.take(trial.trial_id, result) else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        self.bridge.fail(trial)

    def clear(self) -> None:
        """After Ctrl-C, Tune leaves its workers to the end of a connection that may stay open."""
        with suppress(Exception):  # the interruption may have come anywhere
            for trial in self.bridge.trials.values():
                if trial.status == "RUNNING":
                    ray.kill(trial.temporary_state.ray_actor)
            self.controller.cleanup()


class _Starts(tune.Callback):
    def __init__(self, bridge: _Bridge) -> None:
        self.bridge = bridge

    def on_trial_start(self, iteration: int, trials: list, trial: Any, **_: Any) -> None:
        self.bridge.stamp(trial.trial_id, time.time())


class _Silence(TrialProgressCallback):
    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """Tune would print a line for a trial whose last report is empty, whatever the verbosity."""


def _kill(trial: Any) -> None:
    """Waits for the worker's end, so that it takes no further step."""
    ray.kill(worker := trial.temporary_state.ray_actor)
    with suppress(ray.exceptions.RayError):
        while True:
            ray.get(worker.get_current_ip_pid.remote())


def _error_of(trial: Any) -> BaseException:
    """From Tune's local files, as `get_error` finds nothing until they are synced."""
    if trial.error_file and "low on memory" in Path(trial.error_file).read_text("utf-8"):
        return MemoryError()
    file = trial.pickled_error_file
    return pickle.loads(Path(file).read_bytes()) if file else RuntimeError("The worker was lost.")


def run_trials(
    schedule: Schedule, matrices: dict[str, Any], capacity: Capacity, changed: Callable[[], None]
) -> None:
    """All that the schedule has."""
    count = len(schedule.queue) + schedule.unsuggested_trials
    total = sum(t.cost for t in schedule.queue) if schedule.search.method == "grid" else count
    capacity.refresh()
    largest = (point.scores for point in schedule.largest)
    memory = Reservations(schedule.plan, largest, capacity.nodes)
    shared = {"store": schedule.store, "matrices": matrices, "memory": memory.most, "crowd": count}
    trainable = tune.with_resources(
        tune.with_parameters(Pretraining, **shared, pruning=schedule.search.prune != "none"),
        lambda own: tune.PlacementGroupFactory(
            [{"CPU": 1, "GPU": own["share"], "memory": own["memory"]}]
        ),
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with (
        bar("Training", total, Standing(schedule), lambda: schedule.budget.left) as advance,
        tempfile.TemporaryDirectory(prefix="rsmdist-tune-", ignore_cleanup_errors=True) as folder,
        environment(_PLAIN),
    ):
        bridge = _Bridge(Placement(schedule, capacity, memory), advance, changed)
        referee = _Referee(bridge)
        choosing = tune.TuneConfig(search_alg=bridge, scheduler=referee, num_samples=-1)
        choosing.reuse_actors, choosing.trial_dirname_creator = True, lambda trial: trial.trial_id
        running = tune.RunConfig(
            name="trials",
            storage_path=folder,
            verbose=0,
            callbacks=[_Silence(), _Starts(bridge)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        )
        try:
            tune.Tuner(trainable, tune_config=choosing, run_config=running).fit()
        except KeyboardInterrupt:
            if capacity.joined:
                referee.clear()
            raise
        finally:
            bridge.demand.withdraw()
    if bridge.damaged:
        raise MissingError("an input of a trial")
