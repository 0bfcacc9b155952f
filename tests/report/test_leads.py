from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from rsmdist.metrics.objectives import OBJECTIVES
from rsmdist.report.leads import leads
from rsmdist.report.points import Point

ROWS = 1000


def lead_of(ours, theirs):
    """Each side is, for each seed, whether each test row is right."""
    records = {"labels": {"labels": np.ones(ROWS, int)}}

    def point(seeds):
        rows = []
        for right in seeds:
            records[name := str(len(records))] = {"scores": np.column_stack([~right, right])}
            stage = SimpleNamespace(name=name, inputs={"labels": SimpleNamespace(name="labels")})
            rows.append(SimpleNamespace(scores=stage))
        return Point(rows, len(rows))

    ledger = SimpleNamespace(goal=OBJECTIVES["accuracy"], store=SimpleNamespace(read=records.get))
    return leads(ledger, point(ours), [point(theirs)])[0]


def first(*counts):
    return [np.arange(ROWS) < count for count in counts]


def test_a_rivals_lucky_seed_does_not_turn_the_sign():
    assert lead_of(first(900, 900, 900), first(950, 850, 840)).size == pytest.approx(0.02)


def test_one_seed_gives_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).random((2, ROWS)) < [[0.8], [0.7]]
    low, high = stats.ttest_rel(1.0 * ours, 1.0 * theirs).confidence_interval()
    assert lead_of([ours], [theirs]) == pytest.approx(((low + high) / 2, low, high), abs=0.006)


def test_seeds_that_differ_widely_give_welchs_interval():
    ours, theirs = np.array([950, 700, 850]), np.array([900, 600, 800])
    low, high = stats.ttest_ind(ours / ROWS, theirs / ROWS, equal_var=False).confidence_interval()
    assert lead_of(first(*ours), first(*theirs))[1:] == pytest.approx((low, high), abs=0.005)


def test_equal_predictions_give_no_lead():
    assert lead_of(first(900, 900), first(900, 900)) == (0, 0, 0)
