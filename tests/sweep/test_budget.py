"""`search.budget`, and the best point so far."""

import time

import pytest

import rsmdist
from rsmdist.driver import _ledger, check_outcome, run_sweep
from rsmdist.plan.schedule import Schedule
from rsmdist.plan.standing import Standing
from rsmdist.results.export import choose
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import winners
from rsmdist.spec.file import load
from tests.samples import counts_folder, counts_sweep, scores_of
from tests.sweep.by_hand import ByHand, plan_of

GRID = {"hidden": [4, 8, 16], "epochs": [1, 2, 30], "batch_size": [16, 32]}


@pytest.fixture
def sweep(tmp_path):
    counts = counts_folder(tmp_path / "counts", rows=90, words=20)
    return counts_sweep(counts, model=GRID, finetune={"epochs": 1, "output_epochs": 2})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10m", 600), ("10 Minutes", 600), ("1h30m", 5400), ("1.5 hrs", 5400), ("2d", 172_800)],
)  # fmt: skip
def test_a_budget_is_read_as_people_type_it(sweep, text, seconds):
    assert load(sweep, [f"search.budget={text}"]).search.budget == seconds


@pytest.mark.parametrize("text", ["10", "0s", "-5m", "5 months", "100ms", "1h30", "soon", "true"])
def test_a_budget_without_a_known_unit_is_refused(sweep, text):
    with pytest.raises(rsmdist.InputError, match="search.budget.* with its unit"):
        load(sweep, [f"search.budget={text}"])


def test_cheap_and_varied_points_come_first_with_all_their_seeds(sweep, tmp_path):
    schedule = Schedule(plan_of(sweep, tmp_path, "search.budget=1m", "seed=[0,1]"))
    rows = [schedule.rows[leaf.id] for trial in schedule.queue for leaf in trial.leaves]
    assert sorted(row.id for row in rows) == sorted(schedule.rows)
    assert [row.group for row in rows[::2]] == [row.group for row in rows[1::2]]
    assert (rows[0].params["model.hidden"], rows[0].params["model.epochs"]) == (4, 1)
    for name in ("hidden", "batch_size"):
        assert {row.params[f"model.{name}"] for row in rows[:12]} == set(GRID[name])


def test_the_best_so_far_is_a_mean_of_all_seeds_and_a_budget_waits_for_one(sweep, tmp_path):
    plan = plan_of(sweep, tmp_path, "search.budget=1s", "seed=[0,1]", "model.epochs=1")
    schedule, hand = Schedule(plan, time.monotonic() - 60), ByHand(plan)
    standing, ended = Standing(schedule), []
    while trial := schedule.next():
        assert schedule.budget.spent == bool(standing()) == (len(ended) > 1)
        list(hand.make(trial.leaves))
        schedule.ended(trial)
        ended += [schedule.rows[leaf.id] for leaf in trial.leaves]
        assert schedule.leader == winners(ended[: len(ended) // 2 * 2], schedule.metric)
    mean = 50 * sum(row.metrics["val_accuracy"] for row in schedule.leader)
    assert standing().startswith(f"best so far {mean:.2f} ± ")


def test_the_winner_of_a_stopped_sweep_stays_until_it_is_beaten(sweep, tmp_path):
    plan = plan_of(sweep | {"model": [{"hidden": 1, "epochs": 0}, {"kind": "svm"}]}, tmp_path)
    weak, strong = Schedule(plan).pending
    list((hand := ByHand(plan)).make([weak.scores]))
    best_epoch = plan.store.read(weak.scores.name)["best_epoch"]
    list(
        hand.make([plan.refit(weak.id, best_epoch, **Schedule(plan).rows[weak.id].settled).scores])
    )
    (schedule := Schedule(plan)).keep_refits([schedule.rows[weak.id]])
    assert (ledger := _ledger(plan, schedule, tmp_path)).winner.id == weak.id
    list(hand.make([strong.scores]))
    schedule.ended(schedule.next())
    assert ledger.winner is None and len(schedule.refits()) == 1
    assert [row.id for row in ledger.rows if row.refit] == [strong.id]


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["selection=test"], ["search.method=random"]], ids=str)
def test_a_spent_budget_leaves_a_winner_and_a_larger_one_continues(
    local_ray, sweep, workdir, other_workdir, more
):
    more = [*more, "search.trials=4"] if "random" in str(more) else more
    check_outcome(stopped := run_sweep(sweep, [*more, "search.budget=0.01s"], workdir, None))
    assert not stopped.complete and choose(Ledger.load(workdir, "tiny"), None).status == "finished"
    continued = run_sweep(sweep, [*more, "search.budget=1h"], workdir, None)
    whole = run_sweep(sweep, more, other_workdir, None)
    assert continued.complete and scores_of(continued.table()) == scores_of(whole.table())


@pytest.mark.slow
def test_a_trial_that_would_outlast_the_budget_is_cut_short(local_ray, sweep, workdir):
    endless = "model.hidden=[4,2000]", "model.epochs=[1,100000]", "model.batch_size=1"
    table = rsmdist.run(sweep, [*endless, "search.budget=12s"], workdir=workdir)
    assert table.status[0] == "finished" and "pending" in set(table.status)
