"""MLflow as a mirror of the store. Repeating a write changes nothing."""

import json
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rsmdist.progress import say
from rsmdist.results.ledger import Ledger
from rsmdist.tracking.client import connect, local_uri
from rsmdist.tracking.runs import OUTCOME, POINT, STATE, SUPERSEDED, Run, runs_of

if TYPE_CHECKING:
    from mlflow import MlflowClient

VIEW = "rsmdist"
RETRY_AFTER = 10  # seconds


class Mirror:
    def __init__(self, uri: str, ledger: Ledger) -> None:
        self.client: MlflowClient = connect(uri, ledger.workdir)
        self.stopping = False
        self.experiment = experiment_for(self.client, uri, ledger)
        self.known: dict[str, tuple[str, dict[str, str]]] = {}  # each point's run and its tags
        self._seen: dict[str, tuple] = {}  # each point's status and outcome, at its last sync
        token = None
        while True:
            page = self.client.search_runs(
                [self.experiment], order_by=["start_time ASC"], max_results=1000, page_token=token
            )
            for run in page:
                point = run.data.tags.get(POINT)
                if point in self.known:  # its creation was never confirmed
                    self.client.delete_run(run.info.run_id)
                elif point:
                    unfinished = {STATE: ""} if run.info.status == "RUNNING" else {}
                    self.known[point] = run.info.run_id, run.data.tags | unfinished
            if not (token := page.token):
                break

    def sync(self, ledger: Ledger) -> int:
        """Write what differs, and give the number of runs that did."""
        same = {r.id for r in ledger.rows if self._seen.get(r.id) == (r.status, r.outcome)}
        written = 0
        for row, run in runs_of(ledger, () if ledger.complete else same):
            if self.stopping:
                break
            if self.known.get(row.id, ("", {}))[1].get(STATE) != (state := run.state):
                self._write(row.id, run, state)
                written += 1
            self._seen[row.id] = row.status, row.outcome
        current = {row.id for row in ledger.rows}
        for point, (run_id, tags) in self.known.items():
            marked = tags.get(SUPERSEDED) == "true" and tags.get(STATE)
            if ledger.complete and point not in current and not marked:
                for name, value in (("winner", "false"), (SUPERSEDED, "true"), (STATE, SUPERSEDED)):
                    self.client.set_tag(run_id, name, value)
                    tags[name] = value
                if self.client.get_run(run_id).info.status == "RUNNING":
                    self.client.set_terminated(run_id, "KILLED")
        return written

    def _write(self, point: str, run: Run, state: str) -> None:
        from mlflow.entities import Metric, Param, RunTag

        tags = run.tags | {STATE: state}
        if self.known.get(point, ("", {}))[1].get(OUTCOME, tags[OUTCOME]) != tags[OUTCOME]:
            self.client.delete_run(self.known.pop(point)[0])  # MLflow cannot take back a value
        if point not in self.known:
            seconds = sum(value for name, value, _ in run.metrics if name.startswith("seconds_"))
            began = int(1000 * (time.time() - seconds))
            created = self.client.create_run(self.experiment, began, tags)
            self.known[point] = created.info.run_id, tags  # until it ends, it counts as unwritten
        run_id, old = self.known[point]
        # A fixed timestamp makes a repeated metric a no-op. Means change, and the latest must win.
        now = int(1000 * time.time())
        metrics = [
            Metric(name, value, now if name.endswith(("_mean", "_std")) else 1, step)
            for name, value, step in run.metrics
        ]
        while len(metrics) > 800:
            self.client.log_batch(run_id, metrics=[metrics.pop() for _ in range(800)])
        params = [Param(*pair) for pair in run.params.items()]
        changed = [RunTag(name, value) for name, value in tags.items() if old.get(name) != value]
        self.client.log_batch(run_id, metrics, params, changed)
        self.client.set_terminated(run_id, run.status)
        self.known[point] = run_id, tags


def experiment_for(client: "MlflowClient", uri: str, ledger: Ledger) -> str:
    found, tags = client.get_experiment_by_name(ledger.name), _experiment_tags(ledger)
    if found is None:
        folder = (ledger.workdir.absolute() / "artifacts").as_uri()
        local = folder if uri.startswith("sqlite:") else None
        return client.create_experiment(ledger.name, local, tags)
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    for name, value in tags.items():
        if found.tags.get(name) != value:
            client.set_experiment_tag(found.experiment_id, name, value)
    return found.experiment_id


def _experiment_tags(ledger: Ledger) -> dict[str, Any]:
    """MLflow's saved view, so that the page opens as a leaderboard. Its format is undocumented."""
    columns = [f"metrics.`{name}`" for name in ledger.shown_metrics]
    columns += [f"params.`model.{name}`" for name in ("kind", "hidden", "epochs")]
    columns.append("tags.`winner`")
    view = {
        "selectedColumns": columns,
        "orderByKey": f"metrics.`{ledger.metric}`",
        "orderByAsc": ledger.goal.falls,
        "searchFilter": f"tags.{SUPERSEDED} = 'false'",
    }
    kind = {"mlflow.experimentKind": "custom_model_development"}
    return {f"mlflow.sharedViewState.{VIEW}": json.dumps(view)} | kind


class LiveMirror:
    """Mirrors in the background, so that an outage delays only the mirror."""

    def __init__(self, uri: str | None, ledger: Ledger) -> None:
        self.uri, self.ledger = uri or local_uri(ledger.workdir), ledger
        self.mirror: Mirror | None = None
        self.failure: Exception | None = None
        self._changed, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True, name="rsmdist-mirror")
        self._changed.set()
        self._thread.start()

    def notify(self) -> None:
        self._changed.set()

    def close(self, hurry: bool) -> bool:
        """Catch up, or in a `hurry` only finish the run in hand. Gives whether MLflow is current."""
        if hurry and self.mirror:
            self.mirror.stopping = True
        self._closing.set()
        self._changed.set()
        self._thread.join(3 if hurry else None)
        if self.failure and not hurry:
            why = f"{type(self.failure).__name__}: {str(self.failure)[:200]}"
            cure = f"`rsmdist sync {self.ledger.name}` catches it up"
            say(f"MLflow is behind ({why}). Nothing is lost: {cure}.")
        return self.failure is None

    def _follow(self) -> None:
        while True:
            self._changed.wait()
            self._changed.clear()
            last = self._closing.is_set()
            try:
                self.mirror = self.mirror or Mirror(self.uri, self.ledger)
                rows = [replace(row) for row in self.ledger.rows]
                self.mirror.sync(replace(self.ledger, rows=rows))
                self.failure = None
            except Exception as error:  # whatever the server or its database can raise
                self.mirror, self.failure = None, error
                self._changed.set()
            if last:
                return
            self._closing.wait(RETRY_AFTER if self.failure else 1 + len(self.ledger.rows) / 1000)
