"""From data without labels to its topics, in each place that shows them."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from PIL import Image

import rsmdist
from rsmdist.report.page import render
from rsmdist.tracking.models import Served
from tests.cli.test_predict import invoke, printed
from tests.samples import TOPICS, picture_folder, tickets, word_model, write_table
from tests.tracking.mirrored import by_point, client_of, swept_by_hand

TEXTS = [f"<b>{text}" for text, *_ in tickets(200)]


@pytest.fixture
def sweep(tmp_path):
    table = write_table(tmp_path / "a.csv", [[text] for text in TEXTS], ["text"])
    own = {"name": "a", "data": {"format": "table", "path": str(table)}}
    return own | {"features": {"kind": "text"}, "model": {"hidden": 16, "topics": 2}}


def theme_of(words):
    return max(TOPICS, key=lambda name: sum(word in TOPICS[name].split() for word in words))


def test_topics_reach_the_command_the_report_mlflow_and_predict(sweep, tmp_path, workdir):
    ledger, folder = swept_by_hand(sweep, workdir, "objective=topic_quality"), tmp_path / "model"
    invoke("export", "a", folder, "--workdir", workdir)
    topics = printed("topics", folder)
    assert len({theme_of(own["words"]) for own in topics}) == 2
    for own in topics:
        rows = [int(name.rpartition(":")[2]) - 2 for name in own["examples"]]
        assert own["previews"] == [TEXTS[row][:200] for row in rows] and len(rows) == 5
        assert {list(TOPICS)[row % 3] for row in rows} == {theme_of(own["words"])}
        assert ", ".join(own["words"]) in invoke("topics", folder).stdout
        assert ", ".join(own["words"]) in (page := render(ledger))
        assert own["previews"][0] not in page and own["previews"][0][3:] in page
    run = by_point(workdir, "a")[ledger.winner.id]
    logged = client_of(workdir).download_artifacts(run.info.run_id, "topics.json", str(tmp_path))
    assert json.loads(Path(logged).read_bytes()) == topics
    assert run.data.metrics["val_npmi"] == ledger.winner.metrics["val_npmi"]

    new = [*(own["previews"][0] for own in topics), "zebra"]
    table = write_table(tmp_path / "new.csv", [[text] for text in new], ["text"])
    given = [row["topics"] for row in printed("predict", folder, table)]
    assert [own[:1] for own in given] == [[topics[0]["topic"]], [topics[1]["topic"]], []]
    assert invoke("predict", folder, table, "--format", "csv").stdout.startswith("path,topics,")
    served = Served(rsmdist.load_model(folder)).predict(pandas.DataFrame({"text": new}))
    assert list(served.topics) == given and len(served.codes[0]) == 16

    estimator = rsmdist.estimator_for("a", workdir=workdir)
    estimator.fit(rsmdist.data_for("a", workdir=workdir)["train"][0])
    assert estimator[-1].words_ == ledger.store.read(ledger.winner.scores.model.name)["topic.words"]

    word_model().save(folder)
    assert not (folder / "topics.json").exists()
    with pytest.raises(rsmdist.InputError, match="objective: topic_quality"):
        invoke("topics", folder)


def test_a_model_has_its_topics_without_its_data(sweep, tmp_path, workdir):
    swept_by_hand(sweep, workdir, "objective=perplexity", "model.ais_steps=10")
    (tmp_path / "a.csv").unlink()
    assert "no examples" in invoke("export", "a", tmp_path / "m", "--workdir", workdir).stderr
    (tmp_path / "m/topics.json").write_text("[1")
    found = printed("topics", tmp_path / "m")
    assert [(len(own["words"]), own["examples"]) for own in found] == [(10, [])] * 2


@pytest.mark.slow
def test_pictures_get_a_contact_sheet(local_ray, browser, tmp_path, workdir):
    data = {"format": "folders", "path": str(picture_folder(tmp_path / "shapes"))}
    sweep = {"name": "a", "data": data, "features": {"kind": "sift", "words": 32, "mirror": True}}
    rsmdist.run(sweep | {"objective": "npmi", "model": {"topics": 3}}, workdir=workdir)
    for more in ([], ["--all-rows", "--force"]):
        invoke("export", "a", tmp_path / "m", "--workdir", workdir, *more)
        assert all(own["examples"][0].endswith(".png") for own in printed("topics", tmp_path / "m"))
        sheet = np.asarray(Image.open(tmp_path / "m/topics.png").convert("L"))
        assert sheet.shape == (150, 550) and (sheet[:, 50:98].reshape(3, -1).mean(1) < 220).all()
    page = browser.new_page()
    page.goto(Path(invoke("report", "a", "--workdir", workdir).stdout.strip()).as_uri())
    assert page.locator("#topics tr").count() == 4
    assert page.locator("#sheet").evaluate("own => own.naturalWidth") == 550
