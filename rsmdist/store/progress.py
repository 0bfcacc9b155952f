"""The curves of stages that are still training, which workers leave for the driver to show."""

import time
from collections.abc import Callable
from contextlib import suppress

from rsmdist.records import Record
from rsmdist.store.stages import Stage
from rsmdist.store.store import KEY, Store

INTERVAL = 3.0  # seconds between notes, so a short stage writes none
Curves = dict[str, list[float]]


class Notes:
    """Nothing depends on them, so a failure to write one is none of the stage's."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._latest: tuple[Stage | None, float] = None, 0.0
        self._written: set[Stage] = set()

    def offer(self, stage: Stage, curves: Callable[[], Curves]) -> None:
        if stage != self._latest[0]:
            self._latest = stage, time.monotonic()
        elif time.monotonic() - self._latest[1] > INTERVAL:
            self._latest = stage, time.monotonic()
            self._written.add(stage)
            with suppress(OSError):
                self.store.write(f"progress/{stage.key}", {"curves": curves(), "at": time.time()})

    def withdraw(self) -> None:
        while self._written:
            with suppress(OSError):
                self.store.remove(f"progress/{self._written.pop().key}")


def read_notes(store: Store) -> dict[str, Record]:
    """By the key of their stage."""
    notes = store.each(store.meta, store.children("progress", KEY))
    return {name.removeprefix("progress/"): note for name, note in notes.items() if note}
