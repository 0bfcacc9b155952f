"""What the page says, against the rows' own numbers."""

import base64
import re
import shutil

import numpy as np
import pytest

from rsmdist.report import insight, plots
from rsmdist.report.comparison import worker_seconds
from rsmdist.report.page import render
from rsmdist.results.export import gather_model
from rsmdist.results.rows import Row, ranked
from tests.report.made_up import METRIC, part, swept, text
from tests.samples import counts_sweep, picture_folder, tickets, write_table


@pytest.fixture
def no_embedding(monkeypatch):
    monkeypatch.setattr(insight, "embed", lambda codes: codes[:, :2])


pytestmark = pytest.mark.usefixtures("no_embedding")


def percents(rows, metric):
    return np.array([100 * row.metrics[metric] for row in rows])


def with_spread(rows, metric):
    return f"{percents(rows, metric).mean():.2f} ± {percents(rows, metric).std(ddof=1):.2f}"


def unscore(rows, **changes):
    for row in rows:
        vars(row).update(outcome=None, **changes)


def test_the_winner_is_a_mean_with_its_spread(seeded):
    page, best = render(seeded), seeded.winners()
    banner = text(part(page, "winner"))
    assert np.ptp(percents(best, METRIC)) and "seed=" not in text(page)
    for name in (METRIC, "test_accuracy", "refit_test_accuracy"):
        assert f" {name} {with_spread(best, name)}" in banner
    assert re.findall(r'<tr class="winner"><td>(\w+)', page) == [row.id for row in best]
    assert f"best seed ({best[0].params['seed']}), after its refit" in text(page)


def test_leads_are_gaps_between_means(seeded):
    best, *rivals = ranked(seeded.rows, METRIC)
    lines = part(render(seeded), "rivals").split("<tr>")[2:]
    for line, rival in zip(lines, rivals, strict=True):
        gap = percents(best, "test_accuracy").mean() - percents(rival, "test_accuracy").mean()
        score, lead = re.search(r"(\S+ ± \S+) (\S+) \(", text(line)).groups()
        assert score == with_spread(rival, "test_accuracy")
        assert float(lead) == pytest.approx(gap, abs=0.006)


def test_effects_are_in_percentage_points_and_leave_out_the_seed(seeded):
    sizes = {
        size: percents([row for row in seeded.rows if row.params["model.hidden"] == size], METRIC)
        for size in (2, 12)
    }
    table = text(part(render(seeded), "effects"))
    assert f"hidden 2 → 12 4 {sizes[12].mean() - sizes[2].mean():.2f}" in table
    assert "seed" not in table


def test_plots_are_in_percent(seeded):
    page = render(seeded)
    means = [percents(group, METRIC).mean() for group in ranked(seeded.rows, METRIC)]

    def numbers(title):
        drawn = base64.b64decode(re.search(f'alt="{title}[^,]*,([^"]*)', page)[1]).decode()
        return [*map(float, re.findall(r">([\d.]+)</text>", drawn))]

    assert numbers("Parallel")[-2:] == pytest.approx([min(means), max(means)], abs=0.006)
    assert min(means) < max(numbers("Score against")) <= 100


def test_zero_epochs_and_pruning_are_explained_where_they_occur(seeded):
    notes = text(part(render(seeded), "reading"))
    assert "epochs=0 means no pre-training" in notes and "pruned" not in notes
    seeded.rows = [row for row in seeded.rows if row.params["model.epochs"]]
    unscore([row for row in seeded.rows if row.params["model.hidden"] == 2], pruned=True)
    page = text(render(seeded))
    assert "3 finished, 3 pruned." in page and "not among the best 1/3" in page
    assert "epochs=0" not in page


@pytest.mark.parametrize(
    ("finer", "winner", "reason"),
    [
        (lambda own: own["model.epochs"] + own["model.hidden"], "epochs=2", "val_map is higher"),
        (lambda own: own["model.hidden"], "epochs=0", "fewer epochs"),
        (lambda own: 0, "epochs=0", "arbitrary order"),
    ],
)
def test_a_tie_says_what_broke_it(seeded, finer, winner, reason):
    for row in seeded.rows:
        del row.outcome["margin"]  # as under an objective that has no smoother measure
        row.outcome["metrics"] |= {METRIC: 1.0, "val_map": finer(row.params) / 100}
    banner = text(part(page := render(seeded), "winner"))
    assert "every point has the same val_accuracy" in page
    assert winner in banner and "ties with 3 other points" in banner and reason in banner


