"""The most memory that a worker needs for a grid point. `benchmarks.memory` measures the factors."""

from itertools import pairwise

from rsmdist.models.learner import Shape
from rsmdist.models.networks import Unrolling, finetuning_of
from rsmdist.models.unit_names import columns_each
from rsmdist.plan.sizes import Sizes
from rsmdist.store.graph import ModelStage, ScoresStage

WORKER = 600e6  # bytes of Python, its libraries and chunks of rows
WORTH_COUNTING = 2e9  # bytes, from which the texts are read to learn a vocabulary's real size


def peak_memory(sizes: Sizes, scores: ScoresStage) -> int:
    """In bytes, for training and scoring the point, and for its refit."""
    if ranked := scores.model.ranked:
        return max(peak_memory(sizes, own) for own in ranked)  # they train one after the other
    bound = _estimate(sizes, scores, exact=False)
    return bound if bound < WORTH_COUNTING else _estimate(sizes, scores, exact=True)


def _estimate(sizes: Sizes, scores: ScoresStage, exact: bool) -> int:
    model, labelled, tested = scores.model, sizes.refit_rows(scores), scores.counts.rows.count
    rows = labelled + len(sizes.corpus.parts.unlabelled) * (1 + model.train.rows.mirror)
    classes = len(sizes.corpus.dataset.classes) * (model.goal.task == "classes")
    shape = Shape(sizes.widths(model.train, exact), labelled, rows, classes)
    counts = sizes.entries(model.train, exact) * (56 * rows + 16 * tested)
    own = _network(model, shape) if model.layer else model.learner.memory(shape)
    return int(WORKER + counts + 32 * classes * (rows + tested) + own)


def _network(model: ModelStage, shape: Shape) -> float:
    """A weight lies beside its moments, its stored copies and the bytes on their way to the store."""
    first, tuning = model.stack[0].run, finetuning_of(model.learner)
    hidden = [layer.run.pretraining.hidden for layer in model.stack]
    wings = zip(first.encoding.units, shape.widths, strict=True)
    units = [sum(columns_each(name) * width for name, width in wings), *hidden, shape.classes]
    weights = sum(below * above for below, above in pairwise(units))
    batch = min(shape.rows, max(first.pretraining.batch_size, tuning.batch_size if tuning else 0))
    unrolled = isinstance(model.learner, Unrolling)
    each = (64 if first.pretraining.optimizer == "adam" else 52) + 8 * unrolled
    codes = (6 if tuning else 12) * shape.rows * sum(hidden)
    copies = 28 * shape.labelled * hidden[-1] if unrolled and shape.classes else 0  # the SVM's
    return each * weights + codes + copies + (24 if unrolled else 10) * batch * sum(units)
