"""A sweep's MLflow experiment: whose it is, where its artifacts are, and what it says of itself."""

import getpass
import json
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rsmdist.data.locations import is_uri
from rsmdist.results.leaderboard import summary
from rsmdist.results.ledger import Ledger
from rsmdist.store.stages import fingerprint
from rsmdist.tracking.client import local_uri
from rsmdist.tracking.runs import POINT
from rsmdist.tracking.view import VIEW_TAG, view_of

if TYPE_CHECKING:
    from mlflow import MlflowClient

OWNER, STATE, NOTE = "rsmdist.owner", "rsmdist.state", "mlflow.note.content"
NOTES = "rsmdist.notes"  # fingerprints of the last two descriptions that were not the user's


class Experiment:
    def __init__(self, client: MlflowClient, uri: str, ledger: Ledger) -> None:
        self.client, owner = client, _owner(ledger)
        folder = (ledger.workdir.absolute() / "artifacts").as_uri()
        location = folder if uri.startswith("sqlite:") else None
        tags = {OWNER: owner, "mlflow.experimentKind": "custom_model_development"}
        found = self._named(ledger.name, location, tags)
        if uri != local_uri(ledger.workdir) and not self._is_own(found, owner, ledger):
            found = self._named(f"{ledger.name} ({owner[:8]})", location, tags)
        self.id, self.tags = found.experiment_id, dict(found.tags)
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(self.id)
        self._tag(tags)
        former = found.artifact_location
        if location and former != location and re.fullmatch("file:.*/artifacts", former):
            if uri == local_uri(ledger.workdir):  # the whole database came along
                _relocate(uri, former, location, "%")
            elif OWNER in found.tags and not Path.from_uri(former).parent.exists():
                _relocate(uri, former, location, self.id)

    def describe(self, ledger: Ledger, superseded: bool) -> None:
        """A description of the user's own stays. `superseded` says whether any run is."""
        tags = {STATE: ledger.state, VIEW_TAG: json.dumps(view_of(ledger, superseded))}
        note = re.sub(r"[\\`*\[\]<>!~]", r"\\\g<0>", " ".join(summary(ledger)))[:2000]
        old = self.tags.get(NOTE, "")
        if note != old and (not old or fingerprint(old) in self.tags.get(NOTES, "")):
            tags |= {NOTES: f"{fingerprint(old)} {fingerprint(note)}", NOTE: note}
        self._tag(tags)

    def _named(self, name: str, location: str | None, tags: dict[str, str]) -> Any:
        if not (found := self.client.get_experiment_by_name(name)):
            try:
                found = self.client.get_experiment(
                    self.client.create_experiment(name, location, tags)
                )
            except Exception:
                if not (found := self.client.get_experiment_by_name(name)):  # or another was first
                    raise
        return found

    def _is_own(self, found: Any, owner: str, ledger: Ledger) -> bool:
        """One without an owner was made by hand or by an earlier release, and its runs tell."""
        if OWNER in found.tags:
            return found.tags[OWNER] == owner
        current = f"tags.`{POINT}` != '' and tags.superseded = 'false'"
        runs = self.client.search_runs([found.experiment_id], current, max_results=100)
        points = {run.data.tags[POINT] for run in runs}
        return not points or any(row.id in points for row in ledger.rows)

    def _tag(self, tags: dict[str, str]) -> None:
        for name, value in tags.items():
            if self.tags.get(name) != value:
                self.client.set_experiment_tag(self.id, name, value)
                self.tags[name] = value


def _owner(ledger: Ledger) -> str:
    """The same after a move, and for a job that starts afresh on a remote store."""
    if is_uri(store := ledger.store_location or ""):
        with suppress(KeyError, OSError):  # a container's user may have no name
            return fingerprint([store.rstrip("/"), getpass.getuser()])
        return fingerprint([store.rstrip("/")])
    place = socket.gethostname(), (ledger.workdir / "sweeps").stat().st_ino
    return ledger.origin or fingerprint(place)


def _relocate(uri: str, former: str, location: str, ids: str) -> None:
    """MLflow stores absolute places, and has no call that changes one. `ids` is a pattern of SQL's."""
    import sqlalchemy

    chosen = "artifact_location = :old AND experiment_id LIKE :ids"
    statements = (
        "UPDATE runs SET artifact_uri = :new || '/' || run_uuid || '/artifacts' WHERE experiment_id"
        f" IN (SELECT experiment_id FROM experiments WHERE {chosen})",
        f"UPDATE experiments SET artifact_location = :new WHERE {chosen}",
    )
    values = {"old": former, "new": location, "ids": ids}
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).begin() as database:
        for statement in statements:
            database.execute(sqlalchemy.text(statement), values)
