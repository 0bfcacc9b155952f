"""From raw counts to the values of a harmonium's visible units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import scipy.sparse as sp

from rsmdist.features.scaling import as_counts, scale_counts, unit_roots, with_values
from rsmdist.kernels.matrices import Matrix
from rsmdist.models.learner import Counts
from rsmdist.models.settings import MOST_DISPERSION, NORM_BESIDE, SAFE_LENGTH, Scaling
from rsmdist.models.unit_names import EMBEDDED, check_hellinger, columns_each, parse_units

SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Encoding:
    wings: Sequence[tuple[str, int]]  # each one's units, and its columns of raw counts
    scaling: str = "raw"
    length: int | None = None
    norms: Sequence[float] = ()  # `hellinger` gives each wing of each row this Euclidean norm
    shrinkage: float = 1.0  # by how much the norms were lowered
    middle: Sequence[float] = ()  # of an embedding
    deviation: float = 1.0  # that its values are divided by

    @classmethod
    def learn(
        cls, wings: Sequence[tuple[str, int]], scaling: str, length: int | None, counts: Matrix
    ) -> Self:
        """A row of the median length keeps the square roots of its counts, unless they vary too much."""
        plain = cls(tuple(wings), scaling, length)
        names = [name for name, _ in wings]
        if scaling != "hellinger" and EMBEDDED not in names:
            return plain
        parts = [*map(as_counts, plain._split(_sample(counts)))]
        if EMBEDDED in names:
            vectors = parts.pop(names.index(EMBEDDED)).toarray()
            deviation = float(np.sqrt(vectors.var(0).mean()))
            deviation = deviation if deviation > 1e-4 * abs(vectors).max() else 1.0  # all alike
            plain = replace(plain, middle=tuple(vectors.mean(0).tolist()), deviation=deviation)
        if scaling != "hellinger" or not parts:
            return plain
        check_hellinger(names)
        lengths = (part.sum(1) for part in parts)
        norms = [float(np.median(own[own > 0])) ** 0.5 if own.any() else 1.0 for own in lengths]
        roots = [norm * unit_roots(part) for norm, part in zip(norms, parts, strict=True)]
        rows = sp.hstack(roots, format="csr")
        words, factor = float(rows.sum()) / rows.shape[0], 1.0
        if length and words:
            factor = length / words
        elif words > SAFE_LENGTH:
            factor = min(1.0, max(SAFE_LENGTH / words, MOST_DISPERSION / _dispersion(rows)))
        return replace(plain, norms=tuple(norm * factor for norm in norms), shrinkage=1 / factor)

    def weighted(self, emphasis: float, counts: Matrix) -> Self:
        """In the median row, the embedding is `emphasis` times as long as the other wings.

        An encoder's few patches give few words many counts, which would saturate the hidden units.
        """
        squares = as_counts(self.apply(_sample(counts))).power(2)
        inside = np.repeat([n == EMBEDDED for n, _ in self.wings], [n for _, n in self.visible])
        parts = (squares @ own.astype(np.float32) for own in (inside, ~inside))
        filled = (own[own > 1e-6] for own in parts)
        ours, others = (float(np.median(own)) ** 0.5 if len(own) else NORM_BESIDE for own in filled)
        factor = min(1.0, NORM_BESIDE / others) if self.norms and not self.length else 1.0
        deviation = self.deviation * ours / (emphasis * factor * others)
        return replace(self, deviation=deviation, norms=tuple(factor * n for n in self.norms))

    @property
    def visible(self) -> list[tuple[str, int]]:
        """The wings as a harmonium sees them."""
        wings = (("gaussian" if name == EMBEDDED else name, width) for name, width in self.wings)
        return [(name, width * columns_each(name)) for name, width in wings]

    def apply(self, counts: Matrix) -> Matrix:
        parts, norms = self._split(counts), iter(self.norms)
        for i, ((name, _), part) in enumerate(zip(self.wings, parts, strict=True)):
            if name == EMBEDDED:
                centred = as_counts(part).toarray() - np.array(self.middle, np.float32)
                parts[i] = as_counts(centred / self.deviation)
            elif self.norms:
                parts[i] = next(norms) * unit_roots(as_counts(part))
            else:
                parts[i] = self._wing(name, part)
        return sp.hstack([*map(sp.csr_array, parts)], format="csr") if len(parts) > 1 else parts[0]

    def _split(self, counts: Matrix) -> list[Matrix]:
        edges = np.cumsum([0, *(width for _, width in self.wings)])
        return [counts[:, a:b] for a, b in pairwise(edges)] if len(self.wings) > 1 else [counts]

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


def encoding_for(settings: Scaling, counts: Counts) -> Encoding:
    wings = list(zip(settings.units, counts.widths, strict=True))
    found = Encoding.learn(wings, settings.scaling, settings.length, counts.matrix)
    return found.weighted(settings.emphasis, counts.matrix) if settings.emphasis else found


def _sample(counts: Matrix) -> Matrix:
    return counts[:: 1 + counts.shape[0] // SAMPLE_ROWS]


def _dispersion(rows: sp.csr_array) -> float:
    """The largest variance along any axis, in units of that which Poisson counts would have."""
    deviations = np.sqrt(rows.mean(0)) + 1e-9
    axis = np.random.default_rng(0).standard_normal(rows.shape[1], np.float32)
    for _ in range(10):  # the power method; where it is slow, several axes have that variance
        along = rows @ (axis / (deviations * (np.linalg.norm(axis) + 1e-9)))
        axis = (along - along.mean()) @ rows / deviations
    return float(along.var()) + 1e-9
