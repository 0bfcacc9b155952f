"""The default grid, its blend, and the order of points that nearly tie."""

import numpy as np
import pytest

import rsmdist
from rsmdist.metrics.calibration import calibrate
from rsmdist.metrics.classification import macro_f1_of
from rsmdist.models.blending import tilted
from rsmdist.plan.all_rows import on_all_rows
from rsmdist.plan.schedule import Schedule
from rsmdist.report.page import render
from rsmdist.results.export import gather_model
from rsmdist.results.held_out import held_out
from rsmdist.results.leaderboard import leaderboard
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import ranked
from tests.report.made_up import METRIC, row_of
from tests.samples import counts_folder, counts_sweep, picture_folder, tickets, write_table
from tests.sweep.by_hand import ByHand, plan_of
from tests.tracking.mirrored import assert_mirrored, swept_by_hand

ROWS = [[" ".join(text.split()[:5]), *rest] for text, *rest in tickets(200)]


def on_texts(folder, rows=ROWS):
    data = {"format": "table", "path": str(write_table(folder / "a.csv", rows))}
    return {"name": "a", "data": data, "features": {"kind": "text"}}


def blends_in(ledger):
    return [row for row in ledger.rows if row.params["model.kind"] == "blend"]


@pytest.mark.parametrize("several", [False, True])
def test_the_default_sweep_blends_its_best_three_and_ships_that(tmp_path, workdir, several):
    rows = [
        [t, f"{label};urgent" if several and "parcel" in t else label, p] for t, label, p in ROWS
    ]
    swept_by_hand(on_texts(tmp_path, rows), workdir)
    (row,) = blends_in(ledger := Ledger.load(workdir, "a"))
    members = [own[0] for own in ranked([r for r in ledger.rows if r is not row], ledger.metric)][
        :3
    ]
    assert ledger.complete and row.scores.model.ranked == [own.scores for own in members]
    factors = [calibrate(*held_out(ledger.store, own.scores))[0] / 3 for own in members]
    for scores in (
        lambda r: ledger.store.read(r.scores.name)["scores"],
        lambda r: held_out(ledger.store, r.scores)[1],
    ):
        wanted = sum(factor * scores(own) for factor, own in zip(factors, members, strict=True))
        np.testing.assert_allclose(scores(row), wanted, atol=1e-4)

    gather_model(ledger, row).save(tmp_path / "model")
    parts = rsmdist.data_for("a", row.id, workdir=workdir)
    shipped = rsmdist.load_model(tmp_path / "model").decision_function(parts["test"][0])
    np.testing.assert_allclose(
        shipped, ledger.store.read((row.refit or row.scores).name)["scores"], atol=1e-5
    )
    fitted = rsmdist.estimator_for("a", row.id, workdir=workdir).fit(*parts["train"])
    assert fitted.score(*parts["test"]) == pytest.approx(row.metrics[f"test_{ledger.objective}"])
    assert "The blend averages" in render(ledger) and len(assert_mirrored(workdir, "a")) == 8

    plan, point = on_all_rows(ledger, row)
    list(ByHand(plan).make([point.scores]))
    assert [own.train.rows.count for own in point.model.members] == [len(rows)] * 3
    assert (
        gather_model(ledger, row, point.model).decision_function("parcel").shape
        == shipped[:1].shape
    )


def test_a_stopped_sweep_keeps_its_blend_until_a_member_is_lost(tmp_path, workdir):
    (row,) = blends_in(swept_by_hand(sweep := on_texts(tmp_path), workdir))
    schedule = Schedule(plan := plan_of(sweep, workdir, "search.budget=1h"))
    schedule.refits()
    list(ByHand(plan).make([schedule._refit_of(schedule.rows[row.id]).scores]))
    (schedule := Schedule(plan)).keep_refits([row])
    assert schedule.rows[row.id].refit_outcome
    schedule.rows[row.scores.model.ranked[0].id].outcome = None
    schedule.requeue()
    assert row.id not in schedule.rows and len(schedule.queue) == 1
    assert schedule.leader[0].outcome and schedule.leader[0].id in schedule.rows


def test_a_blend_as_an_estimator_learns_from_fewer_classes(tmp_path, workdir):
    (row,) = blends_in(ledger := swept_by_hand(on_texts(tmp_path), workdir, "objective=macro_f1"))
    assert "val_map" in leaderboard(ledger)[0]
    texts, labels = rsmdist.data_for("a", workdir=workdir)["train"]
    kept = np.flatnonzero(labels != labels[0])
    texts, labels = [texts[row] for row in kept], labels[kept]
    fitted = rsmdist.estimator_for("a", row.id, workdir=workdir).fit(texts, labels)
    assert fitted.score(texts, labels) > 0.7


def test_a_refit_keeps_the_direct_share_that_was_ranked(tmp_path, workdir, monkeypatch):
    monkeypatch.setattr("rsmdist.models.networks.MANY_ROWS", 150)  # between 128 and 160 rows
    monkeypatch.setattr("rsmdist.models.networks.SPARSE", 1)
    row = swept_by_hand(on_texts(tmp_path) | {"model": {"hidden": 4}}, workdir).winner
    shares = (own["derived"]["finetune.direct"] for own in (row.outcome, row.refit_outcome))
    assert [*shares] == [0.8, 0.8]
    assert rsmdist.estimator_for("a", workdir=workdir)[-1].direct == 0.8


