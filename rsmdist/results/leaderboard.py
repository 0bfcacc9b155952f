"""The leaderboard as people read it."""

from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import short_name, show, varying


def protocol(ledger: Ledger) -> str:
    unit = "" if ledger.objective == "perplexity" else ", in percent"
    if ledger.selection == "test":
        return f"ranked by {ledger.metric}{unit}. selection: test chose on the test set, so these scores are optimistic."
    return (
        f"ranked by {ledger.metric}{unit}. The winner is refitted on training and validation rows."
    )


def show_score(value: float | None, objective: str) -> str:
    return (
        ""
        if value is None
        else f"{value:.1f}"
        if objective == "perplexity"
        else f"{100 * value:.2f}"
    )


def leaderboard(ledger: Ledger) -> tuple[list[str], list[list[str]]]:
    """The header and the cells."""
    table, params = ledger.table(), varying(ledger.rows) if ledger.rows else []
    candidates = dict.fromkeys(
        [
            f"{ledger.metric}_mean",
            f"{ledger.metric}_std",
            ledger.metric,
            f"test_{ledger.objective}",
            f"refit_test_{ledger.objective}",
        ]
    )
    scores = [name for name in candidates if any(name in row["metrics"] for row in table)]
    status = any(row["status"] != "finished" for row in table)
    cells = [
        [
            row["id"],
            *(show(row["params"].get(name, "")) for name in params),
            *(show_score(row["metrics"].get(name), ledger.objective) for name in scores),
        ]
        + [row["status"]] * status
        for row in table
    ]
    return ["id", *map(short_name, params), *scores] + ["status"] * status, cells
