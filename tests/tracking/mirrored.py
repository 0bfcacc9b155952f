"""What MLflow holds, read as a user would, and held against `results`."""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from rsmdist.driver import run_sweep
from rsmdist.plan.schedule import Schedule
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import show
from rsmdist.tracking.client import connect, local_uri
from tests.samples import COMMAND, runs_in
from tests.sweep.by_hand import ByHand, plan_of

STATUSES = {"finished": "FINISHED", "pruned": "FINISHED", "failed": "FAILED", "pending": "KILLED"}


def swept_by_hand(sweep, workdir, *overrides):
    """The driver finds every stage stored, so it mirrors them without starting Ray."""
    (plan := plan_of(sweep, workdir, *overrides)).store.open(create=True)
    hands = ByHand(plan)
    list(hands.make([point.scores for point in Schedule(plan).pending]))
    for _ in ("the blend", "the refit"):
        list(hands.make([point.scores for point in Schedule(plan).refits()]))
    return run_sweep(sweep, overrides, workdir, None)


def client_of(workdir, uri=None):
    return connect(uri or local_uri(workdir), workdir)


def by_point(workdir, name, uri=None):
    """Nothing, until the sweep has a database and an experiment."""
    if not client_of(workdir, uri).get_experiment_by_name(name):
        return {}
    runs = runs_in(workdir, name, uri)
    points = {run.data.tags["rsmdist.point"]: run for run in runs}
    assert len(points) == len(runs)
    return points


def assert_mirrored(workdir, name, uri=None, experiment=None):
    ledger, client = Ledger.load(workdir, name), client_of(workdir, uri)
    found = client.get_experiment_by_name(experiment or name)
    assert found.tags["rsmdist.state"] == ledger.state
    assert all(run.info.status != "RUNNING" for run in by_point(workdir, found.name, uri).values())
    view = json.loads(found.tags["mlflow.sharedViewState.rsmdist"])
    order = [f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"]
    runs = client.search_runs([found.experiment_id], view["searchFilter"], order_by=order)
    points = [run.data.tags["rsmdist.point"] for run in runs]
    table = [row for row in ledger.table() if row["status"] != "pending" or row["id"] in points]
    assert points == [row["id"] for row in table]
    for row, run in zip(table, runs, strict=True):
        params, metrics = run.data.params, run.data.metrics
        assert run.info.status == STATUSES[row["status"]]
        assert {n: v for n, v in params.items() if n[0] != "_"} == {
            n: show(v) for n, v in row["params"].items()
        }
        scores = ("val_", "test_", "refit_", "seconds_")
        scored = {n: v for n, v in metrics.items() if n.startswith(scores) and "/" not in n}
        assert scored == row["metrics"]
        classes = {n.partition("/")[2] for n in metrics if "/" in n}
        assert classes == (set(ledger.classes) if scored else set())
        if seconds := sum(v for n, v in scored.items() if n.startswith("seconds_")):
            assert 0 <= run.info.end_time - run.info.start_time <= 1000 * seconds + 1
        won = bool(ledger.winner) and row is table[0]
        assert (run.data.tags["winner"] == "true") == run.info.run_name.startswith("★") == won
        files = {file.path for file in client.list_artifacts(run.info.run_id)}
        assert ("model" in files) == won and (row is table[0] or not files)
        if won:
            with tempfile.TemporaryDirectory() as folder:
                path = "model/data/exported/model.json"
                model = Path(client.download_artifacts(run.info.run_id, path, folder)).read_text()
            assert json.loads(model)["classes"] == ledger.classes
            assert json.loads(model)["about"]["metrics"] == pytest.approx(ledger.winner.metrics)
    return runs


@contextmanager
def started(*args, **options):
    """A command that runs meanwhile."""
    with subprocess.Popen([*COMMAND, *map(str, args)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def kill_with_its_mirror(driver):
    """As a power cut would, so that nothing is left to close the runs."""
    files = Path(f"/proc/{driver.pid}/task").glob("*/children")
    for child in [int(pid) for file in files for pid in file.read_text().split()]:
        with suppress(OSError):
            if "rsmdist.tracking.follower" in Path(f"/proc/{child}/cmdline").read_text():
                os.kill(child, signal.SIGKILL)
    driver.kill()
    driver.wait()
