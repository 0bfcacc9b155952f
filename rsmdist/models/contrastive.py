"""Contrastive divergence (section 2.7.1): the one training loop of every harmonium."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Generator, Tensor

from rsmdist.errors import DivergedError
from rsmdist.kernels.batch import Batch
from rsmdist.kernels.generators import generator_for, generator_state, restore_generator
from rsmdist.kernels.gradients import Contrast
from rsmdist.kernels.random import draw_key
from rsmdist.kernels.rows import Rows
from rsmdist.kernels.steps import Steps
from rsmdist.kernels.threads import own_threads
from rsmdist.models.harmonium import Harmonium
from rsmdist.models.layer import Layer, Wing, lay_out, visible_means
from rsmdist.models.optimizer import Optimizer, Pace, diverged
from rsmdist.models.settings import Pretraining
from rsmdist.models.units import Binomial, hidden_units_named
from rsmdist.records import Record

# Centring on a low activity keeps the hidden units sparse, which makes better features.
ACTIVITY, RESTING_INPUT = 0.25, -2.5
PROBE_ROWS = 64  # the training curve is measured on this many fixed rows


def cd_gradients(
    model: Harmonium,
    data: Batch,
    settings: Pretraining,
    generator: Generator,
    chains: Tensor | None = None,
) -> Contrast:
    """The CD-k estimate of the log-likelihood's gradient.

    For persistent CD, `chains` holds hidden means to start from, and is advanced in place.
    """
    layer = model.layer
    sizes = layer.sizes(data)  # (batch, wings); a reconstruction keeps them
    baseline = layer.baseline(sizes)
    positive, hidden = layer.respond(data, baseline, generator if chains is None else None)
    if settings.sparsity_cost:  # the lecture's cost * sum_j (target - mean activity of j)^2
        pull = 2 * settings.sparsity_cost * (settings.sparsity_target - positive.mean(0))
        positive = positive + pull * layer.units.slope(positive)
    if chains is not None:  # the model depends on the length, so each chain keeps its rank by it
        ranks = sizes[:, 0].argsort(stable=True).argsort() * len(chains) // len(sizes)
        hidden = layer.units.sample_around(chains[ranks], generator)
    for left in reversed(range(settings.cd_steps)):
        fantasy = data.like(model.sample_visible(hidden, sizes, generator))
        negative, hidden = layer.respond(fantasy, baseline, generator if left else None)
    if chains is not None:
        chains[ranks] = negative
    noise = draw_key(generator) if negative.is_cpu else None
    given, with_length = layer.slope(data, baseline, positive), settings.length_in_bias_step
    return Contrast(given, fantasy, negative, model.hidden_offset, with_length, noise)


def initial_model(
    wings: tuple[Wing, ...],
    means: Tensor,
    sizes: Tensor,
    settings: Pretraining,
    generator: Generator,
) -> Harmonium:
    def noise(*shape: int) -> Tensor:
        return settings.initial_scale * torch.randn(shape, device=means.device, generator=generator)

    units, weights = hidden_units_named(settings.units), noise(means.shape[1], settings.hidden)
    if not settings.centred:
        return Harmonium(Layer(wings, units, weights, noise(settings.hidden)), noise(len(weights)))
    layer = Layer(wings, units, weights, weights.new_zeros(settings.hidden), means)
    bias = torch.cat([wing.units.bias_for(means[i, wing.columns]) for i, wing in enumerate(wings)])
    if not isinstance(units, Binomial):
        return Harmonium(layer, bias)
    layer.bias += RESTING_INPUT / layer.bias_unit(sizes[None]).clamp(min=1)
    return Harmonium(layer, bias, hidden_offset=ACTIVITY * units.levels)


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
        self.generator = generator_for(seed, f"layer {depth}", rows.device)
        means, sizes = visible_means(layout := lay_out(wings), rows)
        self.model = initial_model(layout, means, sizes, settings, self.generator)
        self.rate = settings.rate(float((sizes @ means).abs().sum()), wings[0][0])
        bias_unit = float(self.model.layer.bias_unit(sizes[None]))
        self.optimizer = Optimizer(self.model.parameters(), settings, bias_unit)
        self.chains = None
        if settings.persistent:
            self.chains = means.new_zeros(min(settings.batch_size, rows.shape[0]), settings.hidden)
        stride = -(-rows.shape[0] // PROBE_ROWS)
        self._probe = rows.take(torch.arange(0, rows.shape[0], stride, device=rows.device))
        self.steps = Steps(rows, settings.batch_size, self.generator)
        self.losses = [float(self.model.reconstruction_loss(self._probe))]  # from epoch 0

    @property
    def epochs_done(self) -> int:
        return len(self.losses) - 1

    def step(self, batch: Batch, _: Tensor, pace: Pace) -> None:
        gradients = cd_gradients(self.model, batch, self.settings, self.generator, self.chains)
        self.optimizer.ascend(gradients, pace)

    @own_threads()
    def epoch(self) -> None:
        rates = [self.rate] * self.steps.count
        momentum = self.settings.momentum_in(self.epochs_done)
        self.steps.epoch(self.step, self.optimizer.paces(rates, momentum))
        self.losses.append(self.steps.measure(partial(self.model.reconstruction_loss, self._probe)))
        if diverged(self.losses):
            raise DivergedError.at("Pre-training", self.epochs_done, self.rate)

    def state(self) -> Record:
        state = self.model.state() | self.optimizer.state() | generator_state(self.generator)
        if self.chains is not None:
            state["chains"] = self.chains.cpu().numpy()
        return state | {"losses": list(self.losses), "rate": self.rate}

    def restore(self, state: Record) -> None:
        self.optimizer.restore(state)
        self.losses = list(state["losses"])
        restore_generator(self.generator, state, self.epochs_done)
        if self.chains is not None:
            self.chains.copy_(torch.tensor(state["chains"]))
