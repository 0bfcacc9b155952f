"""Sweeps while they run: in `results`, in MLflow, and in a browser on a laptop's screen."""

import json
import subprocess
import time
from signal import SIGKILL, SIGTERM

import pytest

from rsmdist.results.leaderboard import show_score
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import show
from tests.cluster.gate import OBJECTIVE, Gate
from tests.cluster.hosts import wait_until
from tests.samples import command, counts_folder, counts_sweep, write_sweep
from tests.tracking.mirrored import assert_mirrored, by_point, client_of, started, swept_by_hand

pytestmark = pytest.mark.slow
WIDTH, HEIGHT = 1280, 800


@pytest.mark.parametrize(
    ("curve", "stop"), [("pretrain_loss", SIGKILL), ("finetune_loss", SIGTERM)]
)
def test_curves_grow_and_a_killed_driver_leaves_nothing_running(curve, stop, tmp_path, workdir):
    endless = {"epochs": 10**8}
    model = {"hidden": 4} | (endless if "pre" in curve else {"epochs": 1, "finetune": endless})
    sweep = counts_sweep(counts_folder(tmp_path / "counts"), model=model)
    client, began = client_of(workdir), time.time()
    with started("run", write_sweep(tmp_path / "s.yaml", sweep), "--workdir", workdir) as driver:
        (run,) = wait_until(lambda: by_point(workdir, "tiny")).values()
        assert run.info.status == "RUNNING" and run.info.start_time > 1000 * began

        def history():
            return client.get_metric_history(run.info.run_id, curve)

        first = len(wait_until(history))
        wait_until(lambda: len(history()) > first)
        shown = command("results", "tiny", "--workdir", workdir).stdout
        assert "Running: 1 point (1 running)." in shown
        driver.send_signal(stop)
        driver.wait()
    wait_until(lambda: client.get_run(run.info.run_id).info.status == "KILLED")
    points = sorted(history(), key=lambda point: point.step)
    times = [run.info.start_time, *(point.timestamp for point in points), 1000 * time.time()]
    assert times == sorted(times) and len({point.step for point in points}) == len(points)
    shown = command("results", "tiny", "--workdir", workdir).stdout
    assert "Stopped: 1 point (1 pending)." in shown
    assert assert_mirrored(workdir, "tiny")[0].info.run_id == run.info.run_id


def top_row(page):
    """The text of each cell that is wholly on the screen, by its column."""
    cells = page.locator('.ag-row[row-index="0"] .ag-cell')
    cells.filter(has_text="·").wait_for()
    found = cells.evaluate_all(
        "all => all.map(c => [c.getAttribute('col-id'), (c.querySelector('a') ?? c).innerText, c.getBoundingClientRect().right])"
    )
    edge = page.locator(".ag-root").evaluate("grid => grid.getBoundingClientRect().right")
    return {
        name.split("`")[-2]: text for name, text, x in found if "`" in name and x <= edge <= WIDTH
    }


def assert_leads(page, ledger, metric, settings):
    best = ledger.table()[0]
    wait_until(lambda: metric in top_row(page), 60)
    shown = top_row(page)
    assert shown["Run Name"].startswith(f"★ {show_score(best['metrics'][metric], ledger.goal)}")
    assert float(shown[metric]) == pytest.approx(best["metrics"][metric])
    for column, param in settings.items():
        assert shown[column] == show(best["params"][param])
    assert page.get_by_text("★").count() == 1


def test_the_leaderboard_in_a_browser(tmp_path, workdir, browser):
    counts, gate = counts_folder(tmp_path / "counts"), Gate(tmp_path)
    model = {"hidden": [2, 8], "epochs": 2, "learning_rate": [0.01, 0.003]}
    sweep = counts_sweep(counts, "first", model=model, seed=[0, 1], objective=OBJECTIVE)
    tied = counts_sweep(counts, "second", model={"kind": "svm", "c": [1, 1.001, 1.002]})
    second = swept_by_hand(tied, workdir)
    page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
    page.set_default_timeout(90_000)
    with started("run", write_sweep(tmp_path / "s.yaml", sweep), "--workdir", workdir) as driver:
        wait_until(lambda: by_point(workdir, "first"))
        with started(
            "ui", "first", "--no-browser", "--workdir", workdir, stdout=subprocess.PIPE
        ) as ui:
            page.goto(url := ui.stdout.readline())
            assert top_row(page)["Run Name"].startswith("running · rsm")
            page.get_by_text("Running: 8 points").wait_for()
            watched = {run.info.run_id for run in by_point(workdir, "first").values()}
            for run_id in watched:  # as a long run's curves come before its score
                client_of(workdir).log_metric(run_id, "early", 1)
            gate.open()
            assert driver.wait(600) == 0
            runs = assert_mirrored(workdir, "first")
            assert watched <= {run.info.run_id for run in runs}

            first = Ledger.load(workdir, "first")
            swept = {"_hidden": "model.hidden", "_lr": "model.learning_rate", "_seed": "seed"}
            page.reload()
            assert_leads(page, first, f"{first.metric}_mean", swept)
            page.get_by_text("Finished: 8 points").wait_for()
            page.get_by_text("★").click()
            page.get_by_role("tab", name="Model metrics").click()
            page.get_by_text("finetune_loss").first.wait_for()
            assert page.get_by_text("finetune_loss").first.bounding_box()["y"] < HEIGHT
            page.go_back()
            page.go_back()
            assert_leads(page, first, f"{first.metric}_mean", swept)

            page.goto(f"{(home := url.partition('#')[0])}#/experiments")
            page.get_by_role("link", name="second", exact=True).click()
            page.get_by_text("Finished: 3 points").wait_for()
            page.reload()
            assert_leads(page, second, "val_accuracy", {"_c": "model.c"})

            query = {"run_uuid": runs[0].info.run_id, "path": "model/MLmodel"}
            assert "python_function" in page.request.get(f"{home}get-artifact", params=query).text()
            page.request.post(f"{home}api/2.0/mlflow/registered-models/create", data={"name": "m"})
            assert client_of(workdir).get_registered_model("m").name == "m"

            both = json.dumps(["1", "2"])
            page.goto(f"{home}#/compare-experiments/s?experiments={both}")
            page.get_by_text("Displaying Runs from 2 Experiments").wait_for()
            assert float(wait_until(lambda: top_row(page).get("_score"), 60)) > 0.5

            assert {"model.hidden", "model.learning_rate"} <= top_row(page).keys()

            ids = sorted((run.info.run_id for run in runs), key=lambda own: own not in watched)
            page.goto(f"{home}#/compare-runs?runs={json.dumps(ids)}&experiments={both}")
            chosen = page.locator("[class*=select-selection-item-content]")
            chosen.first.wait_for()
            assert chosen.all_inner_texts() == ["_hidden", "_lr", "_seed", "_score"]
