"""Unusual machines and accounts. Starting Python is slow, so each process meets several at once."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from PIL import Image

import rsmdist
from rsmdist.data.downloads import unpack
from rsmdist.data.pictures import decode_image
from rsmdist.errors import InputError
from rsmdist.report import plots
from rsmdist.tracking.client import connect, local_uri
from rsmdist.tracking.dashboard import serving
from tests.cluster.hosts import HEAD, POSSIBLE, Hosts
from tests.samples import COMMAND, picture_folder, runs_in, write_sweep

ROOT = Path(__file__).parents[1]
FORKING = """
import multiprocessing, sys, numpy as np, torch
from tests.samples import picture, topic_counts

torch.set_num_threads(2)
torch.ones(1000, 1000).exp()
counts, labels = topic_counts(200, 2000)

def fit():
    import rsmdist
    return rsmdist.RSMClassifier(64, epochs=1, finetune_epochs=1).fit(counts, labels)

def refitted():
    return fit().transform(counts)

def scores():
    return model.decision_function(counts)

def exported():
    return saved.decision_function([picture("ellipse", 0), picture("rectangle", 0)])

def in_a_fork(job):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(job).get(300)

before_the_import = in_a_fork(refitted)
import rsmdist
model, saved = fit(), rsmdist.load_model(sys.argv[1])
assert np.array_equal(before_the_import, model.transform(counts))
for job in (scores, refitted, exported):
    assert np.array_equal(job(), in_a_fork(job)), job
assert torch.get_num_threads() == 2
"""
ESTIMATING = """
import sys, numpy as np, scipy.sparse as sp, rsmdist
from rsmdist.models.likelihood import topic_perplexity
from tests.samples import picture, topic_counts

counts, labels = topic_counts()
assert rsmdist.RSMClassifier(32).fit(counts, labels).score(*topic_counts(seed=1)) > 0.85
assert 30 < rsmdist.RSM(4, epochs=5).fit(counts).perplexity(counts, 20).value < 60
assert abs(topic_perplexity(np.full((60, 2), 1 / 60), 1.0, counts, 4, 0).value - 60) < 0.01
pictures = [picture("ellipse", seed) for seed in range(4)]
for more in ({"kind": "pca-sift"}, {"kind": "dense-sift", "colour": True, "distances": True}):
    assert rsmdist.VisualWords(8, **more).fit_transform(pictures).sum(1).all()
assert "numba" not in sys.modules
"""
JOINING = """
import os, sys, pytest, ray
from rsmdist.cluster.session import connected
from rsmdist.errors import InputError
from rsmdist.kernels import switch

os.environ["RSMDIST_KERNELS"] = "plain"
with connected(sys.argv[1]), connected(None):
    assert ray.get(ray.remote(lambda: switch.tuned()).remote()) is False
ray.init(sys.argv[1])
with pytest.raises(InputError, match="does not reach the workers"), connected(None):
    pass
"""


def succeeds(*arguments, cwd=ROOT, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    done = subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_a_sweep_without_numba_or_a_home_in_folders_with_odd_names(tmp_path):
    inputs, box = tmp_path / "inputs", tmp_path / "box"
    pictures = picture_folder(inputs / "pictures", train=8, test=2)
    Image.new("L", (3000, 1)).save(pictures / "test" / "ellipse" / "thin.png")
    (inputs / "numba.py").write_text("raise SystemExit('Numba was imported')")
    sweep = {
        "name": "odd",
        "data": {"format": "folders", "path": str(pictures)},
        "features": {"kind": "sift", "words": 8},
        "model": {"hidden": 4, "epochs": 2},
    }
    (temporary := box / f"schön 50%20{'x' * 150}").mkdir(parents=True)
    workdir = box / "a%20b ?c=d#é 100%"
    done = succeeds(
        *COMMAND,
        "run",
        write_sweep(inputs / "sweep.yaml", sweep),
        f"--workdir={workdir}",
        cwd=box,
        HOME=inputs / "sweep.yaml" / "home",  # not even root can write below a file
        TMPDIR=temporary,
        RAY_TMPDIR=temporary,
        RSMDIST_KERNELS="plain",
        PYTHONPATH=f"{inputs}{os.pathsep}{ROOT}",
    )
    assert "MLflow" not in done.stderr
    (run,) = runs_in(workdir, "odd")
    client = connect(local_uri(workdir), workdir)
    model = Path(client.download_artifacts(run.info.run_id, "model", str(inputs)))
    assert json.loads((model / "data/exported/model.json").read_text())["medium"] == "images"
    assert {*box.iterdir()} == {temporary, workdir} and not [*temporary.iterdir()]
    assert not [
        link for link in Path("/tmp").glob("rsmdist-ray-*") if box in link.resolve().parents
    ]


@pytest.mark.skipif(not POSSIBLE, reason="needs root and iproute2")
@pytest.mark.slow
def test_hosts_see_the_data_in_tmp_and_take_the_drivers_kernels(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        for name in ("data/seen", "private"):
            Path(folder, name).mkdir(parents=True)
        monkeypatch.setenv("RSMDIST_DATA", f"{folder}/data")
        with Hosts() as hosts:
            assert hosts.shell(1, f"cd {folder}; ls . data").split() == [
                ".:",
                "data",
                "data:",
                "seen",
            ]
            hosts.ray(1, cpus=1)
            hosts.run(1, sys.executable, "-c", JOINING, f"{HEAD}:6379")


def test_the_estimators_run_without_numba():
    succeeds(sys.executable, "-c", ESTIMATING, RSMDIST_KERNELS="plain")


def test_forked_children_give_their_parents_results(tmp_path):
    unpack(ROOT / "tests" / "released" / "0.1.0.tar.xz", tmp_path)
    succeeds(sys.executable, "-c", FORKING, tmp_path / "rsm")


def test_a_nameless_user_has_a_home_and_numbas_own_switch_counts():
    nameless = ["unshare", "--user", "--map-user=54321", "env", "-u", "HOME"]
    if not shutil.which("unshare") or subprocess.run([*nameless, "true"]).returncode:
        pytest.skip("needs user namespaces")
    script = (
        "import pathlib, rsmdist.kernels.switch as switch;"
        "print(pathlib.Path.home(), switch.tuned())"
    )
    done = succeeds(*nameless, sys.executable, "-c", script, NUMBA_DISABLE_JIT=1)
    assert done.stdout.split() == [os.devnull, "False"]


def test_only_one_file_reaches_into_other_libraries():
    sources = Path(rsmdist.__file__).parent.rglob("*.py")
    pattern = re.compile(r"ray\._|unittest")
    assert [path.name for path in sources if pattern.search(path.read_text())] == ["loopback.py"]


def test_no_server_starts_where_it_could_not_be_stopped(monkeypatch):
    monkeypatch.delattr(os, "killpg")
    with pytest.raises(InputError, match="mlflow server"), serving("none://", None):
        pass


def test_the_report_shows_a_picture_that_is_scaled_to_one_row():
    Image.new("L", (5000, 2)).save(file := io.BytesIO(), "PNG")
    pixels = decode_image(file.getvalue(), 160, colour=True)
    assert plots.picture(pixels).startswith("data:image/jpeg;base64,/9j/")
