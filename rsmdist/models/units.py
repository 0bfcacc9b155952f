"""Unit types. Each is an exponential family whose natural parameter is the units' total input:

    log p(x | input) = x . input + log_base(x) - log_partition(input, size)

Inputs are (batch, units). `size` is (batch,): a document's length, or 1 where there is none.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, cast

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad, softplus

from rsmdist.kernels.hidden import Inputs, binomial_means, binomial_response
from rsmdist.kernels.random import binomial, multinomial, poisson
from rsmdist.models.unit_names import DEFAULT_LEVELS, HIDDEN_UNITS, parse_units


class Units(ABC):
    family: ClassVar[str]
    has_length: ClassVar[bool] = False  # whether a row's sum is given, not modelled
    scales_hidden_bias: ClassVar[bool] = False

    def __init__(self, levels: int = 1) -> None:
        self.levels = levels

    @property
    def name(self) -> str:
        return f"{self.family}-{self.levels}" if self.family in DEFAULT_LEVELS else self.family

    @abstractmethod
    def mean(self, inputs: Tensor, size: Tensor) -> Tensor: ...

    @abstractmethod
    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor: ...

    @abstractmethod
    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor: ...

    @abstractmethod
    def bias_for(self, mean: Tensor) -> Tensor:
        """The input at which the units have this mean, at size 1."""

    def log_base(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(values))

    def log_probability(self, values: Tensor, inputs: Tensor, size: Tensor) -> Tensor:
        return (values * inputs).sum(1) + self.log_base(values) - self.log_partition(inputs, size)


class HiddenUnits(Units):
    """Units that can also form a hidden layer."""

    @abstractmethod
    def slope(self, mean: Tensor) -> Tensor:
        """The derivative of the mean by the input."""

    @abstractmethod
    def sample_around(self, mean: Tensor, generator: Generator) -> Tensor: ...

    @abstractmethod
    def respond(self, inputs: Inputs, generator: Generator | None) -> tuple[Tensor, Tensor]:
        """The means, and states drawn around them. Without a generator, the means twice."""

    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor:
        return self.sample_around(self.mean(inputs, size), generator)


class Binomial(HiddenUnits):
    """The number of successes in `levels` trials (Eq. 2.86)."""

    family = "binomial"

    def mean(self, inputs: Tensor, size: Tensor) -> Tensor:
        return binomial_means(inputs, self.levels)

    def sample_around(self, mean: Tensor, generator: Generator) -> Tensor:
        return binomial(mean, self.levels, generator)

    def respond(self, inputs: Inputs, generator: Generator | None) -> tuple[Tensor, Tensor]:
        return binomial_response(inputs, self.levels, generator)

    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor:
        return self.levels * softplus(inputs).sum(1)

    def log_base(self, values: Tensor) -> Tensor:
        orders = (values + 1).lgamma() + (self.levels - values + 1).lgamma()
        return (math.lgamma(self.levels + 1) - orders).sum(1)

    def bias_for(self, mean: Tensor) -> Tensor:
        return (mean / self.levels).logit(eps=1e-4)

    def slope(self, mean: Tensor) -> Tensor:
        return torch.addcmul(mean, mean, mean, value=-1 / self.levels)


class Bernoulli(Binomial):
    family = "bernoulli"

    def log_base(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(values))


class Gaussian(HiddenUnits):
    """Unit variance (Eq. 2.81)."""

    family = "gaussian"

    def mean(self, inputs: Tensor, size: Tensor) -> Tensor:
        return inputs.clone()

    def sample_around(self, mean: Tensor, generator: Generator) -> Tensor:
        return torch.randn(mean.shape, device=mean.device, generator=generator).add_(mean)

    def respond(self, inputs: Inputs, generator: Generator | None) -> tuple[Tensor, Tensor]:
        means = inputs.dense()
        return means, self.sample_around(means, generator) if generator else means

    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor:
        return inputs.square().sum(1) / 2

    def log_base(self, values: Tensor) -> Tensor:
        return -(values.square() + math.log(2 * math.pi)).sum(1) / 2

    def bias_for(self, mean: Tensor) -> Tensor:
        return mean

    def slope(self, mean: Tensor) -> Tensor:
        return torch.ones_like(mean)


class ReplicatedSoftmax(Units):
    """One softmax over the words, drawn `size` times (Eq. 2.96).

    Probabilities are those of one sequence of words, so they have no multinomial coefficient.
    """

    family = "replicated-softmax"
    has_length = scales_hidden_bias = True

    def mean(self, inputs: Tensor, size: Tensor) -> Tensor:
        return size[:, None] * inputs.softmax(1)

    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor:
        return multinomial(inputs, size, generator)

    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor:
        return size * inputs.logsumexp(1)

    def bias_for(self, mean: Tensor) -> Tensor:
        return (mean + 1e-3 / len(mean)).log()  # a word that training never saw stays possible


class ConstrainedPoisson(ReplicatedSoftmax):
    """Poisson rates that sum to the length (Eq. 2.89), so a sample keeps it only on average.

    Given its own length, a sample follows the softmax: probabilities are in that sense.
    """

    family = "constrained-poisson"
    scales_hidden_bias = False

    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor:
        return multinomial(inputs, poisson(size, generator), generator)


class Poisson(Units):
    """Independent counts with the rates exp(input) (Eq. 2.85)."""

    family = "poisson"

    def mean(self, inputs: Tensor, size: Tensor) -> Tensor:
        return inputs.exp()

    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor:
        """A Poisson total, shared out in proportion: the same law, with one draw for each word."""
        return multinomial(inputs, poisson(self.log_partition(inputs, size), generator), generator)

    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor:
        return inputs.exp().sum(1)

    def log_base(self, values: Tensor) -> Tensor:
        return -(values + 1).lgamma().sum(1)

    def bias_for(self, mean: Tensor) -> Tensor:
        return (mean + 1e-5).log()


class Categorical(Units):
    """A softmax for each word over its count (Eq. 2.82).

    A word has a column for each count from 1 to `levels`. Absence is all zeros, with input 0.
    """

    family = "categorical"

    def mean(self, inputs: Tensor, size: Tensor) -> Tensor:
        by_word = inputs.unflatten(1, (-1, self.levels))
        return (by_word - self._normalisers(inputs)[:, :, None]).exp_().flatten(1)

    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor:
        ends = self.mean(inputs, size).unflatten(1, (-1, self.levels)).cumsum(2)
        points = torch.rand(*ends.shape[:2], 1, device=inputs.device, generator=generator)
        return pad(ends.gt_(points), (1, 0)).diff().flatten(1)

    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor:
        return self._normalisers(inputs).sum(1)

    def bias_for(self, mean: Tensor) -> Tensor:
        by_word = mean.view(-1, self.levels)
        absent = (1 - by_word.sum(1, keepdim=True)).clamp(min=1e-4)
        return ((by_word + 1e-5) / absent).log().flatten()

    def _normalisers(self, inputs: Tensor) -> Tensor:
        total = softplus(inputs[:, :: self.levels])
        for level in range(1, self.levels):
            total += softplus(inputs[:, level :: self.levels] - total)
        return total


_FAMILIES: dict[str, type[Units]] = {
    units.family: units
    for units in (
        Bernoulli, Binomial, Gaussian, ReplicatedSoftmax, ConstrainedPoisson, Poisson, Categorical
    )
}  # fmt: skip


def units_named(name: str) -> Units:
    family, levels = parse_units(name)
    return _FAMILIES[family](levels)


def hidden_units_named(name: str) -> HiddenUnits:
    parse_units(name, HIDDEN_UNITS)
    return cast(HiddenUnits, units_named(name))
