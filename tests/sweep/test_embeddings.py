"""Sweeps with a pretrained encoder, and what comes out of them."""

import shutil

import numpy as np
import pytest

import rsmdist
from rsmdist.plan.all_rows import on_all_rows
from rsmdist.plan.schedule import Schedule
from rsmdist.report.page import render
from rsmdist.results.export import gather_model
from rsmdist.results.leaderboard import leaderboard
from rsmdist.results.ledger import Ledger
from rsmdist.store import graph
from rsmdist.store.shards import read_index
from rsmdist.store.stages import of_kind
from tests.cli.test_predict import invoke, printed
from tests.encoders import sentence_encoder, vision_encoder
from tests.samples import command, picture_folder
from tests.sweep.by_hand import plan_of
from tests.sweep.pins import CLASSIFYING
from tests.sweep.test_blends import on_texts
from tests.tracking.mirrored import swept_by_hand


def wings_of(row):
    return [table.kind for table in row.scores.model.train.tables]


def check_each_way_out(ledger, encoder, folder):
    """The estimators agree with the sweep, and the exported models too, without the encoder."""
    rows = {(row.params["model.kind"], *wings_of(row)): row for row in ledger.rows}.values()
    workdir, parts = ledger.workdir, rsmdist.data_for("a", workdir=ledger.workdir)
    test = parts["test"][0]
    for row in rows:
        fitted = rsmdist.estimator_for("a", row.id, workdir=workdir).fit(*parts["train"])
        score = fitted.score(*parts["test"])
        assert score == pytest.approx(row.metrics["test_accuracy"], abs=1.01 / len(test))
    shutil.rmtree(encoder)
    assert "Winner" in render(ledger)
    for row in rows:
        invoke("export", "a", folder, "--workdir", workdir, "--run", row.id, "--force")
        found = rsmdist.load_model(folder).decision_function(test)
        wanted = ledger.store.read((row.refit or row.scores).name)["scores"]
        np.testing.assert_allclose(found, wanted, atol=0.05 * wanted.std())


def test_the_default_grid_on_texts_joins_words_and_embedding(tmp_path, workdir):
    encoder = sentence_encoder(tmp_path / "Encoder")
    ledger = swept_by_hand(on_texts(tmp_path), workdir, f"features.encoder={encoder}")
    points = {(row.params["model.kind"], *wings_of(row)): row for row in ledger.rows}
    assert {own for own in points if own[0] != "blend"} == {
        ("rsm", "terms", "embedding"),
        ("svm", "terms", "embedding"),
        ("svm", "embedding"),
        ("naive-bayes", "terms"),
    }
    assert points["svm", "embedding"].metrics["val_accuracy"] > 0.45  # chance is a third
    header, cells = leaderboard(ledger)
    assert "language" not in header and "embedding" in (row[header.index("wings")] for row in cells)
    check_each_way_out(ledger, encoder, tmp_path / "m")

    network = points["rsm", "terms", "embedding"]
    invoke("export", "a", tmp_path / "n", "--workdir", workdir, "--run", network.id)
    invoke("index", tmp_path / "n", tmp_path / "a.csv")
    model, (hit,) = (
        rsmdist.load_model(tmp_path / "n"),
        printed("search", tmp_path / "n", "tax", "-k", 1),
    )
    row = int(hit["path"].rpartition(":")[2]) - 1
    text = (tmp_path / "a.csv").read_text().splitlines()[row].split(",")[0]
    one, other = model.embed(["tax", text]) - model.record["embedding.middle"]
    cosine = one @ other / np.linalg.norm(one) / np.linalg.norm(other)
    assert hit["similarity"] == pytest.approx(cosine, abs=0.02)
    assert rsmdist.Index(model).add(["empty"], [""]).search("tax") == [("empty", 0)]


def test_a_winner_by_retrieval_searches_by_its_codes_and_keeps_its_encoder(tmp_path, workdir):
    settings = f"features.encoder={sentence_encoder(tmp_path / 'own')}", "objective=retrieval_map"
    ledger = swept_by_hand(on_texts(tmp_path) | {"model": {"hidden": 5}}, workdir, *settings)
    index = rsmdist.Index(gather_model(ledger, ledger.winner)).add(["a"], ["tax"])
    assert index.codes.shape == (1, 5)
    sentence_encoder(tmp_path / "own", seed=1)
    with pytest.raises(rsmdist.InputError, match="own has changed"):
        on_all_rows(ledger, ledger.winner)


