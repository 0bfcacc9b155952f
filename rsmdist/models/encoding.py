"""From raw counts to the values of a harmonium's visible units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from rsmdist.features.scaling import as_counts, scale_counts, with_values
from rsmdist.kernels.rows import Matrix
from rsmdist.models.kinds import parse_units


@dataclass(frozen=True)
class Encoding:
    wings: Sequence[tuple[str, int]]  # each one's units, and its columns of raw counts
    scaling: str = "raw"
    length: int | None = None

    @property
    def visible(self) -> list[tuple[str, int]]:
        """The wings as a harmonium sees them."""
        return [(name, width * _columns_each(name)) for name, width in self.wings]

    def apply(self, counts: Matrix) -> Matrix:
        if len(self.wings) == 1:
            return self._wing(self.wings[0][0], counts)
        stops = np.cumsum([width for _, width in self.wings])
        parts = [
            sp.csr_array(self._wing(name, counts[:, stop - width : stop]))
            for (name, width), stop in zip(self.wings, stops, strict=True)
        ]
        return sp.hstack(parts, format="csr")

    def _wing(self, name: str, matrix: Matrix) -> Matrix:
        family, levels = parse_units(name)
        if family == "gaussian" and self.scaling == "raw":
            return matrix
        if family == "bernoulli" and isinstance(matrix, np.ndarray):
            return np.minimum(matrix, 1)
        counts = as_counts(matrix)
        if family in ("bernoulli", "binomial"):
            return with_values(counts, np.minimum(counts.data, levels))
        if family == "gaussian":  # measurements may be negative
            damped = scale_counts(abs(counts), self.scaling)
            return with_values(counts, np.copysign(damped.data, counts.data))
        counts = scale_counts(counts, self.scaling, self.length)
        if family != "categorical":
            return counts
        columns = counts.indices * levels + np.minimum(np.ceil(counts.data), levels).astype(int) - 1
        shape = counts.shape[0], counts.shape[1] * levels
        return sp.csr_array((np.ones_like(counts.data), columns, counts.indptr), shape)


def _columns_each(name: str) -> int:
    family, levels = parse_units(name)
    return levels if family == "categorical" else 1
