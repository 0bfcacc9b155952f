"""A pruning verdict is stored before it takes effect, and stands whatever is learnt later."""

from rsmdist.plan.schedule import Schedule
from tests.samples import counts_folder, counts_sweep
from tests.sweep.by_hand import plan_of


def test_verdicts_outlive_the_driver_and_later_scores(tmp_path):
    model = {"hidden": [7, 6, 5, 4], "epochs": [1, 2]}
    sweep = counts_sweep(counts_folder(tmp_path / "c"), model=model, search={"prune": "asha"})
    first = Schedule(plan_of(sweep, tmp_path))

    def reach(accuracy):
        (leaf,) = (trial := first.next()).milestones[0].leaves
        first.store.write(leaf.model.name, {})
        first.store.write(leaf.name, {"metrics": {"val_accuracy": accuracy}})
        return first.reached(trial, 0)

    assert [*map(reach, (0.5, 0.4, 0.8, 0.9))] == [True, False, True, True]

    def left():
        rows = Schedule(plan_of(sweep, tmp_path)).rows.values()
        return [row.params["model.hidden"] for row in rows if row.status == "pending"]

    assert left() == [7, 5, 4]  # 7 led when it was judged, though it no longer does
    for name in first.store.children(first.journal, r"verdict-\S+"):
        first.store.remove(name)
    assert left() == [7, 6, 5, 4]
