"""MLflow as a mirror of the store. Repeating a write changes nothing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import filelock

from rsmdist.errors import redact
from rsmdist.results.activity import mark_of
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import Row, Standing, standings
from rsmdist.tracking import artifacts
from rsmdist.tracking.client import connect, explaining, local_uri, unflushed
from rsmdist.tracking.experiments import Experiment
from rsmdist.tracking.held import Held
from rsmdist.tracking.runs import ORDER, POINT, STAR, SUPERSEDED, Runs

PAGE = 100  # runs, which a slow server can list before the timeout
BACKLOG = 20  # runs; more are worth the risk of `unflushed`, as the store can replace them
BRIEF = 3.0  # seconds; a point that ends sooner is written once, which costs half


@contextmanager
def mirroring(uri: str, ledger: Ledger, patience: float = -1) -> Iterator[Mirror]:
    """One writer at a time, or a point could get two runs."""
    path = mark_of(ledger.workdir, ledger.name).with_suffix(".mirror")
    with explaining(uri), filelock.FileLock(path, timeout=patience):
        yield Mirror(uri, ledger)


class Mirror:
    def __init__(self, uri: str, ledger: Ledger) -> None:
        self.uri, self.client = uri, connect(uri, ledger.workdir)
        self.experiment = Experiment(self.client, uri, ledger)
        self.held: dict[str, Held] = {}  # by point
        self._seen: dict[str, tuple] = {}  # what each point's run was last made from
        self._visited: dict[str, float] = {}
        found, token, size = [], None, 1000 if uri.startswith("sqlite:") else PAGE
        while True:
            page = self.client.search_runs([self.experiment.id], max_results=size, page_token=token)
            found += [Held(self.client, run) for run in page if POINT in run.data.tags]
            if not (token := page.token):
                break
        for held in sorted(found, key=lambda held: (not held.params, held.start)):
            if self.held.setdefault(held.tags[POINT], held).id != held.id:
                self.client.delete_run(held.id)  # its creation was never confirmed

    def catch_up(self, ledger: Ledger, enough: Callable[[], bool] = bool) -> int:
        """All of a sweep that is at rest, with its winner's model."""
        written = self.sync(ledger, enough)
        if not enough():
            if redact(self.uri) == (ledger.tracking_uri or redact(local_uri(ledger.workdir))):
                mark_of(ledger.workdir, ledger.name).unlink(missing_ok=True)
            if best := ledger.winners():
                artifacts.update(self.held[best[0].id], ledger)
        return written

    def sync(self, ledger: Ledger, enough: Callable[[], bool]) -> int:
        """Write what differs, and give the number of runs that did.

        Runs open and close whatever it takes. Then come other changes, and last the curves that
        have waited longest, until there has been `enough`.
        """
        runs, written = Runs(ledger), 0
        superseded = self.held.keys() - {row.id for row in ledger.rows}
        self.experiment.describe(ledger, bool(superseded))
        self._supersede(superseded)
        groups, due = standings(ledger.rows, ledger.metric), []
        for standing, group in groups:
            results = [(row.status, row.outcome, row.refit_outcome) for row in group]
            for row in group:
                source = ledger.running, row.running, runs.names, results, standing
                if (turn := self._turn(row, source)) is not None:
                    due.append((turn, row, group, standing, source))
        backlog = sum(turn == 1 for turn, *_ in due) > BACKLOG
        with unflushed() if backlog and self.uri == local_uri(ledger.workdir) else nullcontext():
            for turn, row, group, standing, source in sorted(due, key=lambda own: own[0]):
                if turn and enough():
                    break
                if row.running:  # the driver hears only when a trial's step ends
                    row.refresh(ledger.store)
                written += self._write(runs, row, group, standing, leading=row is groups[0][1][0])
                self._seen[row.id], self._visited[row.id] = source, time.time()
        return written

    def _turn(self, row: Row, source: tuple) -> float | None:
        """The least goes first, and None not at all."""
        held = self.held.get(row.id)
        if not held and row.status == "pending":
            return 0 if row.began and time.time() - row.began > BRIEF else None
        if held and row.running != (held.status == "RUNNING"):
            return 0
        if self._seen.get(row.id) != source:
            return 1
        return self._visited[row.id] if row.running else None

    def _write(
        self, runs: Runs, row: Row, group: list[Row], standing: Standing, leading: bool
    ) -> bool:
        run, settled, kept = runs.of(row, group, standing), not runs.ledger.running, {}
        if held := self.held.get(row.id):
            dethroned = artifacts.are_undue(held, leading, winning=row is runs.winner)
            if held.contradicts(run, settled) or (settled and dethroned):
                self.client.delete_run(self.held.pop(row.id).id)
                kept = {name: v for name, v in held.tags.items() if not name.startswith("rsmdist.")}
                if row.shown_status == "pending":
                    return True
        if row.id not in self.held:
            self.held[row.id] = Held.create(self.client, self.experiment.id, run, kept)
        return self.held[row.id].update(run)

    def _supersede(self, points: set[str]) -> None:
        for held in (self.held[point] for point in points):
            tags = {"winner": "false", SUPERSEDED: "true", ORDER: SUPERSEDED}
            name = held.tags.get("mlflow.runName", "").removeprefix(STAR)
            if held.status == "RUNNING":
                name, tags["status"] = name.replace("running", "stopped", 1), "stopped"
            held.tag(tags | {"mlflow.runName": name})
            held.set_status("KILLED" if held.status == "RUNNING" else held.status)
