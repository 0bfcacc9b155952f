"""Unit types. Each is an exponential family whose natural parameter is the units' total input:

    log p(x | input) = x . input + log_base(x) - log_partition(input, size)

Inputs are (batch, units). `size` is (batch,): a document's length, or 1 where there is none.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from rsmdist.kernels.random import bernoulli, multinomial


class Units(ABC):
    name: ClassVar[str]
    has_length: ClassVar[bool] = False  # whether a row's sum is given, not modelled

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


class Bernoulli(HiddenUnits):
    name = "bernoulli"

    def mean(self, inputs: Tensor, size: Tensor) -> Tensor:
        return inputs.clamp(min=-30).sigmoid_()  # any lower, and products turn denormal and slow

    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor:
        return bernoulli(self.mean(inputs, size), generator)

    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor:
        return softplus(inputs).sum(1)

    def bias_for(self, mean: Tensor) -> Tensor:
        return mean.logit(eps=1e-4)

    def slope(self, mean: Tensor) -> Tensor:
        return mean * (1 - mean)


class ReplicatedSoftmax(Units):
    """One softmax over the words, drawn `size` times (Eq. 2.96).

    Probabilities are those of one sequence of words, so they have no multinomial coefficient.
    """

    name = "replicated-softmax"
    has_length = True

    def mean(self, inputs: Tensor, size: Tensor) -> Tensor:
        return size[:, None] * inputs.softmax(1)

    def sample(self, inputs: Tensor, size: Tensor, generator: Generator) -> Tensor:
        return multinomial(inputs, size, generator)

    def log_partition(self, inputs: Tensor, size: Tensor) -> Tensor:
        return size * inputs.logsumexp(1)

    def bias_for(self, mean: Tensor) -> Tensor:
        return (mean + 1e-3 / len(mean)).log()  # a word that training never saw stays possible


UNITS: dict[str, Units] = {units.name: units for units in (Bernoulli(), ReplicatedSoftmax())}
