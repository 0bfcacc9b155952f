"""The upward half of a harmonium, which is also a layer of a feed-forward network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Self

import torch
from torch import Generator, Tensor

from rsmdist.kernels.batch import Batch
from rsmdist.kernels.dense import matmul
from rsmdist.kernels.gradients import Slope
from rsmdist.kernels.hidden import Baseline, Inputs
from rsmdist.kernels.rows import DenseRows, Rows, chunks
from rsmdist.models.units import HiddenUnits, Units, hidden_units_named, units_named
from rsmdist.records import Record


class Wing(NamedTuple):
    """Adjacent visible columns of one unit type."""

    units: Units
    columns: slice


def lay_out(wings: Sequence[tuple[str, int]]) -> tuple[Wing, ...]:
    """Wings side by side, from the name of each one's units and its width."""
    stops = accumulate(width for _, width in wings)
    pairs = zip(wings, stops, strict=True)
    return tuple(Wing(units_named(name), slice(end - width, end)) for (name, width), end in pairs)


def wing_sizes(wings: Sequence[Wing], batch: Batch, device: torch.device) -> Tensor:
    """(batch, wings): each row's length in each wing, or 1 where the units have no length."""
    sizes = [
        batch.row_sums(columns) if units.has_length else torch.ones(len(batch), device=device)
        for units, columns in wings
    ]
    return torch.stack(sizes, 1) if len(sizes) > 1 else sizes[0][:, None]


def visible_means(wings: Sequence[Wing], rows: Rows) -> tuple[Tensor, Tensor]:
    """Each wing's mean row at size 1, as (wings, visible), and each wing's mean size."""
    sums = torch.zeros(rows.shape[1], device=rows.device)
    sizes = torch.zeros(len(wings), device=rows.device)
    for batch in chunks(rows):
        sums += batch.column_sums()
        sizes += wing_sizes(wings, batch, rows.device).sum(0)
    means = sums.new_zeros(len(wings), len(sums))
    for i, wing in enumerate(wings):
        means[i, wing.columns] = sums[wing.columns] / sizes[i].clamp(min=1)
    return means, sizes / rows.shape[0]


@dataclass
class Layer:
    """Centring subtracts `size * offsets` from each wing. It changes the path that learning takes
    but not the family of models, and as a rank-one term it leaves sparse rows sparse.
    """

    wings: tuple[Wing, ...]
    units: HiddenUnits
    weights: Tensor  # (visible, hidden)
    bias: Tensor  # (hidden,)
    offsets: Tensor | None = None  # (wings, visible)

    def sizes(self, batch: Batch) -> Tensor:
        return wing_sizes(self.wings, batch, self.weights.device)

    def bias_unit(self, sizes: Tensor) -> Tensor:
        """D for an RSM, with the first wing's length as in Eq. 3.10; otherwise 1."""
        first, units = sizes[:, 0], self.wings[0].units
        return first if units.scales_hidden_bias or not units.has_length else torch.ones_like(first)

    def baseline(self, sizes: Tensor) -> Baseline:
        shift = None if self.offsets is None else matmul(self.offsets, self.weights)
        return Baseline(self.bias_unit(sizes), self.bias, sizes, shift)

    def inputs(self, batch: Batch, baseline: Baseline) -> Tensor:
        return Inputs(batch, self.weights, baseline).dense()  # (batch, hidden); Eq. 2.95

    def respond(
        self, batch: Batch, baseline: Baseline, generator: Generator | None
    ) -> tuple[Tensor, Tensor]:
        """The upward half of a Gibbs step: the hidden means, and states drawn around them."""
        return self.units.respond(Inputs(batch, self.weights, baseline, rough=True), generator)

    def mean(self, inputs: Tensor) -> Tensor:
        return self.units.mean(inputs, inputs.new_ones(len(inputs)))

    def forward(self, batch: Batch) -> Tensor:
        return self.mean(self.inputs(batch, self.baseline(self.sizes(batch))))

    def transform(self, rows: Rows) -> DenseRows:
        out, done = self.weights.new_empty(rows.shape[0], len(self.bias)), 0
        for batch in chunks(rows):
            out[done : done + len(batch)] = self.forward(batch)
            done += len(batch)
        return DenseRows(out)

    def slope(self, batch: Batch, baseline: Baseline, deltas: Tensor) -> Slope:
        return Slope(batch, deltas, baseline.unit, baseline.sizes, self.offsets)

    def parameters(self) -> dict[str, Tensor]:
        return {"weights": self.weights, "bias": self.bias}

    def copy(self, device: torch.device | None = None) -> Self:
        offsets = None if self.offsets is None else self.offsets.to(device)
        learnt = {name: value.to(device, copy=True) for name, value in self.parameters().items()}
        return replace(self, weights=learnt["weights"], bias=learnt["bias"], offsets=offsets)

    def state(self) -> Record:
        tensors = self.parameters() | ({} if self.offsets is None else {"offsets": self.offsets})
        wings = [(w.units.name, w.columns.stop - w.columns.start) for w in self.wings]
        return to_arrays(tensors) | {"wings": wings, "units": self.units.name}

    @classmethod
    def from_state(cls, state: Record, device: torch.device) -> Self:
        names = [name for name in ("weights", "bias", "offsets") if name in state]
        tensors = {name: torch.tensor(state[name], device=device) for name in names}
        return cls(lay_out(state["wings"]), hidden_units_named(state["units"]), **tensors)


def to_arrays(tensors: dict[str, Tensor]) -> Record:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
