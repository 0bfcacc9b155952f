"""Seeded faults at random moments of each stage. `--faults N` sets the number of cases."""

import os
import random
import shutil
import signal
import time

import pytest

from rsmdist.results.ledger import Ledger
from tests.cluster.hosts import HEAD, POSSIBLE, Hosts, kill, wait_until
from tests.samples import COMMAND, picture_folder, runs_in, scores_of, write_sweep

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not POSSIBLE, reason="needs root and iproute2")]

# A stage has begun once the store has the first file of this kind.
STAGES = {
    "start": "format.json",
    "extraction": "descriptors",
    "codebook": "samples",
    "counting": "codebook",
    "training": "run",
    "scoring": "scores",
}
INTERRUPTIBLE = "env", "--default-signal=INT"  # a shell's background jobs ignore Ctrl-C
SWEEP = {
    "features": {"kind": "sift", "words": 32, "iterations": 3000},
    "model": {"kind": ["rsm", "dbn"], "hidden": [8, 16], "epochs": [50, 150]},
}


class Case:
    """One sweep, on a local Ray unless a fault needs a cluster."""

    def __init__(self, hosts, number, database):
        self.hosts, self.random = hosts, random.Random(number)
        self.name, self.folder = f"case-{number}", hosts.shared / f"case-{number}"
        self.workdir, self.store = shutil.copytree(database, self.folder), self.folder / "store"
        sweep = SWEEP | {
            "name": self.name,
            "data": {"format": "folders", "path": str(hosts.shared / "shapes"), "folds": 1},
        }
        self.arguments = [
            "run",
            write_sweep(self.folder / "sweep.yaml", sweep),
            "--workdir",
            self.workdir,
        ]
        self.uri, self.log = None, self.folder / "log"

    def start(self):
        self.before = set(self.hosts.processes(1))
        with open(self.log, "w") as log:
            self.driver = self.hosts.start(
                1,
                *INTERRUPTIBLE,
                *COMMAND,
                *self.arguments,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def reach(self, stage):
        self.start()
        wait_until(lambda: (self.store / STAGES[stage]).exists() or self.driver.poll() is not None)
        time.sleep(self.random.uniform(0, 1))
        assert self.driver.poll() is None, self.log.read_text()

    def ends_with(self, *statuses):
        assert self.driver.wait(600) in statuses, self.log.read_text()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def leaves_nothing(self):
        wait_until(lambda: set(self.hosts.processes(1)) <= self.before, 60)
        assert not self.runs_with("RUNNING")

    def finish(self):
        self.start()
        self.ends_with(0)

    def runs_with(self, status):
        try:
            return [
                run
                for run in runs_in(self.workdir, self.name, self.uri)
                if run.info.status == status
            ]
        except AttributeError:  # the experiment does not exist yet
            return []

    def stored(self):
        return {
            path: path.stat().st_mtime_ns
            for path in self.store.glob("[rms][uoc]*/**/*.json")
            if "partial" not in path.name
        }


def sigkill(case, stage):
    case.reach(stage)
    kill(case.driver.pid)
    case.driver.wait()
    wait_until(lambda: set(case.hosts.processes(1)) <= case.before, 120)
    kept = case.stored()
    case.finish()
    assert kept.items() <= case.stored().items()  # no finished training ran again


def stopped_by(send):
    def fault(case, stage):
        case.reach(stage)
        send(case.driver.pid)
        case.ends_with(130)
        assert "run the same command" in case.log.read_text()
        case.leaves_nothing()
        case.finish()

    return fault


def lost_host(case, stage):
    hosts = case.hosts
    hosts.ray(1, cpus=1)
    hosts.add(2)
    hosts.ray(2, cpus=1)
    case.arguments += ["--address", f"{HEAD}:6379"]
    case.reach(stage)
    hosts.lose(2)
    case.ends_with(0)


def dead_actor(case, stage):
    case.start()
    actors = wait_until(
        lambda: [
            pid for pid, name in case.hosts.processes(1).items() if "KMeansActor.learn" in name
        ]
    )
    time.sleep(case.random.uniform(0, 1))
    kill(actors[0])
    case.ends_with(0)


def mlflow_outage(case, stage):
    shutil.copy(case.workdir / "mlflow.db", case.hosts.shared / "server.db")
    server, case.uri = case.hosts.mlflow(), f"sqlite:///{case.hosts.shared}/server.db"
    case.arguments.append(f"tracking.uri=http://{HEAD}:5000")
    case.reach(stage)
    os.killpg(server.pid, signal.SIGKILL)
    case.ends_with(0)
    assert "rsmdist sync" in case.log.read_text()
    case.hosts.mlflow()
    case.finish()


def full_disk(case, stage):
    """The store gets a disk of its own, which only the host sees."""
    hosts, outside = case.hosts, case.store
    hosts.shell(1, f"mkdir {outside}; mount -t tmpfs -o size=32m none {outside}")
    case.store = type(outside)(f"/proc/{hosts.holders[1].pid}/root{outside}")
    case.reach(stage)
    hosts.shell(1, f"cat /dev/zero > {outside}/filler || true")
    case.ends_with(1, 2)
    assert "No space left" in case.log.read_text()
    (case.store / "filler").unlink()
    case.finish()
    shutil.copytree(case.store, outside, dirs_exist_ok=True)


def truncated_file(case, stage):
    case.reach(stage)
    case.driver.terminate()
    case.ends_with(130)
    for path in case.random.sample(
        files := sorted(p for p in case.store.rglob("*.*") if p.is_file()), min(3, len(files))
    ):
        os.truncate(path, case.random.randrange(path.stat().st_size + 1))
    case.finish()


def two_drivers(case, stage):
    case.reach(stage)
    os.killpg(case.driver.pid, signal.SIGSTOP)  # so that it cannot finish before the second looks
    refusal = case.hosts.rsmdist(*case.arguments, status=2)
    os.killpg(case.driver.pid, signal.SIGCONT)
    assert "Another rsmdist" in refusal
    case.ends_with(0)


FAULTS = {
    "sigkill": sigkill,
    "lost host": lost_host,
    "ctrl-c": stopped_by(lambda pid: os.killpg(pid, signal.SIGINT)),
    "sigterm": stopped_by(lambda pid: os.kill(pid, signal.SIGTERM)),
    "dead actor": dead_actor,
    "mlflow outage": mlflow_outage,
    "full disk": full_disk,
    "truncated file": truncated_file,
    "two drivers": two_drivers,
}


def pytest_generate_tests(metafunc):
    """Each 54 cases hold every fault in every stage."""
    numbers = range(metafunc.config.getoption("faults"))
    cases = [(n, list(FAULTS)[n % 9], list(STAGES)[(5 + n // 9 - n % 9) % 6]) for n in numbers]
    metafunc.parametrize(("number", "fault", "stage"), cases)


@pytest.fixture(scope="module")
def undisturbed(empty_database):
    with Hosts() as hosts:
        picture_folder(hosts.shared / "shapes", train=100)
        (case := Case(hosts, -1, empty_database)).finish()
        return scores_of(Ledger.load(case.workdir, case.name).table())


def test_a_fault_loses_nothing(number, fault, stage, undisturbed, empty_database):
    with Hosts() as hosts:
        picture_folder(hosts.shared / "shapes", train=100)
        FAULTS[fault](case := Case(hosts, number, empty_database), stage)
        assert scores_of(Ledger.load(case.workdir, case.name).table()) == undisturbed
        runs = runs_in(case.workdir, case.name, case.uri)
        assert sorted(run.data.tags["rsmdist.point"] for run in runs) == sorted(undisturbed)
        assert len(case.runs_with("FINISHED")) == len(runs)
