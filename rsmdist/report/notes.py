"""What a reader needs to be told about this sweep's leaderboard."""

from collections import Counter
from fractions import Fraction

from rsmdist.errors import InputError, counted
from rsmdist.plan.schedule import KEPT_SHARE
from rsmdist.report.points import Point
from rsmdist.results.export import choose
from rsmdist.results.leaderboard import smoother_of
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import MEMBERS, short_name
from rsmdist.results.rows import DIGITS

ZERO_MEANS = {
    "model.epochs": "no pre-training: the first layer starts from random weights",
    "model.rbm_epochs": "no pre-training of the upper layers",
    "finetune.epochs": "no fine-tuning: the pre-trained layers stay as they are",
    "finetune.rounds": "no self-training on unlabelled rows",
}


def is_decided(ledger: Ledger) -> bool:
    """Whether the best point is a winner that `export` hands out."""
    try:
        return bool(choose(ledger, None))
    except InputError:
        return False


def progress(ledger: Ledger) -> str:
    """How much of the sweep the page rests on."""
    counts = Counter(row["status"] for row in ledger.table())
    order = sorted(counts, key=lambda status: (status != "finished", status))
    parts = ", ".join(f"{counts[status]:,} {status}" for status in order)
    text = f"Rows: {parts or 'none'}."
    if ledger.complete and not counts["pending"]:
        return text
    if is_decided(ledger):
        return f"{text} The sweep ended with work left, as it does when search.budget runs out, so an untried point might have won."
    return f"{text} The sweep has not finished, so the order may change."


def ties(ledger: Ledger, points: list[Point]) -> str:
    """What put the winner first, if its score did not."""
    metric, best = ledger.metric, points[0]
    tied = [point for point in points[1:] if point.mean(metric) == best.mean(metric)]
    close = [point for point in points[1:] if point.mean(metric) >= best.mean(metric)]
    if (smoother := smoother_of(ledger)) and close and len(close[0].rows) == close[0].planned:
        equal = round(best.mean(smoother), DIGITS) == round(close[0].mean(smoother), DIGITS)
        reason = "its model is no larger" if equal else f"its {smoother} is better"
        return f"Its {metric} is within a standard error of the best, and it comes first because {reason}."
    if not tied:
        return ""
    rival, finer = tied[0], _finer(ledger)
    ours, theirs = (point.settings.get("model.epochs", 0) for point in (best, rival))
    if len(best.rows) == best.planned and len(rival.rows) < rival.planned:
        reason = "all its seeds have a score"
    elif best.score(finer) and rival.score(finer) and best.mean(finer) > rival.mean(finer):
        reason = f"its {finer} is higher"
    elif ours < theirs:
        reason = "it has fewer epochs of pre-training"
    else:
        reason = "of a fixed, arbitrary order"
    return f"It ties with {counted(len(tied), 'other point')} on {metric}, and comes first because {reason}."


def _finer(ledger: Ledger) -> str:
    return f"{ledger.metric.partition('_')[0]}_map"


def reading(ledger: Ledger, names: list[str]) -> list[str]:
    """`names` are the settings that the leaderboard shows."""
    rows, finer = ledger.rows, _finer(ledger)
    notes = [
        f"{short_name(name)}=0 means {meaning}."
        for name, meaning in ZERO_MEANS.items()
        if name in (*names, "model.epochs") and any(row.params.get(name) == 0 for row in rows)
    ]
    if "seed" in names:
        notes.append(
            "Rows that differ only in their seed count here as one point, ranked by their mean. A point that lacks a seed's score comes after those that have all."
        )
    by_map = finer != ledger.metric and any(finer in row.metrics for row in rows)
    first = f"to the higher {finer} (mean average precision), then " * by_map
    if smoother := smoother_of(ledger):
        notes.append(
            f"Points within a standard error of the best {ledger.metric} are ordered by {smoother}, which depends less on chance, and then by their model's size."
        )
    notes += [
        f"The blend averages {row.params[MEMBERS]}." for row in rows if MEMBERS in row.params
    ][:1]
    notes.append(f"Ties go {first}to fewer epochs, then by a fixed, arbitrary order.")
    if any(row.status == "pruned" for row in rows):
        share = Fraction(KEPT_SHARE).limit_denominator(100)
        notes.append(
            f"A pruned row was never trained, and has no score. At fewer epochs its run was not among the best {share} of those that had got as far, so search.prune stopped it. It might have caught up."
        )
    return notes


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 600:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
