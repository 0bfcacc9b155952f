"""From a user's files to a model in use, by the commands alone."""

import base64
import csv
import io
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import rsmdist
from tests.samples import TOPICS, command, picture_folder, runs_in, tickets, write_table

pytestmark = pytest.mark.slow
CLASSES = ("<script>alert(1)</script>", "=1+1", "café (hot)")


def journey(folder, data, name):
    command("init", data, cwd=folder)
    command("run", "sweep.yaml", cwd=folder)
    command("export", name, "model", cwd=folder)
    rows = json.loads(command("results", name, "--format", "json", cwd=folder).stdout)
    page = folder / command("report", name, cwd=folder).stdout.strip()
    workdir = folder / "rsmdist-work"
    (run,) = (run for run in runs_in(workdir, name) if run.data.tags["winner"] == "true")
    return SimpleNamespace(
        folder=folder, workdir=workdir, rows=rows, page=page, run=run, model=folder / "model"
    )


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("my tickets"), tickets(300, CLASSES)
    write_table(folder / "tickets.csv", rows, ("Message", "Category", "Split"))
    found = journey(folder, "tickets.csv", "tickets")
    found.test = [row for row in rows if row[2] == "test"]
    write_table(folder / "new.csv", [row[:1] for row in found.test], ["Message"])
    return found


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    picture_folder(folder / "shapes", train=40, test=15)
    return journey(folder, "shapes", "shapes")


def printed(*args):
    return json.loads(command(*args, "--format", "json").stdout)


def through_mlflow(found, column, cells):
    code = f"""
import base64, json, sys, mlflow, pandas
mlflow.set_tracking_uri("sqlite:///{found.workdir}/mlflow.db")
cells = [base64.b64decode(c) if {column == "image"} else c for c in json.load(sys.stdin)]
model = mlflow.pyfunc.load_model("runs:/{found.run.info.run_id}/model")
assert model.metadata.signature
print(json.dumps(list(model.predict(pandas.DataFrame({{"{column}": cells}})).labels)))
"""
    return json.loads(
        subprocess.check_output([sys.executable, "-c", code], input=json.dumps(cells), text=True)
    )


def test_predictions_on_texts_give_the_refit_score(texts):
    labels = [row["labels"] for row in printed("predict", texts.model, texts.folder / "new.csv")]
    right = np.mean([found == [row[1]] for found, row in zip(labels, texts.test, strict=True)])
    assert right == texts.rows[0]["metrics"]["refit_test_accuracy"] > 0.6
    assert through_mlflow(texts, "text", [row[0] for row in texts.test]) == labels


def test_predictions_on_images_give_the_refit_score(images, tmp_path):
    alone = shutil.copytree(images.model, tmp_path / "elsewhere")
    rows = printed("predict", alone, images.folder / "shapes" / "test")
    right = np.mean([row["labels"] == [row["path"].split("/")[-2]] for row in rows])
    assert len(rows) == 30 and right == images.rows[0]["metrics"]["refit_test_accuracy"] > 0.8
    with open(rows[0]["path"], "rb") as stream:
        assert through_mlflow(images, "image", [base64.b64encode(stream.read()).decode()]) == [
            rows[0]["labels"]
        ]
    assert rsmdist.load_model(alone).predict([rows[0]["path"]]) == rows[0]["labels"]


def test_search_by_file_and_by_text(images, texts):
    command("index", images.model, images.folder / "shapes" / "train")
    assert "110 entries" in command("index", images.model, images.folder / "shapes").stdout
    query = images.folder / "shapes" / "test" / "ellipse" / "1000.png"
    hits = printed("search", images.model, query, "-k", 5)
    assert hits[0]["path"] == str(query)
    # The rectangles of the same seed lie in the same places, which bands can see.
    assert all("ellipse" in hit["path"] or hit["path"].endswith("/1000.png") for hit in hits)

    network = next(row["id"] for row in texts.rows if row["params"]["model.kind"] == "rsm")
    command(
        "export",
        "tickets",
        bits := texts.folder / "bits",
        "--run",
        network,
        "--workdir",
        texts.workdir,
    )
    command("index", bits, texts.folder / "new.csv", "--binary")
    hits = printed("search", bits, TOPICS["login"], "-k", 9)
    assert [texts.test[int(hit["path"].split(":")[-1]) - 2][1] for hit in hits].count(
        CLASSES[1]
    ) > 6
    assert "no word that the model knows" in command("search", bits, "zebra", status=2).stderr
    assert (
        "another model"
        in command("export", "shapes", bits, "--workdir", images.workdir, status=2).stderr
    )


def test_a_formula_stays_text_in_csv(texts):
    output = command("predict", texts.model, texts.folder / "new.csv", "--format", "csv").stdout
    cells = {cell for row in csv.reader(io.StringIO(output)) for cell in row}
    assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


def test_clean_removes_only_what_no_sweep_needs(texts, tmp_path):
    workdir = shutil.copytree(texts.workdir, tmp_path / "work")
    assert "Nothing to remove" in command("clean", "--workdir", workdir).stdout
    smaller = (
        "run",
        texts.folder / "sweep.yaml",
        "name=small",
        "model={kind: svm, c: 1}",
        "--workdir",
        workdir,
    )
    board = command(*smaller).stdout
    assert (
        "Nothing was removed"
        in command("clean", "--forget", "tickets", "--workdir", workdir).stdout
    )
    command("clean", "--forget", "tickets", "--yes", "--workdir", workdir)
    left = set(workdir.glob("store/**/*.*"))
    assert not list(workdir.glob("store/run/**/*.*")) and command(*smaller).stdout == board
    assert set(workdir.glob("store/**/*.*")) == left


def test_the_report_in_a_browser(texts, images, browser):
    page, events = browser.new_page(), []
    page.on("dialog", events.append)
    page.on("pageerror", events.append)
    page.on("request", lambda request: request.url.startswith("http") and events.append(request))
    for found in (images, texts):
        page.goto(found.page.as_uri())
        assert page.locator("#leaderboard tbody tr").count() == len(found.rows)
        assert page.evaluate(
            "document.images.length >= 2 && [...document.images].every(i => i.naturalWidth)"
        )
        assert page.locator("#rivals tr").count() == 4 and page.locator("#learnt td").count()
    assert all(name in page.inner_text("#confusion") for name in CLASSES) and not events
    page.get_by_role("button", name="id", exact=True).click()
    ids = page.locator("#leaderboard td:first-child").all_inner_texts()
    assert ids == sorted((row["id"] for row in texts.rows), reverse=True)
    assert list(texts.workdir.glob(f"artifacts/{texts.run.info.run_id}/artifacts/report.html"))
