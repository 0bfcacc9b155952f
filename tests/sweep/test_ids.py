"""Points keep apart, even where their keys start alike."""

from dataclasses import replace
from pathlib import Path

import pytest

from rsmdist.data.downloads import unpack
from rsmdist.errors import InputError
from rsmdist.plan.points import Point
from rsmdist.plan.schedule import Schedule
from rsmdist.results.export import choose
from rsmdist.results.ledger import Ledger
from rsmdist.store.graph import ScoresStage
from tests.samples import counts_folder, counts_sweep
from tests.sweep.by_hand import plan_of


@pytest.fixture
def old(tmp_path):
    unpack(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz", tmp_path / "old")
    return Ledger.load(tmp_path / "old" / "work", "shapes")


def test_keys_that_share_eight_digits_are_two_points(tmp_path, old):
    plan = plan_of(
        counts_sweep(counts_folder(tmp_path / "counts"), model={"kind": "svm"}), tmp_path
    )
    (point,), seen = plan.points(plan.spaces[0]), {}
    for number in range(10**7):  # about 80,000 tries
        scores = ScoresStage(selection=str(number), model=point.model)
        if (twin := seen.setdefault(scores.key[:8], scores)) is not scores:
            break
    schedule = Schedule(plan)
    schedule._add([Point(point.params, twin), Point(point.params, scores)])
    schedule.requeue()
    assert len(schedule.rows) == len(schedule.queue) == 3
    for trial in schedule.queue:
        schedule.ended(trial, trial.milestones[0].leaves[0].key)
    assert all(row.crash == row.scores.key and len(row.id) == 16 for row in schedule.rows.values())

    twins = [replace(schedule.rows[s.id], outcome={"metrics": {}}) for s in (twin, scores)]
    ledger = replace(old, rows=twins)
    assert [choose(ledger, row.id[:14]) for row in twins] == twins
    with pytest.raises(InputError, match="not the id of one"):
        choose(ledger, twin.key[:8])
