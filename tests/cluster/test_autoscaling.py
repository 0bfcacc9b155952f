"""Ray's real autoscaler, of the version that `ray up` starts, over nodes on one machine."""

import json
import os
import signal
import subprocess
import sys

import pytest

from rsmdist.cluster.doctor import NO_WORKER
from rsmdist.results.ledger import Ledger
from tests.cluster.gate import OBJECTIVE, Gate
from tests.cluster.hosts import BIN, POSSIBLE, Hosts, kill, wait_until
from tests.samples import COMMAND, counts_folder, counts_sweep, scores_of, write_sweep

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not POSSIBLE, reason="needs root and iproute2")]

ADDRESS, HEAD_ID, HEAD_TYPE = "127.0.0.1:6379", "f" * 51 + "00000", "ray.head.default"
SMALL = {"object_store_memory": 100_000_000}
NODES = {
    HEAD_TYPE: ({"CPU": 0}, 0),
    "cpu": ({"CPU": 1} | SMALL, 2),
    "gpu": ({"CPU": 1, "GPU": 1} | SMALL, 1),
}
COMMANDS = "initialization setup head_setup worker_setup head_start_ray worker_start_ray"
CONFIG = {
    "cluster_name": "local",
    "max_workers": 3,
    "idle_timeout_minutes": 0.25,
    "upscaling_speed": 10,
    "provider": {
        # Under its own name, `fake_multinode`, it needs a file of defaults that Ray's wheel lacks.
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "head_node_type": HEAD_TYPE,
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{name}_commands": [] for name in COMMANDS.split()},
    "available_node_types": {
        name: {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}
        for name, (resources, most) in NODES.items()
    },
}
HEAD_SETTINGS = {
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
    "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
    "RAY_NODE_TYPE_NAME": HEAD_TYPE,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
}
# As in a notebook, the connection outlives the sweep.
INTERRUPTED = f"""
import sys, time, ray, rsmdist
ray.init({ADDRESS!r})
try:
    rsmdist.run("search.yaml", workdir="search")
except KeyboardInterrupt:
    time.sleep(3600)
"""


@pytest.fixture(scope="module")
def hosts():
    with Hosts() as hosts:
        hosts.environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # all on loopback
        (file := hosts.shared / "cluster.json").write_text(json.dumps(CONFIG))
        head = "--head", "--block", "--num-cpus=0", "--include-dashboard=false"
        options = f"--autoscaling-config={file}", "--object-store-memory=100000000"
        environment = hosts.environment | HEAD_SETTINGS
        hosts.start(1, BIN / "ray", "start", *head, *options, env=environment)
        wait_until(lambda: len(raylets(hosts)) == 1)
        counts_folder(hosts.shared / "counts")
        yield hosts


@pytest.fixture(scope="module")
def gate(hosts):
    return Gate(hosts.shared)


def raylets(hosts):
    return [
        pid for pid, line in hosts.processes(1).items() if line.split(" ")[0].endswith("raylet")
    ]


def start(hosts, *arguments):
    with open(hosts.shared / "log", "w") as log:
        return hosts.start(1, *arguments, stdout=log, stderr=subprocess.STDOUT)


def workers_at(gate, count, driver, hosts):
    wait_until(lambda: len(gate.held()) >= count or driver.poll() is not None, 600)
    assert driver.poll() is None, (hosts.shared / "log").read_text()
    return gate.held()


def test_the_doctor_says_that_it_saw_no_worker(hosts):
    assert NO_WORKER in hosts.rsmdist("doctor", "--address", ADDRESS)


def test_a_grid_grows_the_cluster_survives_a_loss_and_lets_it_shrink(hosts, gate):
    """It asks for more than `max_workers` allows."""
    gate.reset()
    model = [{"hidden": [4, 5, 6, 7, 8], "epochs": [2, 4]}, {"kind": "svm", "c": [1, 3]}]
    sweep = counts_sweep(hosts.shared / "counts", model=model, objective=OBJECTIVE)
    file = write_sweep(hosts.shared / "grid.yaml", sweep)
    driver = start(hosts, *COMMAND, "run", file, "--address", ADDRESS, "--workdir=grown")
    held = workers_at(gate, 3, driver, hosts)
    assert sorted(own.gpus for own in held) == [0, 0, 1]
    assert len({own.raylet for own in held}) == 3
    lost = max(held, key=lambda own: own.gpus)
    kill(lost.raylet)
    kill(lost.process)
    assert sum(own.gpus for own in workers_at(gate, 4, driver, hosts)) == 2  # its replacement
    gate.open()
    status, said = driver.wait(600), (hosts.shared / "log").read_text()
    assert status == 0 and "Trial " not in said, said
    hosts.rsmdist("run", file, "--address=local", "--workdir=undisturbed")
    grown, alone = (Ledger.load(hosts.shared / name, "tiny") for name in ("grown", "undisturbed"))
    assert len(grown.rows) == 12 and scores_of(grown.table()) == scores_of(alone.table())
    assert {len(row.outcome["worker"]["gpus"]) for row in grown.rows} == {0, 1}
    wait_until(lambda: len(raylets(hosts)) == 1)


def test_a_search_grows_the_cluster_and_lets_go_after_ctrl_c(hosts, gate):
    gate.reset()
    sweep = counts_sweep(
        hosts.shared / "counts",
        model={"hidden": {"randint": [2, 40]}, "epochs": 2},
        search={"method": "tpe", "trials": 12},
        objective=OBJECTIVE,
    )
    write_sweep(hosts.shared / "search.yaml", sweep)
    driver = start(hosts, "env", "--default-signal=INT", sys.executable, "-c", INTERRUPTED)
    assert sorted(own.gpus for own in workers_at(gate, 3, driver, hosts)) == [0, 0, 1]
    os.kill(driver.pid, signal.SIGINT)
    wait_until(lambda: len(raylets(hosts)) == 1)
    assert driver.poll() is None
