"""The process that writes a driver's sweeps to MLflow, one after another.

So MLflow's imports and writes never hold the driver's interpreter, and its settings never enter the
caller's environment. Each message on stdin has a ledger with the rows that changed. One that is not
`running` is a sweep's last, and is answered on stdout. When stdin ends, the driver has stopped.
"""

import gc
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rsmdist.results.ledger import Ledger
    from rsmdist.results.rows import Row

PASS, REST, RETRY_AFTER = 2.0, 1.0, 10.0  # seconds


class Follower:
    def __init__(self) -> None:
        self.inbox = queue.SimpleQueue[bytes]()
        self.orphaned, self.writing = threading.Event(), threading.Lock()
        self.rows: dict[str, Row] = {}
        self.ledger: Ledger
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        """Always, so that the driver never waits."""
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.inbox.put(pickle.load(sys.stdin.buffer))
        self.orphaned.set()
        self.inbox.put(b"")
        with self.writing:
            os._exit(0)

    def follow(self) -> str:
        """One sweep to its end. Gives why MLflow is behind, if it is."""
        from rsmdist.errors import InputError, WorkError

        self.rows = {}
        self._take(self.inbox.get())
        with self.writing:
            while True:
                last = not self.ledger.running
                try:
                    self._mirror()
                    return ""
                except (InputError, WorkError) as error:
                    if last:
                        return str(error)
                self._wait(RETRY_AFTER)

    def _mirror(self) -> None:
        from rsmdist.tracking.mirror import mirroring

        with mirroring(self.uri, self.ledger) as mirror:
            rest = 0.0
            while self._wait(rest):
                mirror.sync(self.ledger, enough := _timer(PASS))
                rest = 0 if enough() else REST
            mirror.catch_up(self.ledger, self.orphaned.is_set)

    def _wait(self, seconds: float) -> bool:
        """Take the messages of that long, and say whether the sweep still runs."""
        end = time.monotonic() + seconds
        with suppress(queue.Empty):
            while self.ledger.running:
                self._take(self.inbox.get(timeout=max(0, end - time.monotonic())))
        return self.ledger.running

    def _take(self, message: bytes) -> None:
        if message:
            self.uri, ledger, environment, folder = pickle.loads(message)
            if not self.rows:
                os.environ.clear()
                os.environ.update(environment)
                os.chdir(folder)
            self.rows |= {row.id: row for row in ledger.rows}
            self.ledger = replace(ledger, rows=list(self.rows.values()))
            return
        self.ledger.running = False
        for row in (row for row in self.ledger.rows if row.running):
            row.began = None
            row.refresh(self.ledger.store)


def _timer(seconds: float) -> Callable[[], bool]:
    """Whether the time is up, counted from the first call: ranking many points takes long."""
    start = cache(time.monotonic)
    return lambda: start() + seconds < time.monotonic()


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # whatever a library prints is no answer
    follower, engines = Follower(), set[Any]()
    gc.disable()  # the imports make many objects and no garbage
    import mlflow.pyfunc  # noqa: F401
    import sqlalchemy

    import rsmdist.tracking.mirror  # noqa: F401

    gc.freeze()
    gc.enable()
    sqlalchemy.event.listen(sqlalchemy.Engine, "engine_connect", lambda c: engines.add(c.engine))
    while not follower.orphaned.is_set():
        failure = follower.follow()
        while engines:  # by the next sweep, another file may have the database's name
            engines.pop().dispose()
        pickle.dump(failure, answers)


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(0)  # Python could not close stdin while a thread reads it
