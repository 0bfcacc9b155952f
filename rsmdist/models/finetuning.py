"""Supervised training of pre-trained layers: the output layer alone, then all of them."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from rsmdist.kernels.generators import generator_for, generator_state, restore_generator
from rsmdist.kernels.rows import Rows
from rsmdist.kernels.threads import own_threads
from rsmdist.models.backprop import Descent
from rsmdist.models.layer import Layer, lay_out, visible_means
from rsmdist.models.network import Network
from rsmdist.models.settings import Finetuning
from rsmdist.models.targets import to_targets
from rsmdist.models.units import Bernoulli
from rsmdist.records import Record, prefixed, section

# Adam's first steps swing the outputs. A few validation rows can favour such a moment by chance, and
# a refit that stops there lands on another swing.
SETTLING_STEPS = 20


class Finetuner:
    """Its epochs are the output layer's own, followed by those of backpropagation.

    With a `judge`, `best` is the network that it scored highest (early stopping).
    """

    @own_threads()
    def __init__(
        self,
        pretrained: Sequence[Layer],
        rows: Rows,
        labels: np.ndarray,
        classes: int,
        settings: Finetuning,
        seed: int,
        judge: Callable[[Network], float] | None = None,
        row_weights: np.ndarray | None = None,
    ) -> None:
        self.settings, self.judge = settings, judge
        self.generator = generator_for(seed, "fine-tuning", rows.device)
        targets = to_targets(labels, classes, settings.label_smoothing, rows.device, row_weights)
        codes = rows
        for layer in pretrained:
            codes = layer.transform(codes)
        wings = lay_out([(pretrained[-1].units.name, codes.shape[1])])
        weights = torch.zeros(codes.shape[1], classes, device=rows.device)
        output = Layer(wings, Bernoulli(), weights, weights.new_zeros(classes))
        if settings.centred:
            output.bias, output.offsets = targets.prior_logits(), visible_means(wings, codes)[0]
        alone = settings.but(epochs=settings.output_epochs, input_dropout=settings.hidden_dropout)
        rate, momentum = settings.output_learning_rate, settings.output_momentum
        alone = alone.but(learning_rate=rate, momentum=momentum)
        layers = [*(layer.copy() for layer in pretrained), output]
        self.alone = Descent([output], codes, targets, alone, self.generator, "The output layer")
        self.whole = Descent(layers, rows, targets, settings, self.generator, "Fine-tuning")
        self.network = self.best = Network(layers, logits=True)
        self.scores: list[float] = []  # the judge's, from before backpropagation
        self.best_epoch = 0
        if not settings.output_epochs:
            self._assess()

    @property
    def epochs_done(self) -> int:
        return len(self.alone.losses) + len(self.whole.losses)

    def epoch(self) -> None:
        (self.alone if self.epochs_done < self.settings.output_epochs else self.whole).epoch()
        if self.epochs_done >= self.settings.output_epochs:
            self._assess()

    def _assess(self) -> None:
        if self.judge is None:
            self.best_epoch = len(self.whole.losses)
            return
        self.scores.append(self.judge(self.network))
        settings, epoch = self.settings, len(self.whole.losses)
        steps = epoch * math.ceil(self.whole.rows.shape[0] / settings.batch_size)
        early = 0 < steps < SETTLING_STEPS and epoch < settings.epochs
        swinging = early and settings.optimizer == "adam"
        if self.scores[-1] >= self.scores[self.best_epoch] and not swinging:
            self.best, self.best_epoch = self.network.copy(), epoch

    def state(self) -> Record:
        state = prefixed("alone", self.alone.state()) | prefixed("whole", self.whole.state())
        if self.scores:
            state |= prefixed("best", self.best.state())
        progress = {"scores": list(self.scores), "best_epoch": self.best_epoch}
        return state | progress | generator_state(self.generator)

    def restore(self, state: Record) -> None:
        self.alone.restore(section("alone", state))
        self.whole.restore(section("whole", state))
        self.scores, self.best_epoch = list(state["scores"]), state["best_epoch"]
        if self.scores:
            self.best = Network.from_state(section("best", state), self.generator.device)
        restore_generator(self.generator, state, self.epochs_done)
