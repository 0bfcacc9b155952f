"""The MLflow server on loopback, opened on a sweep's leaderboard."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rsmdist.errors import InputError, WorkError, redact
from rsmdist.results.ledger import Ledger
from rsmdist.tracking.client import DEFAULTS, connect, explaining
from rsmdist.tracking.experiments import STATE, Experiment
from rsmdist.tracking.upkeep import sync
from rsmdist.tracking.view import VIEW

PATIENCE = 120  # seconds


@contextmanager
def leaderboard(
    ledger: Ledger, uri: str, port: int | None
) -> Iterator[tuple[str, subprocess.Popen | None]]:
    """The page's address, and the server that was started for it unless MLflow is remote."""
    with explaining(uri):
        experiment = Experiment(connect(uri, ledger.workdir), uri, ledger)
        if STATE not in experiment.tags:  # it is new, or an earlier release wrote it
            if ledger.running:
                experiment.describe(ledger, superseded=True)
            else:
                sync(Ledger.load(ledger.workdir, ledger.name), uri)
    page = f"/#/experiments/{experiment.id}/runs?workflowType=machine_learning"
    if uri.startswith(("http://", "https://")):
        page += f"&viewStateShareKey={VIEW}"
        yield redact(uri).replace("***@", "").rstrip("/") + page, None
        return
    with serving(uri, port) as (address, process):
        yield address + page, process


@contextmanager
def serving(uri: str, port: int | None) -> Iterator[tuple[str, subprocess.Popen]]:
    """A server's address and process, once it answers. Without a port: 5000, or any free one."""
    if not hasattr(os, "killpg"):  # the server's own children would outlive it
        raise InputError(
            "rsmdist cannot stop an MLflow server on this system, so it starts none. "
            f'Run `mlflow server --backend-store-uri "{redact(uri)}"` yourself.'
        )
    address = f"http://127.0.0.1:{(port := _free_port(port))}"
    options = "--host=127.0.0.1", f"--port={port}", "--no-access-log"
    command = [sys.executable, "-m", "uvicorn", *options, "rsmdist.tracking.server:app"]
    # In the environment, as a command line shows its credentials to every user.
    settings = {**os.environ, **DEFAULTS, "MLFLOW_TRACKING_URI": uri}
    settings["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        process = subprocess.Popen(
            command, env=settings, cwd=folder, stdout=log, stderr=log, start_new_session=True
        )
        try:
            deadline = time.monotonic() + PATIENCE
            while not _answers(address):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise WorkError(f"The MLflow server did not start: {log.read()[-500:]}")
                time.sleep(0.2)
            yield address, process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [5000, 0]:
        with suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"Port {wanted} is in use or not allowed. Choose another with --port.")


def _answers(address: str) -> bool:
    with suppress(OSError):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{address}/health", timeout=2).close()
        return True
    return False