def test_retrieval_is_compared_with_the_embedding_alone(tmp_path, workdir):
    settings = f"features.encoder={sentence_encoder(tmp_path / 'own')}", "objective=retrieval_map"
    ledger = swept_by_hand(on_texts(tmp_path), workdir, *settings)
    (row,) = (row for row in ledger.rows if row.params["model.kind"] == "embedding")
    parts, model = rsmdist.data_for("a", workdir=workdir), gather_model(ledger, row)
    (train, labels), (test, truth) = parts["train"], parts["test"]
    fitted = rsmdist.estimator_for("a", row.id, workdir=workdir).fit(train)
    middle = model.embed(train).mean(0)
    for codes in (lambda own: model.embed(own) - middle, model.transform, fitted.transform):
        found = rsmdist.retrieve(codes(test), truth, codes(train), labels).mean_average_precision
        assert found == pytest.approx(row.metrics["test_retrieval_map"], abs=0.005)
    for binary in (False, True):
        index = rsmdist.Index(model, binary).add(["a", "b"], test[:2])
        assert index.search(test[1], 1) == [("b", pytest.approx(1, abs=1e-3))]
    assert "embedding" in render(ledger)
    with pytest.raises(rsmdist.InputError, match="needs objective: retrieval_map"):
        Schedule(
            plan_of(on_texts(tmp_path) | {"model": {"kind": "embedding"}}, tmp_path, settings[0])
        )


def test_every_kind_trains_beside_an_encoder(tmp_path, workdir):
    kinds = [name for name in CLASSIFYING if name != "dual-rsm"]
    sweep = on_texts(tmp_path) | {"model": {"kind": kinds, "hidden": 4, "epochs": 2}}
    settings = f"features.encoder={sentence_encoder(tmp_path / 'own')}", "data.folds=1"
    rows = swept_by_hand(sweep, workdir, *settings).rows
    assert {row.params["model.kind"] for row in rows if row.status == "finished"} == {*kinds}
    with pytest.raises(rsmdist.InputError, match="has words, embedding"):
        plan_of(sweep, workdir, *settings, "model.kind=rsm", "model.wings=[{source: embeding}]")


def test_the_weights_decide_a_key_and_the_name_does_not(tmp_path):
    def ids(*encoders):
        sweep = on_texts(tmp_path) | {"model": {"kind": "svm"}}
        sweep["features"]["encoder"] = [*map(str, encoders)]
        return list(Schedule(plan_of(sweep, tmp_path)).rows)

    one, other = sentence_encoder(tmp_path / "a"), sentence_encoder(tmp_path / "b", seed=1)
    assert ids(one) == ids(shutil.copytree(one, tmp_path / "c")) != ids(other)
    assert len(ids(one, other, "none")) == 3 and ids("None") == ids("none")


@pytest.mark.slow
def test_pictures_are_encoded_once_and_a_lost_shard_again(local_ray, tmp_path, workdir):
    encoder = vision_encoder(tmp_path / "encoder")
    data = {"format": "folders", "path": str(picture_folder(tmp_path / "shapes"))}
    features = {"kind": "pretrained", "encoder": str(encoder), "side": 64, "words": 16}
    rsmdist.run(sweep := {"name": "a", "data": data, "features": features}, workdir=workdir)
    ledger = Ledger.load(workdir, "a")
    assert {tuple(wings_of(row)) for row in ledger.rows} >= {("words", "embedding"), ("embedding",)}
    (stage,) = of_kind([row.scores for row in ledger.rows], graph.DescriptorsStage)
    kept, lost = ledger.store.children(stage.name)
    before = ledger.store.manifest(kept)
    ledger.store.remove(lost)
    ledger.store.remove(stage.encoder.name)
    rsmdist.run(sweep, ["features.words=12"], workdir=workdir)
    assert ledger.store.manifest(kept) == before and len(read_index(ledger.store, stage)) == 52
    check_each_way_out(Ledger.load(workdir, "a"), encoder, tmp_path / "m")
    assert not command("predict", tmp_path / "m", tmp_path / "shapes/test/ellipse").stderr
