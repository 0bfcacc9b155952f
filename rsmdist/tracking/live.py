"""The driver's side of the live mirror. A process of its own does the writing; see `follower`."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Self

from rsmdist.results.activity import leave_mark
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import Row
from rsmdist.tracking.client import DEFAULTS, local_uri
from rsmdist.tracking.upkeep import say_behind

TICK = 0.5  # seconds
PARTING = 5  # seconds that a stopped sweep waits for its runs to close
_idle: dict[int, subprocess.Popen] = {}  # by parent; the next sweep need not import MLflow again


class LiveMirror:
    """Starts at once, so that MLflow is imported while the sweep is planned."""

    def __init__(self, uri: str | None) -> None:
        self.uri, self._sent, self._busy = uri, dict[str, Row](), False
        idle = _idle.pop(os.getpid(), None)
        self._process: Any = idle if idle and idle.poll() is None else _start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._busy or _idle.setdefault(os.getpid(), self._process) is not self._process:
            _dismiss(self._process)

    @contextmanager
    def following(self, ledger: Ledger) -> Iterator[None]:
        """Meanwhile the sweep's entry, its mark and MLflow keep up with the ledger's rows."""
        stop = threading.Event()
        thread = threading.Thread(target=self._follow, args=(ledger, stop), daemon=True)
        leave_mark(ledger.workdir, ledger.name, {})
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    @contextmanager
    def finishing(self, ledger: Ledger) -> Iterator[None]:
        """Meanwhile MLflow catches up. Then waits for it."""
        leave_mark(ledger.workdir, ledger.name, {})
        self._send(ledger, self._changes(ledger))
        yield
        try:
            failure, self._busy = pickle.load(self._process.stdout), False
        except EOFError:
            failure = "The process that writes to it has ended."
        if failure:
            say_behind(ledger.name, failure)

    def _follow(self, ledger: Ledger, stop: threading.Event) -> None:
        saved_at, unsaved = time.monotonic(), False
        while not stop.is_set():
            if (changes := self._changes(ledger)) or not self._busy:
                self._send(replace(ledger, running=True), changes)
                unsaved = True
            rows = list(self._sent.values())
            with suppress(OSError):  # the sweep itself will tell of a full disk
                running = {row.id: row.began for row in rows if row.began}
                leave_mark(ledger.workdir, ledger.name, running)
                if unsaved and time.monotonic() - saved_at > 1 + len(rows) / 100:
                    replace(ledger, rows=rows).save()
                    saved_at, unsaved = time.monotonic(), False
            stop.wait(TICK)

    def _changes(self, ledger: Ledger) -> list[Row]:
        changes = [replace(row) for row in ledger.rows if self._sent.get(row.id) != row]
        self._sent |= {row.id: row for row in changes}
        return changes

    def _send(self, ledger: Ledger, changes: list[Row]) -> None:
        uri, self._busy = self.uri or local_uri(ledger.workdir), True
        update = uri, replace(ledger, rows=changes), DEFAULTS | dict(os.environ), os.getcwd()
        with suppress(OSError):  # `finishing` will tell
            pickle.dump(pickle.dumps(update), self._process.stdin)
            self._process.stdin.flush()


def _start() -> subprocess.Popen:
    """In a session of its own, so that it can close the runs of a driver that was killed."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "rsmdist.tracking.follower"],
        env=DEFAULTS | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _dismiss(process: subprocess.Popen) -> None:
    with suppress(OSError):
        process.stdin.close()  # type: ignore[union-attr]
    with suppress(subprocess.TimeoutExpired):
        process.wait(PARTING)
    process.stdout.close()  # type: ignore[union-attr]


@atexit.register
def _dismiss_idle() -> None:
    if idle := _idle.pop(os.getpid(), None):
        _dismiss(idle)
