"""Training that picks up from its last checkpoint."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from rsmdist.models.stacking import Trainer
from rsmdist.records import Record
from rsmdist.store.store import EPOCHS, MissingError, Store

INTERVAL = 20.0  # seconds between checkpoints


class Resumable[T: Trainer]:
    """Checkpoints are `FOLDER/EPOCHS` if they are results, and `FOLDER/EPOCHS-partial` otherwise."""

    def __init__(self, store: Store, folder: str, trainer: T, tick: Callable[[], None]) -> None:
        self.store, self.folder, self.trainer, self.tick = store, folder, trainer, tick
        self.seconds, self._saved_at = 0.0, time.monotonic()
        self._partial: str | None = None

    def catch_up(self, until: int) -> None:
        """Jump to the furthest whole checkpoint that is not past `until`."""
        names = self.store.children(self.folder, EPOCHS)
        found = [(int(name.rpartition("/")[2].partition("-")[0]), name) for name in names]
        for epochs, name in sorted(found, reverse=True):
            if self.trainer.epochs_done < epochs <= until:
                with suppress(MissingError):
                    state = self.store.read(name)
                    self.trainer.restore(state)
                    self.seconds = state["seconds"]
                    self._partial = name if name.endswith("-partial") else self._partial
                    return

    def advance(self, until: int, deadline: float = math.inf) -> bool:
        """Train, and say whether `until` was reached before the deadline."""
        while self.trainer.epochs_done < until:
            if (start := time.monotonic()) > deadline:
                return False
            self.tick()
            self.trainer.epoch()
            self.seconds += time.monotonic() - start
            if time.monotonic() - self._saved_at > INTERVAL and self.trainer.epochs_done < until:
                name = f"{self.folder}/{self.trainer.epochs_done}-partial"
                self._save(name)
                self._partial = name
        return True

    def finish(self, until: int) -> T:
        self.catch_up(until)
        self.advance(until)
        return self.trainer

    def keep(self) -> Record:
        return self._save(f"{self.folder}/{self.trainer.epochs_done}")

    def tidy(self) -> None:
        """Drop the partial checkpoint, once something later is safely stored."""
        if self._partial:
            self.store.remove(self._partial)
        self._partial = None

    def _save(self, name: str) -> Record:
        state = self.trainer.state() | {"seconds": self.seconds}
        self.store.write(name, state)
        self.tidy()
        self._saved_at = time.monotonic()
        return state
