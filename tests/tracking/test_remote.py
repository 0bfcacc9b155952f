"""A shared MLflow server behind a password, with its artifacts on S3; and the model that it holds."""

import base64
import http.client
import http.server
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import rsmdist
from rsmdist.results.export import gather_model
from tests.cluster.hosts import wait_until
from tests.samples import command, counts_folder, counts_sweep, picture_folder
from tests.tracking.mirrored import assert_mirrored, client_of, swept_by_hand

pytestmark = pytest.mark.slow
LOGIN = "ann:s3cret"


class Guard(http.server.BaseHTTPRequestHandler):
    """A proxy that asks for the password, as nginx would."""

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = 401, b"A password is needed."
        if (
            self.headers.get("Authorization")
            == f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
        ):
            if self.path.endswith("/runs/search"):
                self.server.pages.append(json.loads(body)["max_results"])
            behind = http.client.HTTPConnection("127.0.0.1", self.server.behind)
            behind.request(self.command, self.path, body, dict(self.headers))
            status, answer = (response := behind.getresponse()).status, response.read()
            behind.close()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_PUT = forward

    def log_message(self, *_):
        pass


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def server(empty_database, tmp_path):
    """Only the server has the keys to the bucket."""
    import boto3
    from moto.server import ThreadedMotoServer

    with ExitStack() as stack:
        (s3 := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
        stack.callback(s3.stop)
        endpoint = "http://{}:{}".format(*s3.get_host_and_port())
        keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k"}
        bucket = boto3.resource("s3", "us-east-1", endpoint_url=endpoint, **keys).Bucket("runs")
        bucket.create()
        (database := tmp_path / "server.db").write_bytes(
            (empty_database / "mlflow.db").read_bytes()
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = f"--port={port}", "--workers=1", "--artifacts-destination=s3://runs"
        settings = {name.upper(): value for name, value in keys.items()} | {
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_S3_ENDPOINT_URL": endpoint,
            "MLFLOW_BACKEND_STORE_URI": f"sqlite:///{database}",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options],
            env=os.environ | settings,
            cwd=tmp_path,
            start_new_session=True,
        )
        stack.callback(process.wait)
        stack.callback(os.killpg, process.pid, signal.SIGKILL)
        wait_until(lambda: listens(port))
        guard = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Guard))
        guard.behind, guard.bucket, guard.pages = port, bucket, []
        threading.Thread(target=guard.serve_forever, daemon=True).start()
        stack.callback(guard.shutdown)
        yield guard


def test_two_people_share_a_server_with_a_password_and_s3(
    server, tmp_path, workdir, other_workdir, monkeypatch, capfd
):
    plain = f"http://127.0.0.1:{server.server_port}"
    whole = plain.replace("//", f"//{LOGIN}@")
    sweep = counts_sweep(counts_folder(tmp_path / "counts"), model={"kind": "svm", "c": [1, 3]})
    swept_by_hand(sweep, workdir, f"tracking.uri={whole}")
    theirs = swept_by_hand(sweep, other_workdir, f"tracking.uri={plain}", "model.c=[3,9]")
    assert "MLflow is behind" in capfd.readouterr().err  # for want of the password
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", LOGIN.split(":")[0])
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", LOGIN.split(":")[1])
    assert "MLflow" not in command("report", "tiny", "--workdir", other_workdir).stderr
    assert server.pages and max(server.pages) <= 100
    assert_mirrored(workdir, "tiny", plain)
    runs = assert_mirrored(other_workdir, "tiny", plain, f"tiny ({theirs.origin[:8]})")
    files = [own.key for own in server.bucket.objects.all()]
    assert sum(file.endswith("/model/MLmodel") for file in files) == 2
    assert [file.split("/")[1] for file in files if "report.html" in file] == [runs[0].info.run_id]
    link = command("ui", "--no-browser", "--workdir", other_workdir).stdout
    assert link.startswith(f"{plain}/#/experiments/{runs[0].info.experiment_id}/runs?")
    assert not any(b"s3cret" in path.read_bytes() for path in workdir.rglob("*") if path.is_file())


def install(requirement, folder, done):
    """Links to a distribution and to what it requires, as pip would install them."""
    if (name := requirement.name.lower()) in done:
        return
    done.add(name)
    found = metadata.distribution(name)
    for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
        with suppress(FileExistsError):
            (folder / top).symlink_to(found.locate_file(top))
    for own in map(Requirement, found.requires or ()):
        extras = ["", *requirement.extras]
        if not own.marker or any(own.marker.evaluate({"extra": extra}) for extra in extras):
            install(own, folder, done)


SERVING = """
import json, sys
sys.path.insert(0, sys.argv[1])
import mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[2])
labels = model.predict(pandas.DataFrame({"image": [open(sys.argv[3], "rb").read()]})).labels
print(json.dumps([labels[0], sys.modules["rsmdist"].__file__]))
"""


def test_the_model_serves_with_nothing_but_its_requirements(tmp_path, workdir):
    data = {"format": "folders", "path": str(picture_folder(tmp_path / "shapes"))}
    features, model = {"kind": "sift", "words": 16}, {"hidden": 8, "epochs": 2}
    ledger = swept_by_hand(
        {"name": "s", "data": data, "features": features, "model": model}, workdir
    )
    (run,) = assert_mirrored(workdir, "s")
    folder = Path(client_of(workdir).download_artifacts(run.info.run_id, "model", str(tmp_path)))
    (site := tmp_path / "site").mkdir()
    done = set()
    for line in (folder / "requirements.txt").read_text().splitlines():
        assert "+" not in line
        install(Requirement(line), site, done)
    assert not {"rsmdist", "ray"} & done
    picture = tmp_path / "shapes" / "test" / "ellipse" / "1000.png"
    arguments = [sys.executable, "-I", "-S", "-c", SERVING, site, folder, picture]
    # Compiling the shipped kernels anew would take a minute.
    plain = os.environ | {"RSMDIST_KERNELS": "plain"}
    labels, source = json.loads(subprocess.check_output(arguments, env=plain, cwd=tmp_path))
    assert labels == gather_model(ledger, ledger.winner).predict([picture])
    assert folder in Path(source).parents and source != rsmdist.__file__
