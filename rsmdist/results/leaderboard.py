"""The leaderboard as people read it."""

from collections import Counter

from rsmdist.errors import counted
from rsmdist.metrics.objectives import Objective
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import MEMBERS, label, short_name, show, varying
from rsmdist.results.rows import seed_statistics

LOSS = "val_log_loss"


def protocol(ledger: Ledger) -> str:
    unit = ", in percent" * ledger.goal.fraction
    if ledger.selection == "test":
        return f"ranked by {ledger.metric}{unit}. selection: test chose on the test set, so these scores are optimistic."
    refit = "The winner is refitted on training and validation rows."
    near = (
        f" Within a standard error of the best, {smoother} decides."
        if (smoother := smoother_of(ledger))
        else ""
    )
    return f"ranked by {ledger.metric}{unit}.{near} {refit}"


def smoother_of(ledger: Ledger) -> str:
    """The metric that orders the leaders, if one does."""
    used = ledger.goal.smoother and any("margin" in (row.outcome or {}) for row in ledger.rows)
    return f"val_{ledger.goal.smoother}" if used else ""


def show_score(value: float | None, goal: Objective) -> str:
    return "" if value is None else f"{100 * value:.2f}" if goal.fraction else f"{value:#.5g}"


def show_mean(metrics: dict[str, float], name: str, goal: Objective) -> str:
    """With its spread over the seeds, if there are several."""
    if f"{name}_mean" not in metrics:
        return show_score(metrics.get(name), goal)
    return " ± ".join(show_score(metrics[f"{name}_{part}"], goal) for part in ("mean", "std"))


def summary(ledger: Ledger) -> list[str]:
    """How far the sweep is, and which settings lead it."""
    counts = Counter(row.shown_status for row in ledger.rows)
    order = "finished", "running", "pending", "pruned", "failed"
    parts = ", ".join(f"{counts[status]:,} {status}" for status in order if counts[status])
    points = counted(len(ledger.rows), "point") + f" ({parts})" * bool(parts)
    why = " by its budget" * bool(ledger.winner_in_time)
    lines = [f"{ledger.state.capitalize()}{why}: {points}."]
    if best := ledger.winners():
        metrics = best[0].metrics | seed_statistics(best)
        shown = [name for name in ledger.shown_metrics if name in metrics]
        scores = ", ".join(f"{name} {show_mean(metrics, name, ledger.goal)}" for name in shown)
        settings = label(best[0], [name for name in varying(ledger.rows) if name != "seed"])
        seeds = f" (mean ± standard deviation of {len(best)} seeds)" * (len(best) > 1)
        title = "Winner" if ledger.winner else "Best so far"
        lines.append(f"{title}: {settings}, with {scores}{seeds}.")
    if members := next((row.params[MEMBERS] for row in ledger.rows if MEMBERS in row.params), None):
        lines.append(f"The blend averages {members}.")
    return lines


def leaderboard(ledger: Ledger) -> tuple[list[str], list[list[str]]]:
    """The header and the cells."""
    table, params = ledger.table(), varying(ledger.rows) if ledger.rows else []
    loss = (smoother := smoother_of(ledger)) == LOSS
    candidates = [f"{ledger.metric}_mean", f"{ledger.metric}_std", *ledger.shown_metrics]
    candidates += [smoother] * (not loss)
    scores = [name for name in candidates if any(name in row["metrics"] for row in table)]
    status = any(row["status"] != "finished" for row in table)
    cells = [
        [row["id"], *(show(row["params"].get(name, "")) for name in params)]
        + [show_score(row["metrics"].get(name), ledger.goal) for name in scores]
        + [f"{row['metrics'][LOSS]:.3f}" if LOSS in row["metrics"] else ""] * loss
        + [row["status"]] * status
        for row in table
    ]
    return ["id", *map(short_name, params), *scores] + [LOSS] * loss + ["status"] * status, cells
