"""What a grid point's MLflow run holds."""

import math
import re
import struct
import time
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from rsmdist.errors import counted
from rsmdist.metrics.retrieval import RECALLS
from rsmdist.records import Record
from rsmdist.results.leaderboard import show_mean
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import label, short_name, show, varying
from rsmdist.results.rows import Row, Standing, seed_statistics
from rsmdist.store.progress import read_notes
from rsmdist.store.stages import Stage, fingerprint

POINT, ORDER, SUPERSEDED = "rsmdist.point", "standing", "superseded"
OUTCOME = "rsmdist.outcome"  # differs when a point has been scored again
STATUSES = {"running": "RUNNING", "failed": "FAILED", "stopped": "KILLED"}  # or else FINISHED
STAR = "★ "
# MLflow's compare page starts on the first params and the first metric, so the swept settings
# and the score are there once more, behind a sign that sorts first.
FIRST = "_"
SCORE = f"{FIRST}score"


class Series(NamedTuple):
    """A metric's values, which came about evenly over a span of time."""

    steps: Sequence[int]
    values: Sequence[float]
    since: float
    until: float


class Run(NamedTuple):
    status: str
    params: dict[str, str]
    tags: dict[str, str]  # an empty one need not exist
    metrics: dict[str, Series]
    began: float
    seconds: float | None  # of its own work, if that is known
    ended: float | None


class Runs:
    """Of a ledger as it is now."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.classes = ledger, metric_names(ledger.classes)
        self.names = varying(ledger.rows)
        self.swept = swept_params(ledger.rows, self.names)
        self.winner = None if ledger.running else ledger.winner

    def of(self, row: Row, group: list[Row], standing: Standing) -> Run:
        """`group` has the row's seeds, in the leaderboard's order."""
        ledger, outcome = self.ledger, row.outcome or {}
        status = "stopped" if row.shown_status == "pending" else row.shown_status
        scores, worker = row.metrics | seed_statistics(group), outcome.get("worker", {})
        lead = show_mean(scores, ledger.metric, ledger.goal) if status == "finished" else status
        lead = STAR * (row is self.winner) + lead.replace(" ", "")
        tags = {
            "mlflow.runName": f"{lead} · {label(row, self.names)}"[:240],
            POINT: row.id,
            OUTCOME: fingerprint(outcome["metrics"]) if "metrics" in outcome else "",
            ORDER: _sortable([*standing, group.index(row)]),
            "status": status,
            "selection": ledger.selection,
            "winner": show(row is self.winner),
            SUPERSEDED: "false",
            "error": (row.error or "")[:2000],
            "reason": self._reason(row, status),
            "data_fingerprint": ledger.data_fingerprint,
            "code_version": outcome.get("code_version", ledger.code_version),
        } | {name: worker.get(name, "") for name in ("device", "note")}
        params = {name: show(value)[:2000] for name, value in row.resolved.items()}
        params |= {own: params[name] for name, own in self.swept.items() if name in params}
        if ledger.metric in scores:
            scores = {SCORE: scores.get(f"{ledger.metric}_mean", scores[ledger.metric])} | scores
        spent = [value for name, value in row.metrics.items() if name.startswith("seconds_")]
        seconds, ended = sum(spent) if spent else None, worker.get("ended")
        began = (row.running and row.began) or (ended or time.time()) - (seconds or 0)
        metrics = self._so_far(row) if row.running else self._final(row, scores, began)
        return Run(STATUSES.get(status, "FINISHED"), params, tags, metrics, began, seconds, ended)

    def _final(self, row: Row, scores: dict[str, float], began: float) -> dict[str, Series]:
        outcome = row.outcome or {}
        for prefix, own in (("test", outcome), ("refit_test", row.refit_outcome or {})):
            pairs = zip(self.classes, own.get("class_ap", ()), strict=False)
            scores |= {f"{prefix}_ap/{name}": ap for name, ap in pairs if ap is not None}
        if "best_epoch" in outcome:
            scores["best_epoch"] = outcome["best_epoch"]
        pretrained = began + scores.get("seconds_pretraining", 0)
        tuned = pretrained + scores.get("seconds_finetuning", 0)
        ended = tuned + scores.get("seconds_scoring", 0)
        out = {n: Series([0], [v], ended, ended) for n, v in scores.items() if math.isfinite(v)}
        if precisions := outcome.get("recall_curve"):
            steps = [round(1000 * recall) for recall in RECALLS]
            out["test_precision_by_recall_permille"] = Series(steps, precisions, ended, ended)
        for name, values in outcome.get("curves", {}).items():
            span = (pretrained, tuned) if name.startswith("finetune") else (began, pretrained)
            out[name] = _curve(name, values, *span)
        return out

    def _so_far(self, row: Row) -> dict[str, Series]:
        model, out = row.scores.model, {}
        # A run of pre-training may go on past this point's epochs.
        lengths = {layer.run.key: layer.epochs + 1 for layer in model.stack} | {model.key: None}
        for key, length in lengths.items():
            if note := self._notes.get(key):
                for name, values in note["curves"].items():
                    out[name] = _curve(name, values[:length], row.began or 0, note["at"])
        return out

    @cached_property
    def _notes(self) -> dict[str, Record]:
        return read_notes(self.ledger.store)

    def _reason(self, row: Row, status: str) -> str:
        if status == "pruned":
            epochs = counted(self._reached[row.scores.model.stack[0].run], "epoch")
            return f"Pruned after {epochs}: its trial was not among the best there."
        return "The sweep stopped first. Run it again to continue." * (status == "stopped")

    @cached_property
    def _reached(self) -> dict[Stage, int]:
        """The epochs at which each run of pre-training was last scored."""
        reached: dict[Stage, int] = defaultdict(int)
        for row in self.ledger.rows:
            for layer in row.scores.model.stack[:1] if row.outcome else ():
                reached[layer.run] = max(reached[layer.run], layer.epochs)
        return reached


def swept_params(rows: list[Row], names: list[str]) -> dict[str, str]:
    """Their second names. `names` always has the kind, swept or not."""
    one_kind = len({row.params["model.kind"] for row in rows}) < 2
    return {name: FIRST + short_name(name) for name in names[one_kind:]}


def _curve(name: str, values: list[float], since: float, until: float) -> Series:
    first = int(name == "finetune_loss")  # the others have a value from before training
    return Series(range(first, first + len(values)), values, since, until)


def _sortable(parts: Sequence[float | str]) -> str:
    """Text that sorts as `parts` do. Unlike a rank, it mostly stays when other points finish."""

    def text(part: float | str) -> str:
        if isinstance(part, str):
            return part.ljust(8, "0")
        (bits,) = struct.unpack(">Q", struct.pack(">d", part + 0.0))  # no negative zero
        return f"{bits ^ (2**64 - 1 if part < 0 else 2**63):016x}"

    return "".join(map(text, parts))


def metric_names(classes: list[str]) -> list[str]:
    """MLflow refuses most punctuation and many scripts. A changed name gets its number, to stay unique."""
    safe = [re.sub(r"[^\w\- ]", "_", unicodedata.normalize("NFC", name))[:100] for name in classes]
    return [name if name == classes[i] else f"{name}.{i}" for i, name in enumerate(safe)]
