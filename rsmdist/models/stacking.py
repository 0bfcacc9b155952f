"""Greedy layer-wise pre-training (section 2.6), from start to end."""

from collections.abc import Sequence
from typing import Protocol

from rsmdist.kernels.rows import Rows
from rsmdist.kernels.threads import own_threads
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.layer import Layer
from rsmdist.models.settings import Pretraining
from rsmdist.records import Record


class Trainer(Protocol):
    """Training that can stop after any epoch, and continue elsewhere as if it had not."""

    @property
    def epochs_done(self) -> int: ...
    def epoch(self) -> None: ...
    def state(self) -> Record: ...
    def restore(self, state: Record) -> None: ...


@own_threads()
def train[T: Trainer](trainer: T, epochs: int) -> T:
    while trainer.epochs_done < epochs:
        trainer.epoch()
    return trainer


@own_threads()
def next_layer(
    below: Sequence[Layer],
    rows: Rows,
    wings: Sequence[tuple[str, int]],
    settings: Pretraining,
    seed: int,
) -> Pretrainer:
    """The trainer of the layer on top of `below`. `rows` and `wings` are those of the counts."""
    for layer in below:
        rows, wings = layer.transform(rows), [(layer.units.name, len(layer.bias))]
    return Pretrainer(rows, wings, settings, seed, depth=len(below))
