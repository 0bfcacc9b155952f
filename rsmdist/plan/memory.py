"""The most memory that a worker needs for a grid point. `benchmarks.memory` measures the factors."""

from itertools import pairwise
from typing import NamedTuple

from rsmdist.models.kinds import columns_each
from rsmdist.plan.grid import Plan
from rsmdist.plan.points import CLASSIFYING, Point
from rsmdist.plan.sizes import Sizes
from rsmdist.store.stages import Stage

WORKER = 600e6  # bytes of Python, its libraries and chunks of rows
WORTH_COUNTING = 2e9  # bytes, from which the texts are read to learn a vocabulary's real size


class _Shape(NamedTuple):
    widths: list[int]  # of the wings
    labelled: int  # rows
    rows: int  # with the unlabelled ones
    classes: int


def peak_memory(plan: Plan, point: Point) -> int:
    """In bytes, for training and scoring the point, and for its refit."""
    return memory_for(plan.sizes, point.scores)


def memory_for(sizes: Sizes, scores: Stage) -> int:
    bound = _estimate(sizes, scores, exact=False)
    return bound if bound < WORTH_COUNTING else _estimate(sizes, scores, exact=True)


def _estimate(sizes: Sizes, scores: Stage, exact: bool) -> int:
    model, parts = scores.inputs["model"], sizes.corpus.parts
    train, labelled = model.inputs["train"], sizes.refit_rows(scores)
    rows = labelled + len(parts.unlabelled) * (1 + train.inputs["rows"].settings["mirror"])
    classes = len(sizes.corpus.dataset.classes) * (model.settings["objective"] in CLASSIFYING)
    shape, tested = _Shape(sizes.widths(train, exact), labelled, rows, classes), len(parts.test)
    counts = sizes.entries(train, exact) * (56 * rows + 16 * tested) + 32 * classes * (
        rows + tested
    )
    own = _network(model, shape) if "layer" in model.inputs else _baseline(model, shape)
    return int(WORKER + counts + own)


def _network(model: Stage, shape: _Shape) -> float:
    """A weight lies beside its moments, its stored copies and the bytes on their way to the store."""
    settings, runs, stage = model.settings, list[dict](), model.inputs.get("layer")
    while stage:
        runs.insert(0, stage.inputs["run"].settings)
        stage = stage.inputs["run"].inputs.get("below")
    wings = zip(runs[0]["encoding"]["units"], shape.widths, strict=True)
    hidden = [run["pretraining"]["hidden"] for run in runs]
    units = [sum(columns_each(name) * width for name, width in wings), *hidden, shape.classes]
    weights = sum(below * above for below, above in pairwise(units))
    steps = runs[0]["pretraining"], settings.get("finetuning", {})
    batch = min(shape.rows, max(step.get("batch_size", 0) for step in steps))
    unrolled = settings["kind"] == "autoencoder"
    each = (64 if runs[0]["pretraining"]["optimizer"] == "adam" else 52) + 8 * unrolled
    codes = (6 if "finetuning" in settings else 12) * shape.rows * sum(hidden)
    return (
        each * weights
        + codes
        + (24 if unrolled else 10) * batch * sum(units)
        + _head(model, shape, hidden[-1])
    )


def _head(model: Stage, shape: _Shape, codes: int) -> float:
    """The copies that a linear SVM makes of the codes."""
    return 28 * shape.labelled * codes if model.settings.get("c") else 0


def _baseline(model: Stage, shape: _Shape) -> float:
    width, rows, hidden = sum(shape.widths), shape.labelled, model.settings.get("hidden", 0)
    return {
        "svm": 16 * width * shape.classes,
        "logistic": 250 * width * shape.classes,
        "kernel-svm": 16 * rows * (rows + width),
        "mlp": 48 * hidden * (width + shape.classes),
        "lda": hidden * (56 * width + 16 * shape.rows) + _head(model, shape, hidden),
    }[model.settings["kind"]]
