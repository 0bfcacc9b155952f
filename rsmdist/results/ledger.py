"""A sweep's entry in the work folder: its grid points, and where their results are."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import filelock
import regex

import rsmdist
from rsmdist.data.locations import write_atomically
from rsmdist.errors import InputError
from rsmdist.metrics.objectives import Objective, objective_named
from rsmdist.plugins import Plugin
from rsmdist.results.activity import lock_of, mark_of, running_points
from rsmdist.results.rows import Row, ranked, ranking_metric, seed_statistics, winners
from rsmdist.store import stages
from rsmdist.store.store import Store

FORMAT = 4  # 2 added `features.nearest`, which a reader of 1 would ignore, 3 `origin` and 4 blends
_START = rb'\{"name": "[^"]*", "objective": "[^"]+", "selection": "\w+", "classes": \['


@dataclass
class Ledger:
    workdir: Path
    name: str
    objective: str
    selection: str
    classes: list[str]
    medium: str
    data: dict[str, Any]  # the sweep file's section
    data_summary: str
    data_fingerprint: str
    code_version: str
    store_location: str | None  # None: in the work folder, so that the folder can be moved
    tracking_uri: str | None  # without its credentials
    journal: str = ""
    complete: bool = False
    earlier: list[str] = field(default_factory=list)  # the needs of the last complete run
    rows: list[Row] = field(default_factory=list)
    origin: str = ""  # drawn at the first run, so only a moved or copied folder has the same
    seconds: float = 0.0  # by the clock, over all the runs that had work to do
    winner_in_time: str = ""  # its id, if the budget ended the sweep early
    running: bool = False  # whether a driver is at work; not stored

    @property
    def state(self) -> str:
        return "finished" if self.complete else "running" if self.running else "stopped"

    @property
    def store(self) -> Store:
        return Store(self.store_location or str(self.workdir.absolute() / "store"))

    @property
    def goal(self) -> Objective:
        """Without a measure if it is the user's own, as reading results runs no stored code."""
        return objective_named(self.objective)

    @property
    def metric(self) -> str:
        return ranking_metric(self.objective, self.selection)

    @property
    def shown_metrics(self) -> list[str]:
        tests = f"test_{self.objective}", f"refit_test_{self.objective}"
        return list(dict.fromkeys([self.metric, *tests]))

    def _roots(self) -> Sequence[stages.Stage]:
        return [root for row in self.rows for root in (row.scores, row.refit) if root]

    def needs(self) -> list[str]:
        """The names in the store that this sweep is made of."""
        return [self.journal, *(stage.name for stage in stages.walk(self._roots())), *self.earlier]

    def row_of(self, scores: stages.Stage) -> Row:
        return next(row for row in self.rows if row.scores == scores)

    def winners(self) -> list[Row]:
        return winners(self.rows, self.metric)

    @property
    def winner(self) -> Row | None:
        """The row whose model is handed out. An interrupted sweep has none yet."""
        best = next(iter(self.winners()), None)
        named = best and (self.complete or best.refit_outcome or best.id == self.winner_in_time)
        return best if named else None

    def table(self) -> list[dict[str, Any]]:
        """The leaderboard as JSON rows, best first."""
        out = []
        for group in ranked(self.rows, self.metric):
            shared = seed_statistics(group)
            for row in group:
                entry: dict[str, Any] = {"id": row.id, "status": row.shown_status}
                entry |= {"params": row.resolved, "metrics": row.metrics | shared}
                out.append(entry | ({"error": row.error} if row.status == "failed" else {}))
        return out

    def flat_table(self) -> list[dict[str, Any]]:
        return [
            {"id": row["id"], "status": row["status"], **row["params"], **row["metrics"]}
            | {"error": row.get("error")}
            for row in self.table()
        ]

    def save(self) -> None:
        rows = [
            [row.id, row.params, row.scores.key, row.refit and row.refit.key, row.pruned, row.crash]
            for row in self.rows
        ]
        graph = stages.to_json(self._roots())
        code = [vars(own) for own in stages.plugins_in(self._roots())]
        own = {name: v for name, v in vars(self).items() if name not in ("workdir", "running")}
        own |= {"format": FORMAT, "rows": rows, "stages": graph, "code": code}
        write_atomically(_path(self.workdir, self.name), json.dumps(own).encode())

    @classmethod
    def load(cls, workdir: Path, name: str, outcomes: bool = True) -> Self:
        if not _is_entry(_path(workdir, name)) or Path(name).name != name:
            known = sweep_names(workdir)
            has = f"It has {', '.join(known)}." if known else "Is --workdir right?"
            raise InputError(f"{workdir} has no sweep named {name!r}. {has}")
        try:
            saved = json.loads(_path(workdir, name).read_bytes())
        except ValueError as error:
            raise InputError(
                f"{_path(workdir, name)} is damaged. Run the sweep again to rewrite it; nothing retrains."
            ) from error
        if saved.pop("format") > FORMAT:
            raise InputError(f"{name} was written by a newer rsmdist. Upgrade to read it.")
        code = [Plugin(**own) for own in saved.pop("code", ())]
        graph = stages.from_json(saved.pop("stages"), code)
        rows = [
            Row(id_, params, graph[scores], graph.get(refit), *rest)
            for id_, params, scores, refit, *rest in saved.pop("rows")
        ]
        ledger = cls(workdir, **saved | {"name": name}, rows=rows)
        if (began := running_points(workdir, name)) is not None:
            ledger.running = True
            for row in rows:
                row.began = began.get(row.id)
        if outcomes:
            (store := ledger.store).open(create=False)
            for row in rows:
                row.refresh(store)
            # What is lost may have been the winner, and the runner-up must not pass for it.
            lost = (r.status == "pending" or (r.refit and not r.refit_outcome) for r in rows)
            ledger.complete &= not any(lost)
        return ledger


