"""An estimator's data, as the kinds of model take it."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import torch

from rsmdist.data.labels import learnable
from rsmdist.kernels.matrices import Matrix
from rsmdist.kernels.rows import Rows, to_rows
from rsmdist.models.encoding import encoding_for
from rsmdist.models.learner import Counts, Learner, Part, Task
from rsmdist.models.settings import Pretraining, Scaling
from rsmdist.models.stacking import Trainer, next_layer, train

FOLDS, ENOUGH = 5, 600  # held-out rows for a temperature


class MemoryTask(Task):
    embedded: int | None = None

    def __init__(
        self, parts: dict[str, Matrix], widths: list[int], seed: int, device: torch.device
    ) -> None:
        self.parts, self.widths, self.seed, self.device = parts, widths, seed, device
        both = [sp.csr_array(parts[name]) for name in ("train", "unlabelled") if name in parts]
        parts["seen"] = sp.vstack(both, format="csr") if len(both) > 1 else parts["train"]
        self._rows: dict[int, Rows] = {}

    def counts(self, part: Part) -> Counts:
        return Counts(sp.csr_array(self.parts[part]), self.widths, self.embedded)

    def rows(self, *parts: Part) -> Rows:
        if id(matrix := self.parts[parts[0] if len(parts) == 1 else "seen"]) not in self._rows:
            self._rows[id(matrix)] = to_rows(self.encoding.apply(matrix), self.device)
        return self._rows[id(matrix)]

    def finish(self, trainer: Trainer, epochs: int) -> None:
        train(trainer, epochs)

    def pretrain(self, scaling: Scaling, stack: Sequence[Pretraining]) -> None:
        self.encoding, self.stack = encoding_for(scaling, self.counts("seen")), []
        for settings in stack:
            below, wings = [model.layer for model in self.stack], self.encoding.visible
            trainer = next_layer(below, self.rows("seen"), wings, settings, self.seed)
            self.stack.append(train(trainer, settings.epochs).model)


def cross_validated(learner: Learner, task: MemoryTask) -> tuple[np.ndarray, np.ndarray]:
    """Labels and held-out scores, of as many folds as give enough rows. They share the pre-training."""
    counts, weights = task.parts["train"], task.weights
    order = np.random.default_rng(task.seed).permutation(len(task.labels))
    order = order if weights is None else order[weights[order] > 0]
    more = {name: own for name, own in task.parts.items() if name == "unlabelled"}
    labels, scores = [], list[np.ndarray]()
    for held in np.array_split(order, FOLDS)[: math.ceil(ENOUGH * FOLDS / len(order))]:
        rest = np.setdiff1d(order, held)
        own = MemoryTask({"train": counts[rest]} | more, task.widths, task.seed, task.device)
        own.encoding, own.stack, own.stop_after = task.encoding, task.stack, task.stop_after
        own.embedded, own.emphasis = task.embedded, task.emphasis
        own.labels, own.classes = task.labels[rest], task.classes
        own.weights = task.truth.weights_of(rest)
        scores.append(learner.fit(own).model.scores(counts[held]))
        truth = task.labels[held]
        labels.append(learnable(truth, own.labels) if truth.ndim == 2 else truth)
    return np.concatenate(labels), np.concatenate(scores)
