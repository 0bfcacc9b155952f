"""A row of a sweep and its estimator are one pipeline, and so give the same scores."""

import numpy as np
import pytest

import rsmdist
from rsmdist.driver import run_sweep
from rsmdist.results.export import choose, final_scores, gather_model
from rsmdist.spec.file import settings_of
from rsmdist.spec.schema import Sweep
from tests.samples import TOPICS, picture, tickets, write_table
from tests.sweep import pins

pytestmark = pytest.mark.usefixtures("local_ray")
SLOW = "sift pca dense tags kinds wings thesis guessing retrieval perplexity"


@pytest.mark.parametrize(
    "name", ["text", *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW.split())]
)
def test_each_row_gives_an_estimator_with_its_scores(name, tmp_path, workdir):
    sweep = pins.sweeps(tmp_path)[name]
    if name == "guessing":  # an estimator puts unlabelled rows last
        rows = [[text, label * (n < 60), part] for n, (text, label, part) in enumerate(tickets())]
        data = {"format": "table", "path": str(write_table(tmp_path / "few.csv", rows))}
        sweep |= {"data": data, "features": {"kind": "text"}, "finetune": {"rounds": 2}}
    ledger = run_sweep(sweep, (), workdir, None)
    assert name != "kinds" or {row.params["model.kind"] for row in ledger.rows} == {
        *pins.CLASSIFYING
    }
    for row in ledger.rows:
        estimator = rsmdist.estimator_for("pins", row.id, workdir=workdir)
        parts = rsmdist.data_for("pins", row.id, workdir=workdir)
        (X, y), (test, truth) = parts["train"], parts["test"]
        more = {"unlabelled": parts["unlabelled"][0]} if name == "guessing" else {}
        estimator.fit(X, y, **more)
        if name == "retrieval":
            found = rsmdist.retrieve(estimator.transform(test), truth, estimator.transform(X), y)
            assert found.mean_average_precision == row.metrics["test_retrieval_map"]
        elif name == "perplexity" and row.params["model.kind"] == "rsm":
            assert estimator.perplexity(test, 40).value == row.metrics["test_perplexity"]
        elif name == "perplexity":
            stored = ledger.store.read(row.scores.model.name)["model.0.word_weights"]
            assert np.array_equal(estimator.state_["0.word_weights"], stored)
        else:
            stored, found = (
                ledger.store.read(row.scores.name)["scores"],
                estimator.decision_function(test),
            )
            np.testing.assert_array_equal(
                found, np.diff(stored)[:, 0] if found.ndim == 1 else stored
            )
            assert estimator.score(test, truth) == row.metrics[f"test_{ledger.objective}"]


def test_every_setting_of_features_and_models_is_an_estimators_too():
    classes = rsmdist.VisualWords, rsmdist.TextWords, rsmdist.Classifier, rsmdist.TopicModel
    theirs = {own.name for cls in classes for own in cls.declared.values()}
    ours = {name for name, field in settings_of(Sweep) if field.json_schema_extra}
    ours = {name for name in ours if name.count(".") == 1}
    assert len(ours) > 50  # the rest are `transform(mirror=)`, `perplexity(steps=)` and captions
    assert ours - theirs == {"features.mirror", "model.ais_steps", "features.caption_words"}


@pytest.mark.slow
def test_a_caption_wing_from_table_to_predictions(tmp_path, workdir):
    """The pictures tell nothing, so only the captions can give the classes."""
    rows = [[f"{n}.png", *row] for n, row in enumerate(tickets(90))]
    for n, row in enumerate(rows):
        picture("ellipse", n).save(tmp_path / row[0])
    table = write_table(tmp_path / "t.csv", rows, ("path", "caption", "label", "split"))
    sweep = {
        "name": "captions",
        "data": {"format": "table", "path": str(table)},
        "features": {"kind": "sift", "words": 8},
        "model": {"kind": ["rsm", "dual-rsm"], "hidden": 32},
    }
    ledger = run_sweep(sweep, (), workdir, None)
    alone, both = sorted(ledger.rows, key=lambda row: row.metrics["test_accuracy"])
    assert both.params["model.kind"] == "dual-rsm" and alone.metrics["test_accuracy"] < 0.6
    model = gather_model(ledger, choose(ledger, both.id))
    files, captions = zip(*((tmp_path / r[0], r[1]) for r in rows if r[3] == "test"), strict=True)
    stored = ledger.store.read(final_scores(both).name)["scores"]
    np.testing.assert_allclose(model.decision_function(files, captions), stored, atol=1e-4)
    assert model.predict(files[:3], [*TOPICS.values()]) == [*TOPICS]
    with pytest.raises(rsmdist.InputError, match="captions"):
        rsmdist.estimator_for("captions", both.id, workdir=workdir)
