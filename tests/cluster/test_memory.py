"""Trials on a real Ray that is told it has little memory, or finds that it has."""

import os
import signal

import pytest

from rsmdist.cluster.tasks import call, result
from rsmdist.errors import WorkError
from rsmdist.plan.memory import WORKER
from rsmdist.results.ledger import Ledger
from tests.samples import command, counts_folder, counts_sweep, write_sweep


def run(tmp_path, workdir, model, status=0):
    sweep = counts_sweep(counts_folder(tmp_path / "counts"), model=model)
    done = command(
        "run", write_sweep(tmp_path / "s.yaml", sweep), "--workdir", workdir, status=status
    )
    return done.stderr, Ledger.load(workdir, "tiny").rows


@pytest.mark.slow
@pytest.mark.parametrize(("room", "workers"), [(1.5, 1), (10, 2)])
def test_only_as_many_trials_run_at_once_as_fit(tmp_path, workdir, monkeypatch, room, workers):
    """With a core to spare, a trial would wait for leaves that it has handed to tasks."""
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", f'{{"CPU": 3, "memory": {room * WORKER}}}')
    _, rows = run(tmp_path, workdir, {"hidden": [7, 8], "epochs": [1, 2]})
    assert {row.status for row in rows} == {"finished"} and any(row.refit_outcome for row in rows)
    assert min(2, len({row.outcome["worker"]["process"] for row in rows})) == workers


@pytest.mark.slow
def test_a_trial_that_ray_kills_for_memory_says_so(tmp_path, workdir, monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.001")
    monkeypatch.setenv("RAY_min_memory_free_bytes", "-1")
    message, (row,) = run(tmp_path, workdir, {"hidden": 8, "epochs": 2}, status=1)
    assert "memory. Lower features.words" in row.crash and row.crash in message


@pytest.mark.usefixtures("local_ray")
@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed, most likely .* lack of memory"),
        (lambda: bytearray(2**60), "ran out of memory"),
    ],
)
def test_a_task_without_memory_says_so(work, message):
    with pytest.raises(WorkError, match=message):
        result(call.options(max_retries=0).remote(work))
