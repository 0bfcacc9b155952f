"""An encoder's whole journey, on hosts of which only the driver's has its files."""

import base64
import json

import pytest

from tests.cluster.hosts import BIN, POSSIBLE, Hosts, kill, wait_until
from tests.cluster.test_hosts import JOIN, records
from tests.encoders import vision_encoder
from tests.samples import COMMAND, picture_folder, runs_in

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not POSSIBLE, reason="needs root and iproute2")]
SHARDS = "descriptors/*/*.json"
ASK = """import sys, urllib.request as r
body, kind = sys.argv[1].encode(), {"Content-Type": "application/json"}
print(r.urlopen(r.Request("http://127.0.0.1:5001/invocations", body, kind)).read().decode())"""


def test_from_init_to_serving_with_a_driver_that_is_killed():
    with Hosts() as hosts:
        hosts.ray(1, cpus=0)
        for host in (2, 3):
            hosts.add(host)
            hosts.ray(host, cpus=1)
        data, workdir = picture_folder(hosts.shared / "shapes", 240), hosts.shared / "rsmdist-work"
        hosts.run(1, "mv", vision_encoder(hosts.shared / "encoder"), "/tmp/encoder")
        hosts.rsmdist("init", data)
        assert "kind: pretrained" in (hosts.shared / "sweep.yaml").read_text()
        features = "kind=pretrained", "encoder=/tmp/encoder", "side=192", "words=16"
        model = "model={kind: [rsm, svm], hidden: 8, epochs: 2}", "data.folds=1"
        run = "run", "sweep.yaml", *(f"features.{own}" for own in features), *model, *JOIN

        driver = hosts.start(1, *COMMAND, *run)
        wait_until(lambda: [*workdir.glob(f"store/{SHARDS}")] or driver.poll() is not None)
        kill(driver.pid)
        assert driver.wait() == -9
        before = {path: path.stat().st_mtime_ns for path in workdir.glob(f"store/{SHARDS}")}
        hosts.rsmdist(*run)
        shards = records(workdir / "store", SHARDS)
        assert len(before) < len(shards) and all(
            p.stat().st_mtime_ns == t for p, t in before.items()
        )
        files = [digest for shard in shards for digest in shard["digests"]]
        assert len(files) == len(set(files)) == len([*data.rglob("*.png")])
        assert {shard["worker"]["node"] for shard in shards} == {"10.77.0.2", "10.77.0.3"}

        hosts.rsmdist("export", "shapes", "model")
        picture = next((data / "test" / "ellipse").iterdir())
        hosts.run(2, *COMMAND, "index", "model", data / "test")
        assert str(picture) in hosts.run(3, *COMMAND, "search", "model", picture, "-k", 1)
        (said,) = json.loads(hosts.run(2, *COMMAND, "predict", "model", picture, "--format=json"))

        hosts.environment |= {"MLFLOW_TRACKING_URI": f"sqlite:///{workdir}/mlflow.db"}
        hosts.environment["PATH"] = f"{BIN}:{hosts.environment['PATH']}"
        (winner,) = (
            r for r in runs_in(workdir, "shapes") if "refit_test_accuracy" in r.data.metrics
        )
        address = f"runs:/{winner.info.run_id}/model"
        hosts.serve(
            5001, "mlflow", "models", "serve", "-m", address, "--env-manager=local", "-p", 5001
        )
        body = {"dataframe_records": [{"image": base64.b64encode(picture.read_bytes()).decode()}]}
        answer = hosts.run(1, BIN / "python", "-c", ASK, json.dumps(body))
        (served,) = json.loads(answer)["predictions"]
        assert served["labels"] == said["labels"]
        assert served["scores"] == pytest.approx([*said["scores"].values()], abs=1e-4)
