"""The missing stages of a schedule, carried out on Ray."""

from collections.abc import Callable

from rsmdist.cluster.doctor import check_cluster
from rsmdist.cluster.features import FeatureMaker
from rsmdist.cluster.memory import check_memory
from rsmdist.cluster.resources import await_workers, gpu_share
from rsmdist.cluster.restoring import restore
from rsmdist.cluster.tuning import run_refits, run_trials
from rsmdist.errors import WorkError
from rsmdist.plan.losses import find_losses
from rsmdist.plan.schedule import Schedule
from rsmdist.progress import say
from rsmdist.store.store import MissingError

REPAIRS = 20  # of damaged records, in one run


def execute(schedule: Schedule, joined: bool, changed: Callable[[], None]) -> None:
    plan = schedule.plan
    if joined:
        await_workers()
        check_cluster(plan)
    check_memory(plan, schedule.largest, gpu_share(plan.sweep.resources.gpus_per_trial, 1))
    for _ in range(REPAIRS):
        try:
            _attempt(schedule, changed)
            return
        except MissingError as error:
            say(f"The store's copy of {error} was damaged or lost. Computing it again.")
            schedule.requeue()
    raise WorkError(f"The store {plan.store.location} keeps losing what is written to it.")


def _attempt(schedule: Schedule, changed: Callable[[], None]) -> None:
    plan, gpus = schedule.plan, schedule.plan.sweep.resources.gpus_per_trial
    restore(schedule, features := FeatureMaker(plan))
    if schedule.queue or schedule.unsuggested:
        possible = plan.corners if schedule.unsuggested else []
        matrices = features.provide([point.scores for point in schedule.pending + possible])
        plan.sizes.refresh()
        share = gpu_share(gpus, len(schedule.queue) + schedule.unsuggested)
        while starved := run_trials(schedule, matrices, share, changed):
            if not 0 < share < 1:
                for trial in starved:
                    schedule.ended(trial, "It fits in no GPU. Use fewer words or hidden units.")
                break
            share = min(1.0, 2 * share)
            say(f"{len(starved)} trials ran out of GPU memory. Each now gets {share:g} of a GPU.")
            schedule.requeue()
    if refits := [point.scores for point in schedule.refits()]:
        changed()
        run_refits(plan, refits, features.provide(refits), 1.0 if gpu_share(gpus, 1) else 0.0)
    if lost := find_losses(schedule):
        raise MissingError(lost[0].name)
