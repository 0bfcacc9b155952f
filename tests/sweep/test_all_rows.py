"""`export --all-rows`."""

import json

import pytest

import rsmdist
from rsmdist.plan.all_rows import on_all_rows
from rsmdist.plan.schedule import Schedule
from rsmdist.results.ledger import Ledger
from rsmdist.store.stages import walk
from tests.cli.test_predict import invoke
from tests.samples import tickets, write_table
from tests.sweep import pins
from tests.sweep.by_hand import plan_of


def settings_of(point):
    return json.dumps([own.settings for own in walk([point.model]) if "digest" not in own.settings])


def test_only_the_rows_change_for_any_kind_of_point(tmp_path):
    from rsmdist.driver import _ledger

    for sweep in pins.sweeps(tmp_path).values():
        schedule = Schedule(plan := plan_of(sweep, tmp_path))
        ledger, parts = _ledger(plan, schedule, tmp_path), plan.corpus.parts
        ledger.origin = "new"
        for row in ledger.rows:
            row.outcome = {"best_epoch": 1}
            _, point = on_all_rows(ledger, row)
            assert point.model.train.rows.count == sum(map(len, parts[:3]))
            assert settings_of(point) == settings_of(plan.refit(row.id, 1, **row.settled))


def test_a_class_that_only_test_rows_have_is_learnt(local_ray, tmp_path, workdir):
    rows = tickets(90) + [[f"subpoena lawyer court {n}x", "legal", "test"] for n in range(9)]
    data = {"format": "table", "path": str(table := write_table(tmp_path / "a.csv", rows))}
    sweep = {"name": "a", "data": data, "features": {"kind": "text"}, "model": {"kind": "svm"}}
    rsmdist.run(sweep, workdir=workdir)
    invoke("export", "a", tmp_path / "refit", "--workdir", workdir)
    invoke("export", "a", tmp_path / "all", "--all-rows", "--workdir", workdir)
    refit, whole = (rsmdist.load_model(tmp_path / name) for name in ("refit", "all"))
    assert whole.predict("a lawyer in court") == ["legal"] != refit.predict(rows[0][0] + " court")
    assert whole.about["all_rows"] and whole.about["metrics"] == {} != refit.about["metrics"]
    assert refit.predict_proba([row[0] for row in rows[:90]]).max(1).min() > 0.5
    assert "test rows too" in invoke("evaluate", tmp_path / "all", table).stderr
    write_table(table, rows[1:])
    with pytest.raises(rsmdist.InputError, match="holds another model"):  # before any work
        invoke("export", "a", tmp_path / "refit", "--all-rows", "--workdir", workdir)
    ledger = Ledger.load(workdir, "a")
    with pytest.raises(rsmdist.InputError, match="has moved or changed"):
        on_all_rows(ledger, ledger.winner)
