"""Sweeps whose scores are known, and real ones that need no Ray."""

import html
import re
from itertools import product
from types import SimpleNamespace

from rsmdist.driver import _ledger
from rsmdist.plan.schedule import Schedule
from rsmdist.results.rows import Row
from tests.sweep.by_hand import ByHand, plan_of

METRIC = "val_accuracy"


def grid(**axes):
    """Each combination's params. A name without a section is the model's."""
    names = [name if name == "seed" or "." in name else f"model.{name}" for name in axes]
    return [dict(zip(names, values, strict=True)) for values in product(*axes.values())]


def row_of(params, score=None, **metrics):
    outcome = None if score is None else {"metrics": {METRIC: score, **metrics}}
    return Row(repr(params), params, SimpleNamespace(), outcome=outcome)


def swept(sweep, workdir):
    """The ledger of a grid that has run, with the winner's refit."""
    plan = plan_of(sweep, workdir)
    plan.store.open(create=True)
    schedule, hand = Schedule(plan), ByHand(plan)
    for points in (lambda: schedule.pending, schedule.refits, schedule.refits):
        list(hand.make([point.scores for point in points()]))
        for row in schedule.rows.values():
            row.refresh(plan.store)
    ledger = _ledger(plan, schedule, workdir)
    ledger.complete = True
    return ledger


def part(page, name):
    """The markup of the element with this id, which holds no other of its tag."""
    return re.search(rf'<(\w+) id="{name}".*?</\1>', page, re.DOTALL)[0]


def text(markup):
    spaced = re.sub(r"<t[dhr][^>]*>", " ", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", spaced)).split())