def _path(workdir: Path, name: str) -> Path:
    return workdir / "sweeps" / f"{name}.json"


def _is_entry(path: Path) -> bool:
    """Whether rsmdist wrote this file, which may since have been cut short."""
    if not path.is_file():
        return False
    try:
        saved = json.loads(data := path.read_bytes())
    except ValueError:
        return bool(regex.match(_START, data, partial=True))
    return isinstance(saved, dict) and {"format", "stages", "code_version"} <= saved.keys()


def sweep_names(workdir: Path) -> list[str]:
    return sorted(path.stem for path in (workdir / "sweeps").glob("*.json") if _is_entry(path))


def latest_sweep(workdir: Path) -> str:
    if not (names := sweep_names(workdir)):
        raise InputError(f"{workdir} has no sweep yet. Run one, or pass --workdir.")
    return max(names, key=lambda name: _path(workdir, name).stat().st_mtime)


def latest_entry(workdir: Path, name: str) -> Ledger | None:
    try:
        return Ledger.load(workdir, name, outcomes=False)
    except InputError:
        return None


def forget(workdir: Path, name: str) -> None:
    _path(workdir, name).unlink()
    mark_of(workdir, name).unlink(missing_ok=True)


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is not rsmdist's. Move it, or choose another name or work folder.")


@contextmanager
def holding(workdir: Path, name: str) -> Iterator[None]:
    """One driver at a time. The system drops the lock of a killed one."""
    entry = _path(workdir, name)
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        if entry.exists() and not _is_entry(entry):
            raise _in_the_way(entry)
        if (path := lock_of(workdir, name)).exists() and path.stat().st_size:
            raise _in_the_way(path)  # locking would empty it
        lock = filelock.FileLock(path)
        lock.acquire(timeout=1)
    except filelock.Timeout as error:
        raise InputError(
            f"Another rsmdist is working on the sweep {name} in {workdir}. Wait for it, or stop it."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot use {workdir} as the work folder: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


@cache
def code_version() -> str:
    """The release, and a digest of the source that tells changed checkouts apart."""
    sources = sorted(Path(rsmdist.__file__).parent.rglob("*.py"))
    return f"{rsmdist.__version__}+{hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()[:8]}"
