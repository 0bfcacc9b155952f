"""Large tables through the commands: how `plan` grows, and what `predict` holds in memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import Side, limit
from benchmarks.sweeps import command

CLASSES = 2000


def table(path, rows, classes):
    """Twenty words a row, of which five tell its class."""
    rng = np.random.default_rng(rows)
    labels = rng.integers(classes, size=rows)
    words = np.hstack(
        [rng.integers(5000, size=(rows, 15)), 2 * labels[:, None] + rng.integers(2, size=(rows, 5))]
    )
    with open(path, "w") as stream:
        stream.write("text,label\n")
        for row, label in zip(words, labels, strict=True):
            stream.write(f"w{' w'.join(map(str, row.tolist()))},c{label}\n")
    return path


def measured(*args, cwd):
    """Through a small parent, as a child's peak memory starts at its parent's."""
    code = "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); _, status, use = os.wait4(child.pid, 0); print(use.ru_maxrss); sys.exit(status != 0)"
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", code, sys.executable, "-m", "rsmdist", *map(os.fspath, args)],
        cwd=cwd,
    )
    return Side(time.perf_counter() - start, int(peak) / 1024)


def main(_voc):
    with tempfile.TemporaryDirectory() as name:
        folder, plans = Path(name), []
        for rows in (100_000, 1_000_000):
            command(
                "init", table(folder / f"{rows}.csv", rows, 20), "-o", f"{rows}.yaml", cwd=folder
            )
            plans.append(min(measured("plan", f"{rows}.yaml", cwd=folder) for _ in range(2)))
        limit("`plan`, 100,000 table rows", plans[0])
        limit("`plan`, 1,000,000 table rows", plans[1], round(12 * plans[0].seconds, 1))
        command("init", table(folder / "many.csv", 10 * CLASSES, CLASSES), cwd=folder)
        command(
            "run", "sweep.yaml", "model={hidden: 128, epochs: 1}", "finetune.epochs=1", cwd=folder
        )
        command("export", "many", "model", cwd=folder)
        for format_ in ("table", "csv", "json"):
            side = measured("predict", "model", "100000.csv", "--format", format_, cwd=folder)
            limit(f"`predict`, 100,000 rows, {CLASSES:,} classes, as {format_}", side)
