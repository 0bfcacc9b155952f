"""Ray Tune, fed by the schedule. The store remembers everything, so each run has a fresh Tuner."""

import logging
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from rsmdist.cluster.memory import Reservations
from rsmdist.cluster.resources import slots
from rsmdist.cluster.session import environment
from rsmdist.cluster.tasks import RETRIES, call, cause_of, describe, run_all
from rsmdist.cluster.trials import Pretraining, score_alone
from rsmdist.plan.grid import Plan
from rsmdist.plan.schedule import Schedule, Trial, leaf_cost
from rsmdist.progress import bar
from rsmdist.store.graph import ScoresStage
from rsmdist.store.store import MissingError

_PLAIN = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would turn Ctrl-C into a normal return
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_WARN_SLOW_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "1000000",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Bridge(Searcher):
    """Hands out trials and takes their reports. Tune would pickle it, and so it hides its state."""

    def __init__(
        self,
        schedule: Schedule,
        limit: int,
        memory: Reservations,
        advance: Callable[[float], None],
        changed: Callable[[], None],
    ) -> None:
        super().__init__()
        self.schedule, self.limit, self.advance, self.changed = schedule, limit, advance, changed
        self.memory = memory
        self.running: dict[str, Trial] = {}
        self.credited: dict[str, float] = {}
        self.starved: list[Trial] = []  # of GPU memory
        self.damaged = False

    def __getstate__(self) -> dict:
        return {}

    def save(self, checkpoint_path: str) -> None:
        """The schedule's own journal does this."""

    def suggest(self, trial_id: str) -> Any:
        if len(self.running) >= self.limit:
            return None
        searching = not self.schedule.queue
        if (trial := self.schedule.next()) is None:
            return Searcher.FINISHED
        self.running[trial_id], self.credited[trial_id] = trial, 0.0
        if searching:
            self.changed()
        return {"trial": trial, "memory": self.memory.of(trial.leaves)}

    def take(self, trial_id: str, report: dict[str, Any]) -> bool:
        """Whether the trial goes on."""
        trial = self.running[trial_id]
        if report.get("out_of_memory"):
            self.starved.append(trial)
        if "epochs" in report:
            bound = report["epochs"] + ("milestone" in report)
            scored = (leaf for m in trial.milestones if m.epochs < bound for leaf in m.leaves)
            training = trial.epoch_cost * report["epochs"]
            self._credit(trial_id, training + sum(map(leaf_cost, scored)))
        if "milestone" not in report:
            return True
        going = self.schedule.reached(trial, report["milestone"])
        self.changed()
        return going

    def end(self, trial_id: str, error: BaseException | None) -> None:
        self._credit(trial_id, self.running[trial_id].cost)
        damaged = error is not None and isinstance(cause_of(error), MissingError)
        self.damaged |= damaged
        crash = describe(error) if error and not damaged else None
        self.schedule.ended(self.running.pop(trial_id), crash)
        self.changed()

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        """`_Referee` hears of it too, and knows the exception."""

    def _credit(self, trial_id: str, cost: float) -> None:
        weight = 1.0 if self.schedule.search.method == "grid" else 1 / self.running[trial_id].cost
        self.advance(weight * max(0, cost - self.credited[trial_id]))
        self.credited[trial_id] = max(cost, self.credited[trial_id])


class _Referee(FIFOScheduler):
    def __init__(self, bridge: _Bridge) -> None:
        super().__init__()
        self.bridge = bridge

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
        return self.CONTINUE if self.bridge.take(trial.trial_id, result) else self.STOP

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict) -> None:
        self.bridge.take(trial.trial_id, result)
        self.bridge.end(trial.trial_id, None)

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        if not trial.should_recover():
            self.bridge.end(trial.trial_id, _error_of(trial))


def _error_of(trial: Any) -> BaseException:
    """From Tune's local files, as `get_error` finds nothing until they are synced."""
    if trial.error_file and "low on memory" in Path(trial.error_file).read_text("utf-8"):
        return MemoryError()
    file = trial.pickled_error_file
    return pickle.loads(Path(file).read_bytes()) if file else RuntimeError("The worker was lost.")


def run_trials(
    schedule: Schedule, matrices: dict[str, Any], share: float, changed: Callable[[], None]
) -> list[Trial]:
    """Run all that the schedule has, and give back the trials that ran out of GPU memory."""
    grid, room = schedule.search.method == "grid", max(1, slots(share))
    count = len(schedule.queue) + schedule.unsuggested * len(schedule.plan.sweep.seed)
    crowd = count if schedule.search.prune == "none" else 0  # a verdict needs its leaves at once
    memory = Reservations(schedule.plan, (point.scores for point in schedule.largest), share)
    shared = {"store": schedule.store, "matrices": matrices, "memory": memory.most}
    trainable = tune.with_resources(
        tune.with_parameters(Pretraining, **shared, share=share, crowd=crowd),
        lambda own: tune.PlacementGroupFactory([{"CPU": 1, "GPU": share, "memory": own["memory"]}]),
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with (
        bar("Training", sum(trial.cost for trial in schedule.queue) if grid else count) as advance,
        tempfile.TemporaryDirectory(prefix="rsmdist-tune-", ignore_cleanup_errors=True) as folder,
        environment(_PLAIN | {"TUNE_MAX_PENDING_TRIALS_PG": str(room)}),
    ):
        bridge = _Bridge(schedule, count if grid else room, memory, advance, changed)
        choosing = tune.TuneConfig(search_alg=bridge, scheduler=_Referee(bridge), num_samples=-1)
        choosing.reuse_actors, choosing.trial_dirname_creator = True, lambda trial: trial.trial_id
        running = tune.RunConfig(
            name="trials",
            storage_path=folder,
            verbose=0,
            failure_config=tune.FailureConfig(RETRIES),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        )
        tune.Tuner(trainable, tune_config=choosing, run_config=running).fit()
    if bridge.damaged:
        raise MissingError("an input of a trial")
    return bridge.starved


def run_refits(
    plan: Plan, leaves: list[ScoresStage], matrices: dict[str, Any], share: float
) -> None:
    refit = call.options(num_gpus=share, memory=Reservations(plan, leaves, share).most)
    jobs = [refit.remote(score_alone, plan.store, matrices, [leaf]) for leaf in leaves]
    run_all("Refitting the winner", jobs)
