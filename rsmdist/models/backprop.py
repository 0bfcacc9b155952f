"""Supervised training: the output layer alone, then the modified backpropagation of section 3.2."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor

from rsmdist.errors import DivergedError
from rsmdist.kernels.batch import Batch, DenseBatch
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.rows import Rows, shuffled
from rsmdist.kernels.threads import own_threads
from rsmdist.kernels.update import Gradient
from rsmdist.models.layer import Layer, lay_out, visible_means
from rsmdist.models.network import Network
from rsmdist.models.optimizer import Optimizer, diverged
from rsmdist.models.settings import Finetuning
from rsmdist.models.targets import Targets, to_targets
from rsmdist.models.units import Bernoulli
from rsmdist.seeds import stream


@dataclass
class Finetuned:
    network: Network
    epoch: int = 0  # of backpropagation; 0 is the network before any
    losses: list[float] = field(default_factory=list)  # from epoch 1
    scores: list[float] = field(default_factory=list)  # the judge's, from epoch 0


def backpropagate(
    layers: Sequence[Layer],
    batch: Batch,
    loss: Callable[[Tensor], tuple[Tensor, Tensor]],
    settings: Finetuning,
    generator: Generator,
) -> tuple[Tensor, list[dict[str, Gradient]]]:
    """The loss of one batch, and each layer's direction of descent."""
    if settings.input_dropout:
        batch = batch.dropout(settings.input_dropout, generator)
    passes, slopes = [], []
    for layer in layers:
        sizes = layer.sizes(batch)
        passes.append((layer, batch, sizes))
        inputs = layer.inputs(batch, layer.baseline(sizes))
        if layer is not layers[-1]:
            hidden = layer.mean(inputs)
            slope = layer.units.slope(hidden)
            if settings.hidden_dropout:
                mask = DenseBatch(torch.ones_like(hidden)).dropout(
                    settings.hidden_dropout, generator
                )
                hidden, slope = hidden * mask.values, slope * mask.values
            batch = DenseBatch(hidden)
            slopes.append(slope)
    value, deltas = loss(inputs)
    gradients = []
    for layer, batch, sizes in reversed(passes):
        gradients.append(layer.gradients(batch, sizes, deltas))
        if slopes:
            deltas = matmul(deltas, layer.weights.T).mul_(slopes.pop())  # Eq. 2.42
    return value, gradients[::-1]


@own_threads()
def finetune(
    pretrained: Sequence[Layer],
    rows: Rows,
    labels: np.ndarray,
    classes: int,
    settings: Finetuning,
    seed: int,
    judge: Callable[[Network], float] | None = None,
    stop_after: int | None = None,
    on_epoch: Callable[[], None] = lambda: None,
) -> Finetuned:
    """Put an output layer on copies of `pretrained`, and train the whole.

    With a `judge`, the epoch that it scores highest is kept (early stopping). `stop_after` ends
    the same schedule at an epoch that was chosen before.
    """
    generator = Generator(rows.device).manual_seed(stream(seed, "fine-tuning"))
    targets = to_targets(labels, classes, settings.label_smoothing, rows.device)
    output = _train_output(pretrained, rows, targets, settings, generator)
    network = Network([*(layer.copy() for layer in pretrained), output])
    result = Finetuned(network.copy() if judge else network)
    if judge:
        result.scores.append(judge(network))
    epochs = _descend(network.layers, rows, targets, settings, generator, "Fine-tuning")
    last = settings.epochs if stop_after is None else stop_after
    for epoch, loss in zip(range(1, last + 1), epochs, strict=False):
        result.losses.append(loss)
        if judge is None:
            result.epoch = epoch
        else:
            result.scores.append(judge(network))
            if result.scores[-1] >= result.scores[result.epoch]:
                result.network, result.epoch = network.copy(), epoch
        on_epoch()
    return result


def _train_output(
    below: Sequence[Layer], rows: Rows, targets: Targets, settings: Finetuning, generator: Generator
) -> Layer:
    for layer in below:
        rows = layer.transform(rows)
    wings = lay_out([(below[-1].units.name, rows.shape[1])])
    weights = torch.zeros(rows.shape[1], targets.classes, device=rows.device)
    output = Layer(wings, Bernoulli(), weights, weights.new_zeros(targets.classes))
    if settings.centred:
        output.bias, output.offsets = targets.prior_logits(), visible_means(wings, rows)[0]
    alone = replace(
        settings,
        epochs=settings.output_epochs,
        learning_rate=settings.output_learning_rate,
        input_dropout=settings.hidden_dropout,
    )
    for _ in _descend([output], rows, targets, alone, generator, "The output layer's training"):
        pass
    return output


def _descend(
    layers: Sequence[Layer],
    rows: Rows,
    targets: Targets,
    settings: Finetuning,
    generator: Generator,
    phase: str,
) -> Iterator[float]:
    """Train in place, and yield each epoch's mean loss."""
    lengths = [float(visible_means(layers[0].wings, rows)[1][0])] + [1.0] * (len(layers) - 1)
    optimizers = [
        Optimizer(layer.parameters(), settings, length)
        for layer, length in zip(layers, lengths, strict=True)
    ]
    steps = settings.epochs * math.ceil(rows.shape[0] / settings.batch_size)
    guessing = math.log(max(2, targets.classes))
    for epoch in range(1, settings.epochs + 1):
        total = torch.zeros((), device=rows.device)
        for index in shuffled(rows, settings.batch_size, generator):
            rate = settings.learning_rate
            if settings.cosine_decay:
                rate *= (1 + math.cos(math.pi * optimizers[0].steps / steps)) / 2
            loss = partial(targets.loss, index=index)
            value, gradients = backpropagate(layers, rows.take(index), loss, settings, generator)
            for optimizer, gradient in zip(optimizers, gradients, strict=True):
                optimizer.ascend(gradient, rate)
            total += value
        mean_loss = float(total) / rows.shape[0]
        finite = all(layer.weights.sum().isfinite() for layer in layers)
        if diverged([guessing, mean_loss]) or not finite:
            raise DivergedError.at(phase, epoch, settings.learning_rate)
        yield mean_loss
