"""Each side of a comparison runs in a fresh process, so that its peak memory is its own."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock


class Side(NamedTuple):
    seconds: float
    megabytes: float | None = None
    remark: str = ""


def best_of(repeats, function, *args):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*args)
        times.append(time.perf_counter() - start)
    return min(times)


def _measured(function, *args):
    result = function(*args)
    seconds, remark = result if isinstance(result, tuple) else (result, "")
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return Side(seconds, int(peak) / 1024, remark)


def apart(function, *args):
    """`function` gives its seconds, perhaps with a remark."""
    return in_a_fresh_process(_measured, function, *args)


def in_a_fresh_process(function, *args):
    """With one thread."""
    limits = dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
        "1",
    )
    with (
        mock.patch.dict(os.environ, limits),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *args).result()


def _shown(side):
    memory = f", {side.megabytes:,.0f} MB" if side.megabytes else ""
    return f"{side.seconds:.3g} s{memory}{f', {side.remark}' if side.remark else ''}"


def compare(work, ours, peers, target=None):
    """One row, against the fastest of `peers`."""
    ratio = min(side.seconds for side in peers.values()) / ours.seconds
    verdict = "" if target is None else f"{target}x" + ("" if ratio >= target else ", missed")
    others = "; ".join(f"{name} {_shown(side)}" for name, side in peers.items())
    print(f"| {work} | {_shown(ours)} | {others} | **{ratio:.3g}x** | {verdict} |", flush=True)


def limit(work, ours, seconds=None):
    verdict = (
        "" if seconds is None else f"{seconds} s" + ("" if ours.seconds < seconds else ", missed")
    )
    print(f"| {work} | {_shown(ours)} | | | {verdict} |", flush=True)
