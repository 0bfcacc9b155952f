"""A model stage's data, as the kinds of model take it."""

from functools import partial

from rsmdist.kernels.rows import Rows
from rsmdist.models.learner import Counts, Part, Task
from rsmdist.models.stacking import Trainer
from rsmdist.models.weighing import balanced
from rsmdist.store.checkpoints import Resumable
from rsmdist.store.graph import ModelStage
from rsmdist.work.workshop import Workshop


class StageTask(Task):
    def __init__(self, shop: Workshop, stage: ModelStage) -> None:
        self.shop = shop
        self.stage = stage
        self.seed, self.emphasis = stage.seed, stage.emphasis
        self.stop_after = stage.stop_after
        self.resumable: Resumable | None = None
        if stage.labels:
            self.labels, self.classes = shop.labels(stage.labels), stage.labels.classes
        if stage.balance:
            self.weights = balanced(self.labels, stage.balance)
        if stage.early_stopping and stage.judge_labels and (measure := stage.goal.measure):
            self.judge = partial(measure, shop.labels(stage.judge_labels))
        if stage.layer:
            self.stack, self.encoding = shop.stack(stage.layer), shop.encoding(stage.layer.run)

    def counts(self, part: Part) -> Counts:
        return self.shop.counts(self.stage.inputs[part])

    def rows(self, *parts: Part) -> Rows:
        return self.shop.rows(self.encoding, *(self.stage.inputs[part] for part in parts))

    def finish(self, trainer: Trainer, epochs: int) -> None:
        self.resumable = self.shop.resumable(self.stage, trainer)
        self.resumable.finish(epochs)
