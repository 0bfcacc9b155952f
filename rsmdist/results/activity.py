"""Whether a driver is at work on a sweep, and on which points.

A run leaves a mark from its start until MLflow has seen its end. So a mark without a driver says
that the mirror is behind.
"""

import json
from contextlib import suppress
from pathlib import Path

import filelock

from rsmdist.data.locations import write_atomically


def mark_of(workdir: Path, name: str) -> Path:
    return workdir / "sweeps" / f".{name}.live"


def lock_of(workdir: Path, name: str) -> Path:
    return workdir / "sweeps" / f"{name}.lock"


def leave_mark(workdir: Path, name: str, running: dict[str, float]) -> None:
    """`running` says when each point began."""
    mark, data = mark_of(workdir, name), json.dumps(running).encode()
    if not mark.exists() or mark.read_bytes() != data:
        write_atomically(mark, data)


def running_points(workdir: Path, name: str) -> dict[str, float] | None:
    """None if no driver is at work."""
    with suppress(OSError, ValueError):
        running = json.loads(mark_of(workdir, name).read_bytes())
        try:
            with filelock.FileLock(lock_of(workdir, name), timeout=0.1):
                return None
        except filelock.Timeout:
            return running
    return None
