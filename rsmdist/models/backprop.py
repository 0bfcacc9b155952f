"""The modified backpropagation of section 3.2."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Generator, Tensor

from rsmdist.errors import DivergedError
from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.gradients import Slope
from rsmdist.kernels.rows import Rows, chunks
from rsmdist.kernels.steps import Steps
from rsmdist.kernels.threads import own_threads
from rsmdist.models.layer import Layer, visible_means
from rsmdist.models.optimizer import Optimizer, Pace, diverged
from rsmdist.models.settings import Finetuning
from rsmdist.models.targets import Targets
from rsmdist.records import Record, prefixed, section


def backpropagate(
    layers: Sequence[Layer],
    batch: Batch,
    loss: Callable[[Tensor], tuple[Tensor, Tensor]],
    settings: Finetuning,
    generator: Generator,
) -> tuple[Tensor, list[Slope]]:
    """The loss of one batch, and each layer's direction of descent."""
    if settings.input_dropout:
        batch = batch.dropout(settings.input_dropout, generator)
    passes, slopes = [], []
    for depth, layer in enumerate(layers, 1):
        baseline = layer.baseline(layer.sizes(batch))
        passes.append((layer, batch, baseline))
        inputs = layer.inputs(batch, baseline)
        if depth == len(layers):
            break
        if settings.code_noise and 2 * depth == len(layers):  # only binary codes get through noise
            noise = torch.randn(inputs.shape, device=inputs.device, generator=generator)
            inputs.add_(noise, alpha=settings.code_noise)
        hidden = layer.mean(inputs)
        slope = layer.units.slope(hidden)
        if settings.hidden_dropout:
            mask = DenseBatch(torch.ones_like(hidden)).dropout(settings.hidden_dropout, generator)
            hidden, slope = hidden.mul_(mask.values), slope.mul_(mask.values)
        batch = DenseBatch(hidden)
        slopes.append(slope)
    value, deltas = loss(inputs)
    gradients = []
    for layer, batch, baseline in reversed(passes):
        gradients.append(layer.slope(batch, baseline, deltas))
        if slopes:
            deltas = matmul(deltas, layer.weights.T).mul_(slopes.pop())  # Eq. 2.42
    return value, gradients[::-1]


def _distance_and_norm(rows: Rows, mean: Tensor) -> tuple[float, float]:
    """Medians, as one huge row can outweigh all others."""
    parts = [(batch.squared_norms(), batch.times(mean[:, None])[:, 0]) for batch in chunks(rows)]
    squares, products = map(torch.cat, zip(*parts, strict=True))
    distances = (squares - 2 * products + mean @ mean).clamp(min=0)
    return float(distances.median()) ** 0.5, float(squares.median()) ** 0.5


class Descent:
    """Trains `layers` in place, an epoch at a time."""

    @own_threads()
    def __init__(
        self,
        layers: Sequence[Layer],
        rows: Rows,
        targets: Targets,
        settings: Finetuning,
        generator: Generator,
        phase: str,
    ) -> None:
        self.layers, self.rows, self.targets = layers, rows, targets
        self.generator, self.phase = generator, phase
        means, sizes = visible_means(layers[0].wings, rows)
        if settings.learning_rate is None or settings.input_dropout is None:
            settings = settings.suited_to(*_distance_and_norm(rows, sizes @ means))
        self.settings, self.rate = settings, cast(float, settings.learning_rate)
        bias_units = [float(layers[0].bias_unit(sizes[None]))] + [1.0] * (len(layers) - 1)
        pairs = zip(layers, bias_units, strict=True)
        self.optimizers = [Optimizer(layer.parameters(), settings, unit) for layer, unit in pairs]
        self.losses: list[float] = []
        self.steps, self._total = Steps(rows, settings.batch_size, generator), means.new_zeros(())

    @property
    def derived(self) -> dict[str, float]:
        """The settings that the rows can decide."""
        return {name: getattr(self.settings, name) for name in ("learning_rate", "input_dropout")}

    def step(self, batch: Batch, index: Tensor, paces: Sequence[Pace]) -> None:
        loss = partial(self.targets.loss, index=index)
        value, gradients = backpropagate(self.layers, batch, loss, self.settings, self.generator)
        for optimizer, gradient, pace in zip(self.optimizers, gradients, paces, strict=True):
            optimizer.ascend(gradient, pace)
        self._total += value

    @own_threads()
    def epoch(self) -> None:
        done, count = len(self.losses), self.steps.count
        progress = [(done + step / count) / self.settings.epochs for step in range(count)]
        rates = [self.rate] * count
        if self.settings.cosine_decay:
            rates = [self.rate * ((1 + math.cos(math.pi * own)) / 2) for own in progress]
        paces = [optimizer.paces(rates, self.settings.momentum) for optimizer in self.optimizers]
        self._total.zero_()
        self.steps.epoch(self.step, np.stack(paces, 1))
        self.losses.append(float(self._total) / self.rows.shape[0])
        guessing = math.log(max(2, self.targets.classes))
        finite = all(layer.weights.sum().isfinite() for layer in self.layers)
        if diverged([guessing, self.losses[-1]]) or not finite:
            raise DivergedError.at(self.phase, len(self.losses), self.rate)

    def state(self) -> Record:
        state: Record = {"losses": list(self.losses)}
        for i, optimizer in enumerate(self.optimizers):
            state |= prefixed(i, optimizer.state())
        return state

    def restore(self, state: Record) -> None:
        self.losses = list(state["losses"])
        for i, optimizer in enumerate(self.optimizers):
            optimizer.restore(section(i, state))
