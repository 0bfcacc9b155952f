"""An MLflow client that calls nobody but the tracking server, and gives up quickly on a dead one."""

import logging
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import filelock

from rsmdist.errors import InputError, WorkError, redact
from rsmdist.results.ledger import Ledger

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # a repeated request could create a run twice
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
}


def local_uri(workdir: Path) -> str:
    return _sqlite_uri(workdir / "mlflow.db")


def _sqlite_uri(database: Path) -> str:
    """SQLAlchemy decodes the path. Only what has a meaning in a URI is encoded, to keep it legible."""
    return "sqlite:///" + re.sub("[%?#]", lambda sign: quote(sign[0]), str(database.absolute()))


def tracking_uri(ledger: Ledger, given: str | None) -> str:
    if given is None and "***" in (ledger.tracking_uri or ""):
        raise InputError(
            f"The credentials of {ledger.tracking_uri} are not stored. Pass the whole URI as --tracking-uri."
        )
    return given or ledger.tracking_uri or local_uri(ledger.workdir)


@contextmanager
def explaining(uri: str) -> Iterator[None]:
    """Whatever the server or its database raises, as one message."""
    try:
        yield
    except InputError, WorkError:
        raise
    except Exception as error:
        why = redact(str(error))[:300]
        if re.search("out-of-date database schema|Can't locate revision", why):
            why = (
                "Another version of MLflow made this database. If that was an older one, copy the "
                f"database and run `mlflow db upgrade {shlex.quote(uri)}`. Or move it away: "
                "`rsmdist sync` writes a sweep's runs anew."
            )
        elif re.search("disk image is malformed|file is not a database", why):
            why = "It is damaged. Move it away: `rsmdist sync` writes a sweep's runs anew."
        raise WorkError(redact(f"Cannot use MLflow at {uri}: {why}")) from None


def connect(uri: str, workdir: Path) -> MlflowClient:
    """For a process of rsmdist's own, as it changes the environment and the logging."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic", "urllib3"):  # their warnings quote URIs, credentials and all
        logging.getLogger(name).setLevel(logging.CRITICAL)
    database = workdir / "mlflow.db"
    if uri == local_uri(workdir):
        with filelock.FileLock(workdir / "mlflow.lock"):
            if not database.exists():
                _create(database)
    return MlflowClient(uri, registry_uri=uri)


@contextmanager
def unflushed() -> Iterator[None]:
    """Meanwhile SQLite does not wait for the disk, which takes a third of a run's writing.

    A kill does no harm, but a power cut may damage the database.
    """
    from sqlalchemy import Pool, event

    listeners = {
        "checkout": lambda database, *_: database.execute("PRAGMA synchronous = OFF"),
        "checkin": lambda database, *_: database and database.execute("PRAGMA synchronous = FULL"),
    }
    with ExitStack() as stack:
        for name, listener in listeners.items():
            event.listen(Pool, name, listener)
            stack.callback(event.remove, Pool, name, listener)
        yield


def _create(database: Path) -> None:
    """Under another name at first: a database killed halfway through its migrations never opens."""
    import sqlalchemy
    from mlflow.store.db.utils import _initialize_tables

    partial = database.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    engine = sqlalchemy.create_engine(_sqlite_uri(partial))
    with unflushed():
        _initialize_tables(engine)
    engine.dispose()
    partial.replace(database)
