"""The missing stages of a schedule, carried out on Ray."""

from collections.abc import Callable

from rsmdist.cluster.capacity import Capacity, check_gpus
from rsmdist.cluster.doctor import check_cluster
from rsmdist.cluster.features import FeatureMaker
from rsmdist.cluster.memory import Reservations, check_memory
from rsmdist.cluster.pool import run_long
from rsmdist.cluster.restoring import restore
from rsmdist.cluster.tasks import await_workers, call, run_all
from rsmdist.cluster.trials import score_alone
from rsmdist.cluster.tuning import run_trials
from rsmdist.errors import WorkError
from rsmdist.plan.grid import Plan
from rsmdist.plan.losses import find_losses
from rsmdist.plan.points import Point
from rsmdist.plan.schedule import Schedule
from rsmdist.progress import say
from rsmdist.store.graph import ScoresStage
from rsmdist.store.store import MissingError
from rsmdist.work.warming import warm_up

REPAIRS = 20  # of damaged records, in one run


def execute(schedule: Schedule, joined: bool, changed: Callable[[], None]) -> None:
    plan = schedule.plan
    capacity = _capacity_for(plan, schedule.largest, joined)
    networks = any(point.first for point in schedule.largest)
    if networks and plan.sweep.features.kind and not joined and not capacity.slots(1.0):
        call.options(num_cpus=0).remote(warm_up)  # on the cores that the features leave idle
    for _ in range(REPAIRS):
        try:
            _attempt(schedule, capacity, changed)
            return
        except MissingError as error:
            say(f"The store's copy of {error} was damaged or lost. Computing it again.")
            schedule.requeue()
    raise WorkError(f"The store {plan.store.location} keeps losing what is written to it.")


def train_alone(plan: Plan, point: Point, joined: bool) -> None:
    _refit(plan, [point.scores], FeatureMaker(plan, _capacity_for(plan, [point], joined)))


def _capacity_for(plan: Plan, largest: list[Point], joined: bool) -> Capacity:
    """Refuses a cluster that cannot do the work."""
    if joined:
        await_workers()
        check_cluster(plan)
    check_gpus(wanted := plan.sweep.resources.gpus_per_trial)
    capacity = Capacity(wanted, joined)
    check_memory(plan, largest, capacity.nodes)
    return capacity


def _attempt(schedule: Schedule, capacity: Capacity, changed: Callable[[], None]) -> None:
    plan = schedule.plan
    restore(schedule, features := FeatureMaker(plan, capacity))
    if schedule.queue or schedule.unsuggested:
        possible = plan.corners if schedule.unsuggested else []
        matrices = features.provide([point.scores for point in schedule.pending + possible])
        plan.sizes.refresh()
        run_trials(schedule, matrices, capacity, changed)
    for _ in ("the blend", "the refit"):
        if leaves := [point.scores for point in schedule.refits()]:
            changed()
            _refit(plan, leaves, features)
    if lost := find_losses(schedule):
        raise MissingError(lost[0].name)


def _refit(plan: Plan, leaves: list[ScoresStage], features: FeatureMaker) -> None:
    """The leaves differ only in their seeds."""
    title = "Blending" if leaves[0].model.judge_labels else "Refitting the winner"
    matrices = features.provide(leaves)
    memory = Reservations(plan, leaves, features.capacity.nodes)
    jobs = [(score_alone, plan.store, matrices, [leaf]) for leaf in leaves]
    if any(own.learner.uses_gpu for own in leaves[0].model.members or [leaves[0].model]):
        run_long(title, features.capacity, jobs, memory.need(leaves), memory.most)
    else:
        run_all(title, [call.options(memory=memory.most).remote(*job) for job in jobs])
