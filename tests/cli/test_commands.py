import hashlib
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import threading
from functools import partial

import pytest

from rsmdist.data import downloads
from rsmdist.errors import InputError, WorkError
from rsmdist.plan.grid import make_plan
from rsmdist.spec.file import load
from rsmdist.spec.starter import starter
from tests.samples import (
    COMMAND,
    command,
    counts_folder,
    counts_sweep,
    picture_folder,
    tickets,
    write_sweep,
    write_table,
)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.yaml"], "is not a file"),
        (["run", "demo", "model.hiden=3"], "Did you mean model.hidden?"),
        (["run", "voc2007", "data.path=absent"], "does not exist"),
        (["run", "demo", "--address", "127.0.0.1:9"], "Cannot join"),
        (["results", "absent"], "has no sweep named"),
        (["predict", "absent", "a.jpg"], "is not an exported model"),
        (["fetch", "imagenet"], "Choose from voc2007"),
    ],
)
def test_bad_input_is_one_message_and_status_2(arguments, message, tmp_path):
    assert message in command(*arguments, status=2, cwd=tmp_path).stderr


def test_plan_runs_nothing(tmp_path):
    output = command("plan", "demo", cwd=tmp_path).stdout
    assert "12 grid points" in output and "saves" in output and not list(tmp_path.iterdir())


def test_plan_tells_a_program_what_it_understood(tmp_path):
    rows = [[*row, "Ann"] for row in tickets(100)] + [["no label here", "", "train", "Bo"]]
    write_table(tmp_path / "t.csv", rows, ("text", "label", "split", "agent"))
    command("init", "t.csv", cwd=tmp_path)
    found = json.loads(command("plan", "sweep.yaml", "--format", "json", cwd=tmp_path).stdout)
    assert found["data"] == {
        "rows": {"train": 66, "validation": 15, "test": 20},
        "unlabelled": 1,
        "classes": ["billing", "login", "shipping"],
        "multilabel": False,
    }
    assert found["class_sizes"] == {"billing": 34, "login": 33, "shipping": 33}
    assert found["passed_over"] == {"columns": ["agent"], "files": []}
    assert all(1e8 < point["memory"] < 1e9 for point in found["points"]) and found["points"]


@pytest.mark.skipif(not shutil.which("strace") or os.geteuid() != 0, reason="needs strace and root")
@pytest.mark.slow
def test_the_demo_stays_on_loopback(tmp_path):
    """In a network of its own, whose default route leads nowhere, so that a slip goes no further."""
    network = "ip link set lo up; ip link add out type veth peer name end; ip addr add 10.9.8.7/24 dev out"
    network += "; ip link set out up; ip link set end up; ip route add default via 10.9.8.1"
    trace = f"strace -f --seccomp-bpf -qq -o {tmp_path}/trace -e trace=bind,connect,sendto"
    plain = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RAY_", "MLFLOW_", "DO_NOT"))
    }
    done = subprocess.run(
        ["unshare", "--net", "sh", "-ec", f'{network}; exec {trace} "$@"', "-", *COMMAND, "demo"],
        env=plain | {"HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert {"rsm", "dual-rsm", "dbn"} <= set(done.stdout.split())
    calls = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}, addresses
    rows = json.loads(command("results", "demo", "--format", "json", cwd=tmp_path).stdout)
    assert len(rows) == 12 and rows[0]["metrics"]["refit_test_map"] > 0.5


@pytest.mark.slow
def test_credentials_are_never_written_down(tmp_path):
    sweep = counts_sweep(
        counts_folder(tmp_path / "counts"), tracking={"uri": "http://ann:s3cret@127.0.0.1:9"}
    )
    done = command("run", write_sweep(tmp_path / "sweep.yaml", sweep), cwd=tmp_path)
    assert "MLflow is behind" in done.stderr
    later = command("report", "tiny", cwd=tmp_path), command("sync", "tiny", cwd=tmp_path, status=2)
    assert not any("s3cret" in output.stdout + output.stderr for output in (done, *later))
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.glob("rsmdist-work/**/*.*"))
    local = f"sqlite:///{tmp_path}/rsmdist-work/mlflow.db"
    for written in (1, 0):
        assert (
            f"{written} runs written"
            in command("sync", "tiny", "--tracking-uri", local, cwd=tmp_path).stdout
        )


def captioned(folder):
    files = sorted(picture_folder(folder / "pictures").rglob("*.png"))
    return write_table(
        folder / "index.csv",
        [[f.relative_to(folder), f.parent.name] for f in files],
        ("File", "Class"),
    )


@pytest.mark.parametrize(
    ("make", "medium", "objective"),
    [
        (counts_folder, "counts", "accuracy"),
        (picture_folder, "images", "accuracy"),
        (captioned, "images", "accuracy"),
        (
            lambda f: write_table(
                f / "a.csv",
                [[i, t, f"{c}, x"[: 99 if i % 2 else -3]] for i, (t, c, _) in enumerate(tickets())],
                ("id", "Body", "Tags"),
            ),
            "text",
            "map",
        ),
        (
            lambda f: write_table(f / "b.csv", [row[:1] for row in tickets()], ["Body"]),
            "text",
            "topic_quality",
        ),
    ],
)
def test_init_writes_a_file_that_plans(make, medium, objective, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "sweep.yaml").write_text(starter(str(make(tmp_path / "data")), tmp_path))
    plan = make_plan(load(tmp_path / "sweep.yaml"), tmp_path)
    assert (plan.sweep.medium, plan.corpus.objective) == (medium, objective)


def test_init_overwrites_nothing(tmp_path):
    command("init", "voc2007", cwd=tmp_path)
    assert "exists already" in command("init", "demo", cwd=tmp_path, status=2).stderr
    assert load(tmp_path / "sweep.yaml").name == "voc2007"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serves an archive of one file as the data set `set`."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def offer(member, checksum=None):
        with tarfile.open(tmp_path / "set.tar", "w") as archive:
            archive.addfile(tarfile.TarInfo(member), io.BytesIO())
        checksum = checksum or hashlib.sha256((tmp_path / "set.tar").read_bytes()).hexdigest()
        archives = {"set.tar": (f"http://127.0.0.1:{server.server_port}/set.tar", checksum)}
        monkeypatch.setattr(
            downloads, "DATASETS", {"set": downloads.Download("set", ".", archives)}
        )

    yield offer
    server.shutdown()


def test_fetch_checks_and_unpacks_safely(serve, tmp_path):
    serve("set/a.txt", checksum="0" * 64)
    with pytest.raises(WorkError, match="does not match"):
        downloads.fetch("set", tmp_path / "to")
    serve("../../escaped.txt")
    with pytest.raises(WorkError, match="safely"):
        downloads.fetch("set", tmp_path / "to")
    assert not list(tmp_path.rglob("escaped.txt")) and not (tmp_path / "to" / "set").exists()
    serve("set/a.txt")
    assert (downloads.fetch("set", tmp_path / "to") / "a.txt").is_file()
    with pytest.raises(InputError):
        downloads.fetch("other", tmp_path)
