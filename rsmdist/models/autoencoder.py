"""The deep auto-encoder of section 2.6: a stack of harmoniums, unrolled and fine-tuned."""

from collections.abc import Sequence

import torch

from rsmdist.kernels.generators import generator_for, generator_state, restore_generator
from rsmdist.kernels.rows import Rows
from rsmdist.models.backprop import Descent
from rsmdist.models.harmonium import Harmonium
from rsmdist.models.layer import Layer, lay_out
from rsmdist.models.network import Network
from rsmdist.models.settings import Finetuning
from rsmdist.models.targets import CountTargets
from rsmdist.models.units import Bernoulli
from rsmdist.records import Record


def downward(model: Harmonium) -> Layer:
    """A layer of its own weights that gives a harmonium's visible inputs."""
    weights = model.layer.weights.T.clone(memory_format=torch.contiguous_format)
    wings = lay_out([(model.layer.units.name, len(weights))])
    offsets = weights.new_full((1, len(weights)), model.hidden_offset)
    return Layer(wings, Bernoulli(), weights, model.visible_bias.clone(), offsets)


class Unrolled(Descent):
    """Learns to give back each row's word frequencies through a softmax."""

    def __init__(
        self, stack: Sequence[Harmonium], rows: Rows, settings: Finetuning, seed: int
    ) -> None:
        self.encoder = Network([model.layer.copy() for model in stack])
        layers = [*self.encoder.layers, *map(downward, reversed(stack))]
        generator = generator_for(seed, "unrolling", rows.device)
        super().__init__(layers, rows, CountTargets(rows), settings, generator, "The auto-encoder")

    @property
    def epochs_done(self) -> int:
        return len(self.losses)

    def state(self) -> Record:
        return super().state() | generator_state(self.generator)

    def restore(self, state: Record) -> None:
        super().restore(state)
        restore_generator(self.generator, state, self.epochs_done)
