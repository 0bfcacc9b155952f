"""What each release stored opens whole, and gives the scores that it gave then.

An archive holds a work folder without its descriptors, and two of its models with their indexes.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import rsmdist
from rsmdist.data.downloads import unpack
from rsmdist.report.page import render
from rsmdist.results.export import choose, gather_model
from rsmdist.results.ledger import Ledger
from tests.samples import picture

PICTURES = [picture(kind, 1000) for kind in ("ellipse", "rectangle")]


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.0"])
def released(request, tmp_path):
    unpack(Path(__file__).parent / "released" / f"{request.param}.tar.xz", tmp_path)
    return tmp_path


@pytest.mark.parametrize("kind", ["rsm", "svm"])
def test_models_and_indexes(released, kind):
    then, ledger = (
        np.load(released / kind / "expected.npz"),
        Ledger.load(released / "work", "shapes"),
    )
    exported = gather_model(ledger, choose(ledger, str(then["id"])))
    for model in (rsmdist.load_model(released / kind), exported):
        scores = model._model.scores(sp.csr_array(then["counts"]))
        np.testing.assert_allclose(scores, then["scores"], atol=1e-4)
        # OpenCV's keypoints differ a little between processors.
        assert abs(model.counts(PICTURES) - then["counts"]).sum() < 0.2 * then["counts"].sum()
    name, similarity = rsmdist.Index.load(released / kind).search([PICTURES[1]])[0]
    assert name == "rectangle" and similarity > 0.9


@pytest.mark.parametrize("released", ["0.2.0", "0.3.0"], indirect=True)
def test_a_text_model_counts_its_words_as_it_did(released):
    then, ledger = (
        np.load(released / "text/expected.npz"),
        Ledger.load(released / "work", "tickets"),
    )
    model, texts = rsmdist.load_model(released / "text"), then["texts"].tolist()
    for own in (model, gather_model(ledger, choose(ledger, model.about["id"]))):
        assert np.array_equal(own.counts(texts).toarray(), then["counts"])
        np.testing.assert_allclose(own.decision_function(texts), then["scores"], atol=1e-4)
    hits = rsmdist.Index.load(released / "text").search(texts[:1], len(then["hits"]))
    assert [name for name, _ in hits] == then["hits"].tolist()


@pytest.mark.parametrize("released", ["0.4.0"], indirect=True)
@pytest.mark.parametrize("name", ["blend", "topics"])
def test_a_model_with_an_encoder(released, name):
    then, ledger = np.load(released / name / "expected.npz"), Ledger.load(released / "work", name)
    model, texts = rsmdist.load_model(released / name), then["texts"].tolist()
    for own in (model, gather_model(ledger, choose(ledger, str(then["id"])))):
        found = own.decision_function(texts)
        np.testing.assert_allclose(found, then["scores"], atol=0.05 * then["scores"].std())
    assert rsmdist.Index.load(released / name).search(texts[1], 1)[0][0] == then["hits"][0]
    assert ledger.winner.id in render(ledger)


def test_the_leaderboard_and_its_report(released):
    ledger = Ledger.load(released / "work", "shapes")
    assert [row["status"] for row in ledger.table()] == ["finished"] * 2
    assert ledger.winners()[0].id in render(ledger)


def test_a_later_format_is_refused(released):
    for path in (released / "rsm" / "model.json", released / "work" / "sweeps" / "shapes.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(rsmdist.InputError, match="newer rsmdist"):
        rsmdist.load_model(released / "rsm")
    with pytest.raises(rsmdist.InputError, match="newer rsmdist"):
        Ledger.load(released / "work", "shapes")


@pytest.mark.parametrize("released", ["0.3.0"], indirect=True)
def test_probabilities_and_folds_stay(released):
    then = np.load(released / "text/expected.npz")
    found = rsmdist.load_model(released / "text").predict_proba(then["texts"].tolist())
    np.testing.assert_allclose(found, then["probabilities"], atol=1e-4)
    assert len(Ledger.load(released / "work", "tickets").winner.scores.models) == 3


def test_a_network_is_rebuilt_without_the_direct_path_that_it_never_had(released):
    name = str(np.load(released / "rsm/expected.npz")["id"])
    assert rsmdist.estimator_for("shapes", name, workdir=released / "work")[-1].direct == 0
