"""A real Ray that is told of GPUs which are not there."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from rsmdist.cluster.resources import NO_CUDA
from rsmdist.results.ledger import Ledger
from tests.cluster.gate import OBJECTIVE, Gate
from tests.cluster.hosts import wait_until
from tests.samples import COMMAND, command, counts_folder, counts_sweep, runs_in, write_sweep

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(torch.cuda.is_available(), reason="declares GPUs of its own"),
]
POOLING = """
import os, pytest, ray, torch
from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.pool import Pool
from rsmdist.cluster.session import connected
from rsmdist.errors import WorkError

def needing(share):
    if ray.get_runtime_context().get_assigned_resources()["GPU"] < share:
        raise torch.OutOfMemoryError

def where():
    return os.getpid(), len(ray.get_gpu_ids())

with connected(None):
    places = dict(Pool(Capacity(None, False), short=True).run([(where,)] * 10))
    assert sorted(places) == [*range(10)] and {gpus for _, gpus in places.values()} == {0, 1}
    later = dict(Pool(Capacity(1.0, False), short=False).run([(where,)] * 3))
    ((process, gpus),) = set(later.values())
    assert gpus and (process, 1) not in places.values()  # one worker, and no context of before
    assert [*Pool(Capacity(0.5, False), short=False).run([(needing, 1)])] == [(0, None)]
    with pytest.raises(WorkError, match="fits in no GPU"):
        [*Pool(Capacity(None, False), short=False).run([(needing, 2)])]
"""
# Its worker pretends to have a card, on which each self-check fails.
FAILING_CHECKS = """
from types import SimpleNamespace
from unittest import mock
import torch
from rsmdist.cluster import doctor
from rsmdist.cluster.capacity import Capacity
from rsmdist.cluster.pool import Pool
from rsmdist.cluster.session import connected
from rsmdist.kernels import devices

def pretend():
    card = SimpleNamespace(name="T4", total_memory=15 * 10**9)
    answers = {"is_available": True, "current_device": 0, "get_device_properties": card}
    for name, answer in answers.items():
        mock.patch(f"torch.cuda.{name}", return_value=answer).start()
    mock.patch("rsmdist.kernels.devices.gpu").start().check.verdict.return_value = "it differs."

def exercise():
    from rsmdist.cluster.doctor import _exercise
    pretend()
    with mock.patch("torch.ones", return_value=torch.ones(64, 64)):
        _exercise()

def use(subject):
    pretend()
    return devices.trusted(torch.device("cuda"), subject)

with connected(None), mock.patch.object(doctor, "_exercise", exercise):
    print(*doctor.try_gpus())
    jobs = [(use, "training"), (use, "dense SIFT"), (use, "training")]
    assert not any(dict(Pool(Capacity(1.0, False), short=False).run(jobs)).values())
"""


def script(text):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", text], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def declare(monkeypatch, cores, gpus):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", json.dumps({"CPU": cores, "GPU": gpus}))


def test_a_mixed_grid_keeps_eight_cores_busy_beside_one_gpu(tmp_path, workdir, monkeypatch):
    declare(monkeypatch, 8, 1)
    model = [{"hidden": [4, 5, 6, 7, 8], "epochs": 2}, {"kind": "svm", "c": [1, 2, 3]}]
    sweep = counts_sweep(counts_folder(tmp_path / "counts"), model=model, objective=OBJECTIVE)
    gate, arguments = (
        Gate(tmp_path),
        [write_sweep(tmp_path / "s.yaml", sweep), "--workdir", workdir],
    )
    with subprocess.Popen([*COMMAND, "run", *arguments], stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_until(lambda: len(gate.held()) == 8 or run.poll() is not None, 600)
            assert sorted(own.gpus for own in gate.held()) == [0] * 4 + [1] * 4
            gate.open("gpus")  # the fifth network is held on its core, so it can only end by moving
            wait_until(lambda: len([*workdir.glob("store/scores/*.json")]) == 5, 600)
        finally:
            gate.open()
        said = run.stderr.read()
    assert run.returncode == 0 and said.count(NO_CUDA) == 1, said
    rows = Ledger.load(workdir, "tiny").rows
    places = {(row.params["model.kind"], *row.outcome["worker"]["gpus"]) for row in rows}
    assert places == {("rsm", "0"), ("svm",)}
    tags = [run.data.tags for run in runs_in(workdir, "tiny")]
    assert [own["device"] for own in tags] == ["cpu"] * 8
    assert [own.get("note") for own in tags].count(NO_CUDA) == 5


def test_jobs_outside_tune_share_a_gpu_worker_and_get_more_when_they_run_out(monkeypatch):
    declare(monkeypatch, 2, 1)
    assert "now gets 1 of a GPU" in script(POOLING).stderr


def test_a_failed_self_check_is_told_by_the_doctor_and_once_in_a_sweep(monkeypatch):
    declare(monkeypatch, 1, 1)
    done = script(FAILING_CHECKS)
    assert "GPU 0: On the T4, training runs in its slower, plain form" in done.stdout
    for subject in ("training", "dense SIFT"):
        assert done.stderr.count(f"Note: On the T4, {subject} runs in its slower") == 1


def test_the_doctor_tries_each_gpu(monkeypatch):
    declare(monkeypatch, 1, 2)
    said = command("doctor").stdout
    assert all(f"GPU {number}: {NO_CUDA}" in said for number in (0, 1))
