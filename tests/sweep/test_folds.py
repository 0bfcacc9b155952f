"""`data.folds`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import rsmdist
from rsmdist.data.groups import names_of
from rsmdist.data.partition import partition
from rsmdist.plan.schedule import Schedule
from rsmdist.results.export import gather_model
from rsmdist.results.held_out import held_out
from rsmdist.store import graph
from rsmdist.store.stages import of_kind
from tests.data.test_groups import GROUP, HEADER, visits
from tests.data.test_splits import dataset
from tests.samples import counts_folder, counts_sweep, tickets, write_table
from tests.sweep.by_hand import ByHand, plan_of
from tests.tracking.mirrored import swept_by_hand

FOLDS = "data.folds=5"


def scored(sweep, folder, *overrides):
    (point,) = Schedule(plan := plan_of(sweep, folder, FOLDS, *overrides)).pending
    list(ByHand(plan).make([point.scores]))
    return plan, point, plan.store.read(point.scores.name)


def on_texts(table, **model):
    data = {"format": "table", "path": str(table)}
    return {"name": "a", "data": data, "features": {"kind": "text"}, "model": model}


@given(st.lists(st.integers(0, 60), min_size=1), st.integers(2, 6), st.booleans())
def test_each_training_row_is_in_one_fold_with_its_group(names, count, grouped):
    data, prints = dataset(range(len(names)) if grouped else names, np.array(names) % 3)
    data.groups = names_of([[*map(str, names)]]) if grouped else None
    parts = partition(data, prints, 0.15, 0, None, True, count)
    assert sorted(np.concatenate(data.folds)) == parts.train.tolist()
    sets = [{names[row] for row in rows} for rows in (parts.validation, *data.folds)]
    assert len(sets) == count and sum(map(len, sets)) == len(set().union(*sets))


def test_the_score_is_scikit_learns_on_the_same_folds(tmp_path):
    sweep = counts_sweep(counts_folder(tmp_path / "c", length=4), model={"kind": "svm"})
    plan, point, record = scored(sweep, tmp_path)
    data, folds = plan.corpus.dataset, [plan.corpus.parts.validation, *plan.corpus.folds.values()]
    assert [*map(len, folds)] == pytest.approx([60] * 5, abs=2)  # equal rows stay together
    turns = [(np.setdiff1d(range(300), fold), fold) for fold in folds]
    peer = make_pipeline(TfidfTransformer(sublinear_tf=True), LinearSVC())
    said = cross_val_predict(peer, data.counts["words"][:300], data.labels[:300], cv=turns)
    assert record["metrics"]["val_accuracy"] == np.mean(said == data.labels[:300]) < 0.95
    assert len(held_out(plan.store, point.scores)[0]) == 300


@pytest.mark.parametrize(("vocabulary", "runs"), [("frequency", 1), ("infogain", 5)])
def test_folds_share_only_what_uses_no_label(tmp_path, vocabulary, runs):
    sweep = on_texts(write_table(tmp_path / "a.csv", tickets()), hidden=4, epochs=1)
    more = f"features.vocabulary={vocabulary}", "finetune.epochs=3"
    plan, point, record = scored(sweep, tmp_path, *more)
    assert len(of_kind([point.scores], graph.RunStage)) == runs
    assert not Schedule(plan).pending
    assert record["best_epoch"] == 3 and not record["curves"]["finetune_score"]
    for model in (point.model, *point.scores.folds):
        taught = [own for own in of_kind([model], graph.LabelsStage) if own != model.judge_labels]
        seen = np.concatenate([plan.corpus.chosen[own] for own in taught])
        assert not set(seen) & {*plan.corpus.chosen[model.judge_labels], *plan.corpus.parts.test}
    plan.store.remove(point.scores.folds[-1].name)
    assert Schedule(plan).pending


def test_a_tag_that_one_row_has_spoils_neither_thresholds_nor_probabilities(tmp_path, workdir):
    rows = [
        [text, f"{label};rare" if n == 1 else label, part]
        for n, (text, label, part) in enumerate(tickets())
    ]
    sweep = on_texts(write_table(tmp_path / "a.csv", rows), kind="svm")
    ledger = swept_by_hand(sweep, workdir, FOLDS)
    model, texts = gather_model(ledger, ledger.winner), [row[0] for row in rows[::5]]
    assert ledger.winner.metrics["val_map"] > 0.95
    assert not any("rare" in labels for labels in model.predict(texts))
    found = dict(zip(model.classes, model.predict_proba(texts).T, strict=True))
    assert np.ptp(found["login"]) > 0.9 and found["rare"].max() < 0.1


def test_uneven_folds_and_classes_in_only_one_are_named(tmp_path):
    rows = [
        [text, label, "unknown" if n < 700 else who]
        for n, (text, label, who) in enumerate(visits())
    ]
    rows += [["a lone visit", "cured", "x"]]
    sweep = on_texts(write_table(tmp_path / "a.csv", rows, HEADER), kind="svm")
    uneven, rare = plan_of(sweep, tmp_path, FOLDS, GROUP).corpus.dataset.notes
    assert uneven.startswith("The folds have") and rare.endswith("validate: cured.")


def test_labels_that_depend_on_the_group_alone_validate_at_chance(tmp_path):
    sweep = on_texts(write_table(tmp_path / "a.csv", visits(), HEADER), kind="svm")
    plain, grouped = (scored(sweep, tmp_path, *more)[2]["metrics"] for more in ([], [GROUP]))
    assert plain["val_accuracy"] > 0.95 and grouped["val_accuracy"] < 0.6


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("selection=test", "selection: test"),
        ("data.validation=0.3", "data.validation has no effect"),
        ("objective=perplexity", "ranks classifiers"),
        ("data.labelled=3", "too few rows for 5 folds"),
    ],
)
def test_folds_that_cannot_work_are_refused(tmp_path, setting, message):
    with pytest.raises(rsmdist.InputError, match=message):
        plan_of(counts_sweep(counts_folder(tmp_path / "c")), tmp_path, FOLDS, setting)


@pytest.mark.slow
def test_shuffled_test_labels_change_nothing_that_is_chosen(local_ray, tmp_path, workdir):
    counts = counts_folder(tmp_path / "c", length=6)
    sweep = counts_sweep(counts, model=[{"hidden": 8, "epochs": [1, 3]}, {"kind": "svm"}])
    first = rsmdist.run(sweep, [FOLDS], workdir=workdir)
    parts = rsmdist.data_for("tiny", workdir=workdir)
    for row in first.itertuples():
        fitted = rsmdist.estimator_for("tiny", row.id, workdir=workdir).fit(*parts["train"])
        assert fitted.score(*parts["test"]) == row.test_accuracy
    labels = np.load(path := counts / "test_labels.npy")
    np.save(path, np.random.default_rng(0).permutation(labels))
    second = rsmdist.run(sweep, [FOLDS], workdir=workdir)
    chosen = ["model.kind", "model.epochs", "val_accuracy"]
    assert first[chosen].equals(second[chosen]) and second.test_accuracy.max() < 0.5
