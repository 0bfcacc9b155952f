"""The leaderboard as people read it."""

from rsmdist.metrics.objectives import Objective
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import short_name, show, varying


def protocol(ledger: Ledger) -> str:
    unit = ", in percent" * ledger.goal.fraction
    if ledger.selection == "test":
        return f"ranked by {ledger.metric}{unit}. selection: test chose on the test set, so these scores are optimistic."
    refit = "The winner is refitted on training and validation rows."
    return f"ranked by {ledger.metric}{unit}. {refit}"


def show_score(value: float | None, goal: Objective) -> str:
    return "" if value is None else f"{100 * value:.2f}" if goal.fraction else f"{value:#.5g}"


def leaderboard(ledger: Ledger) -> tuple[list[str], list[list[str]]]:
    """The header and the cells."""
    table, params = ledger.table(), varying(ledger.rows) if ledger.rows else []
    candidates = f"{ledger.metric}_mean", f"{ledger.metric}_std", *ledger.shown_metrics
    scores = [name for name in candidates if any(name in row["metrics"] for row in table)]
    status = any(row["status"] != "finished" for row in table)
    cells = [
        [row["id"], *(show(row["params"].get(name, "")) for name in params)]
        + [show_score(row["metrics"].get(name), ledger.goal) for name in scores]
        + [row["status"]] * status
        for row in table
    ]
    return ["id", *map(short_name, params), *scores] + ["status"] * status, cells
