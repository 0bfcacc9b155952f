"""An estimator's data, as the kinds of model take it."""

from collections.abc import Sequence

import scipy.sparse as sp
import torch

from rsmdist.kernels.matrices import Matrix
from rsmdist.kernels.rows import Rows, to_rows
from rsmdist.models.encoding import encoding_for
from rsmdist.models.learner import Counts, Part, Task
from rsmdist.models.settings import Pretraining, Scaling
from rsmdist.models.stacking import Trainer, next_layer, train


class MemoryTask(Task):
    def __init__(
        self, parts: dict[str, Matrix], widths: list[int], seed: int, device: torch.device
    ) -> None:
        self.parts, self.widths, self.seed, self.device = parts, widths, seed, device
        both = [sp.csr_array(parts[name]) for name in ("train", "unlabelled") if name in parts]
        parts["seen"] = sp.vstack(both, format="csr") if len(both) > 1 else parts["train"]
        self._rows: dict[int, Rows] = {}

    def counts(self, part: Part) -> Counts:
        return Counts(sp.csr_array(self.parts[part]), self.widths)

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
