import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rsmdist.store.store import Store
from tests.cluster.hosts import BIN, HEAD, POSSIBLE, Hosts, wait_until
from tests.samples import (
    COMMAND,
    command,
    counts_folder,
    counts_sweep,
    picture_folder,
    runs_in,
    scores_of,
    write_sweep,
)

pytestmark = pytest.mark.slow
needs_hosts = pytest.mark.skipif(not POSSIBLE, reason="needs root and iproute2")
JOIN = "--address", f"{HEAD}:6379"


def records(store, pattern):
    paths = sorted(Path(store).glob(pattern))
    return [Store(str(store)).meta(str(path.relative_to(store))[:-5]) for path in paths]


@needs_hosts
def test_three_hosts_with_s3_and_mlflow_equal_a_local_run(voc, tmp_path):
    sweep = {
        "name": "hosts",
        "data": {"format": "voc", "path": str(voc)},
        "features": {"kind": "sift", "words": [64, 128]},
        "model": {"kind": ["rsm", "dual-rsm"], "hidden": [16, 32], "epochs": [3, 6]},
    }
    command("run", write_sweep(tmp_path / "sweep.yaml", sweep), cwd=tmp_path)
    local = json.loads(command("results", "hosts", "--format", "json", cwd=tmp_path).stdout)
    with Hosts() as hosts:
        shutil.copytree(voc, hosts.shared / "voc")
        hosts.serve(9000, BIN / "moto_server", "-H", HEAD, "-p", 9000)
        hosts.mlflow()
        s3 = "import s3fs; s3 = s3fs.S3FileSystem();"
        hosts.run(
            1, sys.executable, "-c", f"{s3} s3.mkdir('bucket'); s3.put('voc', 'bucket/voc', True)"
        )
        hosts.ray(1, cpus=0)
        for host in (2, 3):
            hosts.add(host)
            hosts.ray(host, cpus=1)
        sweep |= {"store": "s3://bucket/store", "tracking": {"uri": f"http://{HEAD}:5000"}}
        file = write_sweep(hosts.shared / "sweep.yaml", sweep)

        hosts.shell(1, "cp -r voc /tmp/private")
        complaints = hosts.rsmdist(
            "doctor",
            file,
            "data.path=/tmp/private",
            "store=/tmp/store",
            "resources.gpus_per_trial=0.5",
            *JOIN,
            status=2,
        )
        for fault in (
            "10.77.0.2",
            "10.77.0.3",
            "does not see the store",
            "cannot read",
            "no node has both",
        ):
            assert fault in complaints

        hosts.rsmdist("run", file, "data.path=s3://bucket/voc", *JOIN)
        assert scores_of(
            json.loads(hosts.rsmdist("results", "hosts", "--format", "json"))
        ) == scores_of(local)
        hosts.run(1, sys.executable, "-c", f"{s3} s3.get('bucket/store', 'copy', True)")
        for pattern in ("descriptors/*/*.json", "scores/*.json"):
            nodes = {record["worker"]["node"] for record in records(hosts.shared / "copy", pattern)}
            assert nodes == {"10.77.0.2", "10.77.0.3"}
        assert (
            len(runs_in(tmp_path, "hosts", f"sqlite:///{hosts.shared}/server.db"))
            == len(local)
            == 16
        )
        assert "Nothing to remove" in hosts.rsmdist("clean")


@needs_hosts
def test_a_sweep_waits_for_workers_and_fills_declared_gpus():
    with Hosts() as hosts:
        sweep = {
            "name": "gpus",
            "data": {"format": "folders", "path": str(picture_folder(hosts.shared / "shapes"))},
            "features": {"kind": "sift", "words": [16, 24]},
            "model": {"hidden": [4, 6, 8], "epochs": 3000},
        }
        hosts.ray(1, cpus=0)
        with open(log := hosts.shared / "log", "w") as output:
            file = write_sweep(hosts.shared / "sweep.yaml", sweep)
            driver = hosts.start(1, *COMMAND, "run", file, *JOIN, stdout=output, stderr=output)
        wait_until(lambda: "no worker yet" in log.read_text())
        hosts.add(2)
        hosts.ray(2, cpus=4, gpus=2)
        assert driver.wait(600) == 0, log.read_text()
        store = hosts.shared / "rsmdist-work" / "store"
        assert sorted(record["worker"]["gpus"] for record in records(store, "codebook/*.json")) == [
            ["0"],
            ["1"],
        ]
        places = {
            (r["worker"]["gpus"][0], r["worker"]["process"])
            for r in records(store, "scores/*.json")
            if "val_accuracy" in r["metrics"]
        }
        assert sorted(gpu for gpu, _ in places) == [
            "0",
            "0",
            "1",
            "1",
        ]  # four workers at once, two on each


@needs_hosts
def test_own_parts_reach_hosts_that_cannot_see_their_file(tmp_path):
    with Hosts() as hosts:
        hosts.ray(1, cpus=0)
        for host in (2, 3):
            hosts.add(host)
            hosts.ray(host, cpus=1)
        data = picture_folder(hosts.shared / "shapes", train=60)
        hosts.run(1, "cp", "-r", Path(__file__).parents[2] / "examples", "/tmp/private")
        forest = "model.0.kind=sklearn.ensemble:RandomForestClassifier"
        settings = "data.format=folders", f"data.path={data}", forest
        hosts.rsmdist("run", "/tmp/private/own-parts.yaml", *settings, *JOIN)
        workdir = hosts.shared / "rsmdist-work"
        found = records(workdir / "store", "descriptors/*/*.json") + records(
            workdir / "store", "scores/*.json"
        )
        assert {record["worker"]["node"] for record in found} == {"10.77.0.2", "10.77.0.3"}
        runs = runs_in(workdir, "own-parts")
        assert len(runs) == 3 and all(r.data.metrics["test_balanced_accuracy"] > 0.6 for r in runs)
        run = next(run for run in runs if "model.params.n_estimators" in run.data.params)
        hosts.rsmdist("export", "own-parts", "model", "--run", run.data.tags["rsmdist.point"])
        trust = "--trust=parts:orb", "--trust=sklearn.ensemble:RandomForestClassifier"
        assert "ellipse" in hosts.run(2, *COMMAND, "predict", "model", data / "test", *trust)


@needs_hosts
def test_a_sweep_as_a_ray_job():
    with Hosts() as hosts:
        write_sweep(
            hosts.shared / "sweep.yaml", counts_sweep(counts_folder(hosts.shared / "counts"))
        )
        hosts.run(
            1,
            BIN / "ray",
            "start",
            "--head",
            "--num-cpus=1",
            f"--node-ip-address={HEAD}",
            "--object-store-memory=200000000",
        )
        job = subprocess.list2cmdline(
            [*COMMAND, "run", f"{hosts.shared}/sweep.yaml", "--workdir", f"{hosts.shared}/work"]
        )
        assert "refit_test_accuracy" in hosts.run(
            1, BIN / "ray", "job", "submit", "--address=http://127.0.0.1:8265", "--", *job.split()
        )
        assert (
            records(hosts.shared / "work" / "store", "scores/*.json")[0]["worker"]["node"] == HEAD
        )
