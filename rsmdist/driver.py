"""`rsmdist.run`: the plan, the cluster and the mirror, wired together."""

import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rsmdist.data.dataset import Item, Source
from rsmdist.data.scanning import HERE, Look, Scanner
from rsmdist.errors import InputError, WorkError, counted, redact
from rsmdist.plan.account import in_words
from rsmdist.plan.all_rows import on_all_rows
from rsmdist.plan.grid import Plan, make_plan
from rsmdist.plan.losses import find_losses
from rsmdist.plan.schedule import Schedule
from rsmdist.progress import say
from rsmdist.results.claims import stake_claim
from rsmdist.results.ledger import Ledger, code_version, holding, latest_entry
from rsmdist.results.rows import Row, outcome_of
from rsmdist.spec.file import load
from rsmdist.store.graph import ModelStage
from rsmdist.tracking.live import LiveMirror

if TYPE_CHECKING:
    import pandas

SweepFile = str | os.PathLike | Mapping
MANY_FILES = 2000  # new ones, which take longer to check than Ray takes to start


def run(
    sweep: SweepFile,
    overrides: Iterable[str] = (),
    *,
    workdir: str | os.PathLike = "rsmdist-work",
    address: str | None = None,
) -> "pandas.DataFrame":  # noqa: UP037, as `inspect.signature` would look the name up
    """Run or continue a sweep, and give its leaderboard: a row for each grid point, best first.

    `sweep` is a file or a dict, and `overrides` are `key=value` strings. The columns are `id`,
    `status`, the params and the metrics.
    """
    import pandas

    ledger = run_sweep(sweep, overrides, Path(workdir).expanduser(), address)
    check_outcome(ledger)
    return pandas.DataFrame(ledger.flat_table())


def run_sweep(
    file: SweepFile, overrides: Iterable[str], workdir: Path, address: str | None
) -> Ledger:
    start, sweep = time.monotonic(), load(file, overrides)
    with (
        _stopping_on_sigterm(),
        holding(workdir, sweep.name),
        _Ray(address) as ray,
        LiveMirror(sweep.tracking.uri) as mirror,
    ):
        plan = make_plan(sweep, workdir, ray)
        plan.store.open(create=True)
        schedule = Schedule(plan, start)
        ledger, before = _ledger(plan, schedule, workdir), latest_entry(workdir, sweep.name)
        ledger.origin = before.origin if before else uuid.uuid4().hex
        if before:
            ledger.earlier = before.needs() if before.complete else before.earlier
        if before and not before.complete:
            schedule.keep_refits([row for row in before.rows if row.refit])
        scored = sum(bool(row.outcome) for row in ledger.rows)
        ledger.seconds = earlier = before.seconds if before else 0.0
        ledger.save()
        say(in_words(sweep.name, plan.corpus))

        def changed() -> None:
            ledger.seconds = earlier + time.monotonic() - start
            ledger.rows = list(schedule.rows.values())

        try:
            if find_losses(schedule) or schedule.queue or schedule.unsuggested or schedule.refits():
                stake_claim(ledger, plan.store)
                with mirror.following(ledger):
                    from rsmdist.cluster.execution import execute

                    execute(schedule, ray.joined, changed)
                    changed()
            ledger.rows = list(schedule.rows.values())
            ledger.complete = not (schedule.pending or schedule.unsuggested)
            if schedule.budget.spent and not ledger.complete:
                ledger.winner_in_time = ledger.winners()[0].id
                say(_out_of_time(schedule, scored))
            ledger.earlier = [] if ledger.winners() else ledger.earlier
            ledger.save()
            stake_claim(ledger, plan.store)
        except BaseException as error:
            with suppress(OSError):
                if before and isinstance(error, InputError):  # a mistake leaves all as it was
                    before.save()
                    stake_claim(before, plan.store)
                else:
                    ledger.save()
            raise
        with mirror.finishing(ledger):
            ray.close()
        return ledger


def train_on_all_rows(ledger: Ledger, row: Row, address: str | None) -> ModelStage:
    from rsmdist.cluster.execution import train_alone

    plan, point = on_all_rows(ledger, row)
    plan.store.open(create=True)
    with _stopping_on_sigterm(), _Ray(address) as ray:
        train_alone(plan, point, ray.joined)
    if error := (outcome_of(plan.store, point.scores) or {}).get("error"):
        raise WorkError(f"Training on all rows failed. {error}")
    return point.model


class _Ray(ExitStack, Scanner):
    """A connection that opens when it is first needed, as a finished sweep needs none."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self.address, self.scanner = address, HERE

    @cached_property
    def joined(self) -> bool:
        from rsmdist.cluster.session import connected

        joined = self.enter_context(connected(self.address))
        self.enter_context(_stopping_on_sigterm())  # again, as Ray sets a handler of its own
        return joined

    def look(self, items: list[Item], source: Source) -> Iterator[tuple[int, list[Look]]]:
        if len(items) >= MANY_FILES:
            from rsmdist.cluster.checking import OnWorkers

            self.scanner = OnWorkers(self.joined)
        return self.scanner.look(items, source)

    def compute(self, function: Callable[..., Any], *args: Any) -> Any:
        return self.scanner.compute(function, *args)


def check_outcome(ledger: Ledger) -> None:
    """A point that diverges fails alone. The sweep fails if work was lost, or none succeeded."""
    unscored = (row for row in ledger.rows if not row.outcome and row.status != "pruned")
    if lost := [row for row in unscored if row.crash or not ledger.winner_in_time]:
        raise WorkError(
            f"{len(lost)} grid points did not finish. {lost[0].crash or ''}\nRun the same command to try them again."
        )
    if not (best := ledger.winners()):
        raise WorkError(f"Every grid point failed. {ledger.rows[0].error}")
    if error := (best[0].refit_outcome or {}).get("error"):
        raise WorkError(f"The winner's refit failed. {error}")


def _out_of_time(schedule: Schedule, scored_before: int) -> str:
    counts = {"point": len(schedule.pending), "suggestion": schedule.unsuggested}
    left = " and ".join(counted(count, what) for what, count in counts.items() if count)
    if sum(bool(row.outcome) for row in schedule.rows.values()) > scored_before:
        return f"The budget is spent, with {left} left. Run the sweep again to continue."
    return f"The budget was too short to score a further point. Raise it for the {left} left."


def _ledger(plan: Plan, schedule: Schedule, workdir: Path) -> Ledger:
    sweep, corpus = plan.sweep, plan.corpus
    return Ledger(
        workdir=workdir,
        name=sweep.name,
        objective=corpus.objective,
        selection=sweep.selection,
        classes=corpus.dataset.classes,
        medium=sweep.medium,
        data=sweep.data.model_dump() | {"folds": 1 + len(corpus.folds)},
        data_summary=corpus.summary(),
        data_fingerprint=corpus.fingerprint,
        code_version=code_version(),
        store_location=sweep.store,
        tracking_uri=sweep.tracking.uri and redact(sweep.tracking.uri),
        journal=schedule.journal,
        rows=list(schedule.rows.values()),
    )


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM unwinds like Ctrl-C, so that Ray's processes end and the mirror closes its run."""

    def interrupt(*_: Any) -> None:
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)