def test_a_blend_has_each_seed_and_follows_a_wider_grid(tmp_path, workdir):
    model = [{"hidden": 1, "epochs": [0, 1]}]
    sweep = counts_sweep(
        counts_folder(tmp_path / "c"), model=model, seed=[0, 1], search={"blend": 2}
    )
    first = blends_in(swept_by_hand(sweep, workdir))
    assert [{own.seed for own in row.scores.model.members} for row in first] == [{0}, {1}]
    model.append({"kind": ["svm", "naive-bayes"]})
    second = blends_in(swept_by_hand(sweep, workdir))
    kinds = {own.learner.kind for row in second for own in row.scores.model.members}
    assert len(second) == 2 and kinds == {"svm", "naive-bayes"}
    assert_mirrored(workdir, "tiny")


@pytest.mark.slow
def test_pictures_blend_across_layouts_on_one_codebook(local_ray, tmp_path, workdir):
    data = {"format": "folders", "path": str(picture_folder(tmp_path / "shapes"))}
    sweep = {"name": "a", "data": data, "features": {"kind": "sift", "words": [8, 12]}}
    table = rsmdist.run(sweep, ["search.blend=6"], workdir=workdir)
    assert set(table["model.kind"]) == {"rsm", "svm", "kernel-svm", "blend"}
    (row,) = blends_in(ledger := Ledger.load(workdir, "a"))
    tables = row.scores.model.train.tables
    assert len(tables) == 2 and tables[0].codebook == tables[1].codebook
    found = gather_model(ledger, row).decision_function(
        rsmdist.data_for("a", workdir=workdir)["test"][0]
    )
    np.testing.assert_allclose(
        found, ledger.store.read((row.refit or row.scores).name)["scores"], atol=1e-4
    )


@pytest.mark.parametrize("folds", [1, 5])
def test_shuffled_test_labels_change_no_choice(tmp_path, workdir, folds):
    def chosen(rows):
        ledger = swept_by_hand(on_texts(tmp_path, rows), workdir, f"data.folds={folds}")
        order = [(row["params"], row["metrics"]["val_accuracy"]) for row in ledger.table()]
        return order, gather_model(ledger, ledger.winner).checksum

    labels = iter(np.random.default_rng(0).permutation([row[1] for row in ROWS[::5]]))
    shuffled = [
        [text, next(labels) if part == "test" else label, part] for text, label, part in ROWS
    ]
    assert shuffled != ROWS and chosen(ROWS) == chosen(shuffled)


def test_the_default_grid_keeps_to_the_features_that_are_given(tmp_path):
    rows = Schedule(
        plan_of(on_texts(tmp_path), tmp_path, "features.words=30", "features.pairs=false")
    ).rows
    assert {(r.params["features.words"], r.params["features.pairs"]) for r in rows.values()} == {
        (30, False)
    }


@pytest.mark.parametrize(
    ("setting", "folds"),
    [
        ("seed=0", 5),
        ("data.validation=0.15", 1),
        ("recipe=thesis", 1),
        ("objective=perplexity", 1),
        ("data.labelled=4", 1),
    ],
)
def test_folds_are_the_default_where_they_help(tmp_path, setting, folds):
    assert 1 + len(plan_of(on_texts(tmp_path), tmp_path, setting).corpus.folds) == folds


@pytest.mark.parametrize("setting", ["selection=test", "objective=retrieval_map"])
def test_a_blend_that_cannot_work_is_refused(tmp_path, setting):
    with pytest.raises(rsmdist.InputError, match="search.blend"):
        plan_of(on_texts(tmp_path), tmp_path, "search.blend=2", setting)


def test_near_ties_go_by_log_loss_and_then_by_size():
    points = {
        "best": (0.9, 0.5, 1),
        "smooth": (0.89, 0.3, 9),
        "small": (0.885, 0.3001, 2),
        "far": (0.87, 0.1, 1),
    }
    rows = [row_of({"name": n}, score, val_log_loss=loss) for n, (score, loss, _) in points.items()]
    for row in rows:
        row.outcome |= {"margin": 0.02, "size": points[row.params["name"]][2]}
    assert [own[0].params["name"] for own in ranked(rows, METRIC)] == [
        "small",
        "smooth",
        "best",
        "far",
    ]


def test_a_tilt_finds_the_rare_class():
    rng = np.random.default_rng(0)
    labels = (rng.random(3000) < 0.03).astype(int)
    odds = 1.5 * rng.normal(1.5 * labels - 0.75) + np.log(0.03 / 0.97)  # the true log odds
    scores = np.outer(odds, [-0.5, 0.5])
    found = macro_f1_of(labels, scores + tilted(labels, scores, macro_f1_of))
    assert found > macro_f1_of(labels, scores) + 0.02
