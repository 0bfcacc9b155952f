"""What a grid point's MLflow run holds."""

import math
import re
import unicodedata
from collections.abc import Container, Iterator
from typing import NamedTuple

from rsmdist.metrics.retrieval import RECALLS
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import label, show, varying
from rsmdist.results.rows import Row, ranked, seed_statistics
from rsmdist.store.stages import fingerprint

POINT, STATE, SUPERSEDED = "rsmdist.point", "rsmdist.state", "superseded"
STATUSES = {"finished": "FINISHED", "failed": "FAILED", "pruned": "KILLED"}
OUTCOME = "rsmdist.outcome"  # differs when a point has been scored again
CURVE_POINTS = 100


class Run(NamedTuple):
    status: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[tuple[str, float, int]]  # name, value, step

    @property
    def state(self) -> str:
        return fingerprint(self)


def runs_of(ledger: Ledger, skipped: Container[str]) -> Iterator[tuple[Row, Run]]:
    """A pending point has no run yet, so no run is ever left RUNNING."""
    names, classes = varying(ledger.rows), metric_names(ledger.classes)
    best = {row.id for row in ledger.winners()} if ledger.complete else set()
    for group in ranked(ledger.rows, ledger.metric) if ledger.complete else [ledger.rows]:
        shared = seed_statistics(group) if ledger.complete else {}
        for row in group:
            if row.status in STATUSES and row.id not in skipped:
                tags = {
                    "mlflow.runName": label(row, names)[:240],
                    POINT: row.id,
                    OUTCOME: fingerprint((row.outcome or {}).get("metrics")),
                    "status": row.status,
                    "selection": ledger.selection,
                    "winner": show(row.id in best),
                    SUPERSEDED: "false",
                    "error": (row.error or "")[:2000],
                    "data_fingerprint": ledger.data_fingerprint,
                    "code_version": (row.outcome or {}).get("code_version", ledger.code_version),
                }
                worker = (row.outcome or {}).get("worker", {})
                tags |= {name: worker[name] for name in ("device", "note") if name in worker}
                params = {name: show(value)[:2000] for name, value in row.resolved.items()}
                metrics = [(name, value, 0) for name, value in (row.metrics | shared).items()]
                finite = [own for own in metrics + _details(row, classes) if math.isfinite(own[1])]
                yield row, Run(STATUSES[row.status], params, tags, finite)


def _details(row: Row, classes: list[str]) -> list[tuple[str, float, int]]:
    outcome, out = row.outcome or {}, []
    for prefix, scores in (("test", outcome), ("refit_test", row.refit_outcome or {})):
        pairs = zip(classes, scores.get("class_ap", ()), strict=False)
        out += [(f"{prefix}_ap/{name}", ap, 0) for name, ap in pairs if ap is not None]
    curve = zip(RECALLS, outcome.get("recall_curve", ()), strict=False)
    out += [("test_precision_by_recall_permille", p, round(1000 * r)) for r, p in curve]
    for name, values in outcome.get("curves", {}).items():
        steps = range(len(values) - 1, -1, -math.ceil(len(values) / CURVE_POINTS) or -1)
        out += [(name, values[step], step + (name == "finetune_loss")) for step in steps]
    return out + [("best_epoch", outcome["best_epoch"], 0)] if "best_epoch" in outcome else out


def metric_names(classes: list[str]) -> list[str]:
    """MLflow refuses most punctuation and many scripts. A changed name gets its number, to stay unique."""
    safe = [re.sub(r"[^\w\- ]", "_", unicodedata.normalize("NFC", name))[:100] for name in classes]
    return [name if name == classes[i] else f"{name}.{i}" for i, name in enumerate(safe)]
