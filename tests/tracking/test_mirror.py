"""The mirror of sweeps at rest, in a real MLflow database."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from rsmdist.data.downloads import unpack
from rsmdist.errors import WorkError
from rsmdist.results.leaderboard import summary
from rsmdist.results.ledger import Ledger
from rsmdist.tracking.client import local_uri
from rsmdist.tracking.mirror import BACKLOG
from rsmdist.tracking.upkeep import add_report, sync
from tests.samples import counts_folder, counts_sweep, tickets, write_table
from tests.tracking.mirrored import assert_mirrored, by_point, client_of, swept_by_hand


@pytest.fixture
def sweep(tmp_path):
    return counts_sweep(counts_folder(tmp_path / "counts"), model={"kind": "svm", "c": 1})


def synced(workdir, name="tiny"):
    return sync(Ledger.load(workdir, name), local_uri(workdir))


def dump(workdir):
    with closing(sqlite3.connect(workdir / "mlflow.db")) as database:
        return list(database.iterdump())


def test_a_repeat_writes_nothing_and_times_are_the_points_own(sweep, workdir):
    sweep |= {"model": {"hidden": [2, 8], "epochs": 3}, "seed": [0, 1]}
    began, ledger = time.time(), swept_by_hand(sweep, workdir)
    runs, before = assert_mirrored(workdir, "tiny"), dump(workdir)
    swept_by_hand(sweep, workdir)
    assert synced(workdir) == 0 and dump(workdir) == before
    for run in runs:
        seconds = sum(v for n, v in run.data.metrics.items() if n.startswith("seconds_"))
        assert run.info.end_time - run.info.start_time == pytest.approx(1000 * seconds, abs=2)
        curve = client_of(workdir).get_metric_history(run.info.run_id, "pretrain_loss")
        assert [point.step for point in curve] == [0, 1, 2, 3]
        times = [
            1000 * began,
            run.info.start_time,
            *(p.timestamp for p in curve),
            run.info.end_time,
        ]
        assert times == sorted(times)
    first = ledger.table()[0]["metrics"]
    mean, spread = (f"{100 * first[f'val_accuracy_{part}']:.2f}" for part in ("mean", "std"))
    assert runs[0].info.run_name.startswith(f"★ {mean}±{spread} · rsm hidden=")
    assert f"val_accuracy {mean} ± {spread}, test_accuracy" in summary(ledger)[1]
    note = client_of(workdir).get_experiment_by_name("tiny").tags["mlflow.note.content"]
    assert note == " ".join(summary(ledger)) and note.startswith("Finished: 4 points")


def test_a_winner_that_is_beaten_gives_up_its_prizes_and_keeps_its_notes(sweep, workdir):
    sweep["model"] = [{"hidden": 1, "epochs": 1}]
    add_report(swept_by_hand(sweep, workdir), None, "<p>first</p>")
    ((point, old),) = by_point(workdir, "tiny").items()
    client_of(workdir).set_tag(old.info.run_id, "mlflow.note.content", "my remark")
    sweep["model"].append({"kind": "svm"})
    add_report(swept_by_hand(sweep, workdir), None, "<p>second</p>")
    winner, beaten = assert_mirrored(workdir, "tiny")
    assert beaten.data.tags["rsmdist.point"] == point
    assert beaten.data.tags["mlflow.note.content"] == "my remark"
    report = workdir / "artifacts" / winner.info.run_id / "artifacts" / "report.html"
    assert report.read_text() == "<p>second</p>"
    sweep["model"].append({"hidden": 1, "epochs": 0})
    swept_by_hand(sweep, workdir)
    assert assert_mirrored(workdir, "tiny")[0].info.run_id == winner.info.run_id
    assert "The results have changed" in report.read_text()


def test_means_follow_the_seeds_and_scores_their_recomputation(sweep, workdir):
    sweep["model"] = {"hidden": 4, "epochs": 1}
    for seeds in ("[0,1]", "[0,1,2]", "1"):
        ledger = swept_by_hand(sweep, workdir, f"seed={seeds}")
        assert_mirrored(workdir, "tiny")
    for scores in (ledger.winner.refit, ledger.winner.scores):
        record = (store := ledger.store.of(scores)).read(scores.name)
        store.write(scores.name, record | {"metrics": record["metrics"] | {"test_map": 0.125}})
        assert synced(workdir) == 1
    (run,) = assert_mirrored(workdir, "tiny")
    assert run.data.metrics["test_map"] == run.data.metrics["refit_test_map"] == 0.125


def test_another_recipe_and_a_renamed_class_keep_the_point(workdir, tmp_path):
    data = {"format": "table", "path": str(tmp_path / "t.csv")}
    sweep = {"name": "t", "data": data, "features": {"kind": "text"}, "model": {"kind": "svm"}}
    for last, recipe in [("shipping", []), ("transport", []), ("transport", ["recipe=thesis"])]:
        write_table(tmp_path / "t.csv", tickets(60, ("billing", "login", last)))
        swept_by_hand(sweep, workdir, *recipe)
        (run,) = assert_mirrored(workdir, "t")
        assert f"test_ap/{last}" in run.data.metrics
    assert run.data.params["recipe"] == "thesis"


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_artifacts_follow_their_folder(move, sweep, workdir, tmp_path):
    swept_by_hand(sweep, workdir)
    (before,) = by_point(workdir, "tiny").values()
    moved = Path(move(workdir, tmp_path / "it's 100% new"))
    add_report(Ledger.load(moved, "tiny"), None, "<p>page</p>")
    assert assert_mirrored(moved, "tiny")[0].info.run_id == before.info.run_id
    assert list(moved.rglob("report.html")) and not list(workdir.rglob("report.html"))
    assert workdir.exists() == (move is shutil.copytree)
    shutil.rmtree(moved / "artifacts")
    synced(moved)
    assert_mirrored(moved, "tiny")


def test_a_sweep_that_ends_early_has_a_winner_and_no_run_for_what_it_left(sweep, workdir):
    sweep["model"] = [{"kind": "svm"}, {"hidden": 1, "epochs": 1}]
    ledger = swept_by_hand(sweep, workdir)
    ledger.store.remove(ledger.rows[1].scores.name)
    synced(workdir)
    (run,) = assert_mirrored(workdir, "tiny")
    assert run.data.tags["winner"] == "true"
    lines = summary(Ledger.load(workdir, "tiny"))
    assert lines[0] == "Stopped: 2 points (1 finished, 1 pending)." and "Winner: svm" in lines[1]


def test_what_users_add_stays_and_the_description_follows_every_state(sweep, workdir):
    ledger, client = swept_by_hand(sweep, workdir), client_of(workdir)
    (run,) = by_point(workdir, "tiny").values()
    client.log_param(run.info.run_id, "approved_by", "me")

    def description():
        synced(workdir)
        return client.get_experiment_by_name("tiny").tags["mlflow.note.content"]

    replace(ledger, complete=False, winner_in_time=ledger.winner.id).save()
    assert description().startswith("Stopped by its budget: 1 point")
    ledger.save()
    assert (note := description()).startswith("Finished: 1 point")
    client.set_experiment_tag(run.info.experiment_id, "mlflow.note.content", f"{note} Mine.")
    assert description().endswith("Mine.")
    assert [own.info.run_id for own in by_point(workdir, "tiny").values()] == [run.info.run_id]


def test_a_shared_database_keeps_the_places_of_others(sweep, workdir, other_workdir, tmp_path):
    swept_by_hand(sweep, workdir)
    client = client_of(other_workdir, team := local_uri(other_workdir))
    client.create_experiment("unrelated", first := (workdir / "artifacts").as_uri())

    def places(folder):
        sync(Ledger.load(folder, "tiny"), team)
        return [client.get_experiment_by_name(n).artifact_location for n in ("tiny", "unrelated")]

    assert places(workdir) == places(shutil.copytree(workdir, tmp_path / "copy")) == [first, first]
    moved = workdir.rename(tmp_path / "moved")
    assert places(moved) == [(moved / "artifacts").as_uri(), first]


@pytest.mark.parametrize("password", ["se/cret", "se cret", "12/cret", "s@e/cret", "se:cret"])
def test_no_password_is_printed_or_stored(password, sweep, workdir, capfd):
    uri = f"postgresql+absent://me:{password}@127.0.0.1/db"
    ledger = swept_by_hand(sweep | {"tracking": {"uri": uri}}, workdir)
    assert ledger.tracking_uri == "postgresql+absent://***@127.0.0.1/db"
    assert "MLflow is behind" in (said := capfd.readouterr().err) and "cret" not in said


def test_a_pruned_point_says_why(sweep, workdir):
    sweep["model"] = {"hidden": 4, "epochs": [2, 5]}
    ledger = swept_by_hand(sweep, workdir)
    ledger.store.remove(ledger.rows[1].scores.name)
    ledger.rows[1] = replace(ledger.rows[1], pruned=True, refit=None)
    ledger.save()
    synced(workdir)
    pruned = assert_mirrored(workdir, "tiny")[1]
    assert pruned.info.run_name == "pruned · rsm epochs=5"
    assert pruned.data.tags["reason"].startswith("Pruned after 2 epochs")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_runs_of_an_earlier_release_stay(release, empty_database, tmp_path):
    unpack(Path(__file__).parents[1] / "released" / f"{release}.tar.xz", tmp_path)
    shutil.copy(empty_database / "mlflow.db", workdir := tmp_path / "work")
    client, ledger = client_of(workdir), Ledger.load(workdir, "shapes")
    experiment = client.create_experiment("shapes", "file:///gone/rsmdist-work/artifacts")
    tags = {"rsmdist.point": ledger.rows[0].id, "rsmdist.state": "0" * 24, "superseded": "false"}
    old = client.create_run(experiment, 1000, tags).info.run_id
    client.log_param(old, "model.kind", ledger.rows[0].params["model.kind"])
    client.set_terminated(old)
    assert synced(workdir, "shapes") == 2
    assert old in [run.info.run_id for run in assert_mirrored(workdir, "shapes")]


def test_a_database_of_another_mlflow_gets_a_way_forward(sweep, workdir, tmp_path):
    swept_by_hand(sweep, workdir)
    older = shutil.copytree(workdir, tmp_path / "older")
    with closing(sqlite3.connect(older / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '0584bdc529eb'")  # of MLflow 2
    with pytest.raises(WorkError, match=r"`mlflow db upgrade sqlite:///\S+older/mlflow.db`.*sync"):
        synced(older)
    (older / "mlflow.db").unlink()
    assert synced(older.rename(tmp_path / "anew")) == 1


def test_a_backlog_is_written_whole_and_a_damaged_database_named(sweep, workdir, tmp_path):
    swept_by_hand(sweep, workdir, f"model.c={list(range(1, BACKLOG + 3))}")
    assert len(assert_mirrored(workdir, "tiny")) > BACKLOG
    damaged = shutil.copytree(workdir, tmp_path / "damaged")
    os.truncate(damaged / "mlflow.db", 10_000)
    with pytest.raises(WorkError, match="damaged. Move it away"):
        synced(damaged)


def test_the_caller_keeps_its_environment_and_never_imports_mlflow(sweep, workdir):
    swept_by_hand(sweep, workdir)
    (workdir / "mlflow.db").unlink()
    code = """
import json, os, sys, rsmdist
before = dict(os.environ)
rsmdist.run(json.loads(sys.argv[1]), workdir=sys.argv[2])
print({n for n in os.environ if "MLFLOW" in n} - set(before), "mlflow" in sys.modules)
"""
    plain = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    fresh = shutil.move(workdir, workdir.with_name("fresh"))
    arguments = [sys.executable, "-c", code, json.dumps(sweep), fresh]
    assert subprocess.check_output(arguments, env=plain, text=True).split() == ["set()", "False"]
    assert_mirrored(Path(fresh), "tiny")