def test_a_near_tie_says_what_broke_it(seeded):
    for row in seeded.rows:
        small = row.params["model.hidden"] == 2
        row.outcome["margin"] = 0.02
        row.outcome["metrics"] |= {METRIC: 0.9 - 0.01 * small, "val_log_loss": 0.5 - 0.1 * small}
        row.outcome["metrics"]["val_log_loss"] += row.params["model.epochs"] / 100
    banner = text(part(render(seeded), "winner"))
    assert "hidden=2 epochs=0" in banner and "its val_log_loss is better" in banner


def test_a_running_sweep_has_only_a_best_so_far(seeded, monkeypatch):
    unscore([row for row in seeded.rows if row.params["seed"] == 2])
    for row in seeded.rows:
        row.refit = row.refit_outcome = None
    status, seeded.complete = Row.status.fget, False
    running = next(row for row in seeded.rows if not row.outcome)
    monkeypatch.setattr(Row, "status", property(lambda r: "running" if r is running else status(r)))
    page = render(seeded)
    assert "8 finished, 3 pending, 1 running. The sweep has not finished" in text(page)
    banner = text(part(page, "winner"))
    assert banner.startswith("Best so far") and "(2 of 3 seeds)" in banner


def test_a_sweep_that_its_budget_stopped_has_a_winner_and_says_what_is_left(seeded):
    unscore(ranked(seeded.rows, METRIC)[-1])
    page = render(seeded)
    assert text(part(page, "winner")).startswith("Winner")
    assert "9 finished, 3 pending. The sweep ended with work left" in text(page)


def test_a_sweep_without_a_score_names_no_winner(seeded):
    unscore(seeded.rows)
    seeded.complete = False
    page = render(seeded)
    assert "12 pending" in page and 'id="winner"' not in page


def test_the_time_is_the_clocks(seeded):
    assert "does not say how long" in text(part(render(seeded), "time"))
    seeded.seconds = 51.2
    assert "worked for 51 s by the clock" in text(part(render(seeded), "time"))


def test_workers_time_has_refits_and_scoring_and_a_shared_run_once():
    def outcome(**spent):
        return {"spent": spent, "metrics": {"seconds_scoring": 0.25}}

    rows = [Row("", {}, None, outcome=own) for own in (outcome(run=1, a=2), outcome(run=4, b=8))]
    rows[0].refit_outcome = outcome(again=16)
    rows.append(Row("", {}, None, outcome={"error": "It diverged."}))
    assert worker_seconds(rows) == 4 + 2 + 8 + 16 + 0.75


def test_without_labels_the_lowest_perplexity_is_best(seeded, tmp_path):
    model = {"hidden": 4, "epochs": [0, 20], "ais_steps": 10}
    sweep = counts_sweep(seeded.data["path"], objective="perplexity", model=model)
    ledger = swept(sweep, tmp_path)
    best, worst = sorted(ledger.rows, key=lambda row: row.metrics["val_perplexity"])
    gap = worst.metrics["val_perplexity"] - best.metrics["val_perplexity"]
    ends = f"{worst.params['model.epochs']} → {best.params['model.epochs']}"
    page = render(ledger)
    assert f"epochs {ends} 2 {gap:#.5g}" in text(part(page, "effects"))
    assert "percent" not in text(page)


@pytest.mark.parametrize("medium", ["text", "images"])
def test_stored_counts_give_the_exported_models_codes(medium, tmp_path, monkeypatch):
    if medium == "text":
        data = {"format": "table", "path": str(write_table(tmp_path / "rows.csv", tickets()))}
        features = {"kind": "text"}
    else:
        data = {"format": "folders", "path": str(picture_folder(tmp_path / "shapes"))}
        features = {"kind": "sift", "words": 8}
    sweep = {"name": "own", "data": data, "features": features, "model": {"kind": "svm"}}
    ledger, seen = swept(sweep, tmp_path / "work"), []
    monkeypatch.setattr(insight, "embed", lambda codes: seen.append(codes) or codes[:, :2])
    assert "Codes in two dimensions" in render(ledger)
    if medium == "text":
        inputs = [words for words, _, split in tickets() if split == "test"]
    else:
        inputs = sorted(tmp_path.glob("shapes/test/*/*.png"))
    expected = gather_model(ledger, ledger.rows[0]).transform(inputs).toarray()
    np.testing.assert_allclose(seen[0], expected, atol=1e-6)

    shutil.rmtree(ledger.workdir / "store" / ledger.rows[0].refit.counts.tables[0].name)
    assert "Codes in two dimensions" not in render(ledger)


def test_a_legend_has_each_lines_colour():
    drawn = plots.scatter(np.eye(3)[:, :2], ["<b>", "_hidden", "_hidden"])
    colours = re.findall(r"fill: (#\w+)", base64.b64decode(drawn.source.split(",")[1]).decode())
    assert [(colours.count(own), name) for own, name in drawn.legend] == [
        (2, "_hidden"),
        (1, "<b>"),
    ]
