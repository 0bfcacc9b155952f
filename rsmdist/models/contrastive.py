"""Contrastive divergence (section 2.7.1): the one training loop of every harmonium."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor

from rsmdist.errors import DivergedError
from rsmdist.kernels.batch import Batch
from rsmdist.kernels.rows import Rows, shuffled
from rsmdist.kernels.threads import own_threads
from rsmdist.kernels.update import Gradient
from rsmdist.models.harmonium import Harmonium
from rsmdist.models.layer import Layer, lay_out, visible_means
from rsmdist.models.optimizer import Optimizer, diverged
from rsmdist.models.settings import Pretraining
from rsmdist.models.units import Bernoulli
from rsmdist.seeds import stream

PROBE_ROWS = 128  # the training curve is measured on this many fixed rows


def cd_gradients(
    model: Harmonium, data: Batch, settings: Pretraining, generator: Generator
) -> dict[str, Gradient]:
    """The CD-k estimate of the log-likelihood's gradient."""
    layer = model.layer
    sizes = layer.sizes(data)  # (batch, wings); a reconstruction keeps them
    baseline = layer.baseline(sizes)
    fantasy, inputs = data, layer.inputs(data, baseline)
    positive = layer.mean(inputs)
    for _ in range(settings.cd_steps):
        hidden = model.sample_hidden(inputs, generator)
        fantasy = data.like(model.sample_visible(hidden, sizes, generator))
        inputs = layer.inputs(fantasy, baseline)
    negative = layer.mean(inputs)
    gradients = model.contrast(data, positive, fantasy, negative, sizes)
    if not settings.length_in_bias_step:
        gradients["bias"] = (positive - negative).sum(0)
    return gradients


class Pretrainer:
    """One layer's training run. It can stop after any epoch and continue as if it had not."""

    @own_threads()
    def __init__(
        self,
        rows: Rows,
        wings: Sequence[tuple[str, int]],
        settings: Pretraining,
        seed: int,
        depth: int = 0,
    ) -> None:
        self.rows, self.settings = rows, settings
        self.generator = Generator(rows.device).manual_seed(stream(seed, f"layer {depth}"))
        layout = lay_out(wings)
        means, sizes = visible_means(layout, rows)
        weights = self._noise(rows.shape[1], settings.hidden)
        if settings.centred:
            layer = Layer(layout, Bernoulli(), weights, weights.new_zeros(settings.hidden), means)
            bias = torch.cat([w.units.bias_for(means[i, w.columns]) for i, w in enumerate(layout)])
            self.model = Harmonium(layer, bias, hidden_offset=0.5)
        else:
            layer = Layer(layout, Bernoulli(), weights, self._noise(settings.hidden))
            self.model = Harmonium(layer, self._noise(rows.shape[1]))
        self.rate = settings.rate(float(sizes.sum()))
        self.optimizer = Optimizer(
            self.model.parameters(), settings, float(sizes[0]), settings.weight_decay
        )
        stride = -(-rows.shape[0] // PROBE_ROWS)
        self._probe = rows.take(torch.arange(0, rows.shape[0], stride, device=rows.device))
        self.losses = [float(self.model.reconstruction_loss(self._probe))]  # from epoch 0

    @property
    def epochs_done(self) -> int:
        return len(self.losses) - 1

    @own_threads()
    def epoch(self) -> None:
        for index in shuffled(self.rows, self.settings.batch_size, self.generator):
            batch = self.rows.take(index)
            gradients = cd_gradients(self.model, batch, self.settings, self.generator)
            self.optimizer.ascend(gradients, self.rate)
        self.losses.append(float(self.model.reconstruction_loss(self._probe)))
        if diverged(self.losses):
            raise DivergedError.at("Pre-training", self.epochs_done, self.rate)

    def state(self) -> dict[str, np.ndarray]:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}
        return arrays | {
            "losses": np.array(self.losses),
            "steps": np.array([self.optimizer.steps]),
            f"generator.{self.rows.device.type}": self.generator.get_state().numpy(),
        }

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))
        self.losses, self.optimizer.steps = state["losses"].tolist(), int(state["steps"][0])
        if (name := f"generator.{self.rows.device.type}") in state:
            self.generator.set_state(torch.tensor(state[name]))
        else:  # saved on another kind of device, whose generator has another algorithm
            self.generator.manual_seed(stream(self.generator.initial_seed(), str(self.epochs_done)))

    def _tensors(self) -> dict[str, Tensor]:
        moments = {f"moments.{name}": value for name, value in self.optimizer.moments.items()}
        return self.model.parameters() | moments

    def _noise(self, *shape: int) -> Tensor:
        noise = torch.randn(shape, device=self.rows.device, generator=self.generator)
        return noise.mul_(self.settings.initial_scale)
