"""What users wait for: epochs on each kind of CPU, a grid, a tiny point and the first demo."""

import os
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.measure import Side, compare, in_a_fresh_process, limit
from benchmarks.shapes import made_up
from benchmarks.training import epochs_in_turn, train_ours

TARGETS = {
    "AVX2 alone": {"retrieval": 8, "documents": 7, "images": 3.5},
    "AVX-512": {"retrieval": 10, "documents": 8, "images": 4},
}
HELD_TO_AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2,+f16c",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
LONG_ROWS = "rows of 50,000 tokens"


def ours_and_numpys(workload):
    """NumPy's trainer is the faster of the yardstick's two on every shape."""
    from benchmarks.yardstick import WORKLOADS, load_counts, train_numpy

    if workload == LONG_ROWS:
        counts, settings = made_up(512, 4000, 50_000), (700, 128, 1e-7)
    else:
        name, *settings = WORKLOADS[workload]
        counts = load_counts(name)
    return epochs_in_turn(counts, settings, {train_ours: 4, train_numpy: 1})


def epoch_row(title, workload, target):
    ours, theirs = map(Side, in_a_fresh_process(ours_and_numpys, workload))
    compare(f"RSM epoch, {title}", ours, {"NumPy": theirs}, target)


def epochs():
    from rsmdist.kernels.cpu.simd import AVX512

    ways = {"AVX2 alone": HELD_TO_AVX2, "AVX-512": {}} if AVX512 else {"AVX2 alone": {}}
    for cpu, variables in ways.items():
        with mock.patch.dict(os.environ, variables):
            for workload, target in TARGETS[cpu].items():
                epoch_row(f"{cpu}, `{workload}`", workload, target)
    if not AVX512:
        print("| RSM epoch, AVX-512 | This CPU lacks it | | | |")
    epoch_row(LONG_ROWS, LONG_ROWS, 3)


def sweeps():
    from benchmarks.grid import against_stock_tune
    from benchmarks.sweeps import timed, tiny_points

    against_stock_tune()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed(1, "run", tiny_points(folder, 10), "--workdir", "compiling", cwd=folder)
        whole = timed(1, "run", tiny_points(folder, 500), cwd=folder)
        limit("Each of 500 tiny points, start-up included", Side(whole.seconds / 500), 0.025)
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
            for title in ("with no kernel compiled", "in another work folder"):
                limit(f"The demo, {title}", timed(1, "demo", "--workdir", title, cwd=folder))


def main(_voc):
    epochs()
    sweeps()
