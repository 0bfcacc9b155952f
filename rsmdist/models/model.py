"""A trained model of any kind: steps from raw counts to codes, and from codes to class scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import digamma

from rsmdist.features.scaling import Joining, Weighting, as_counts
from rsmdist.kernels.matrices import Matrix
from rsmdist.kernels.threads import own_threads
from rsmdist.models.encoding import Encoding
from rsmdist.models.network import Network
from rsmdist.models.own import Machines
from rsmdist.plugins import NO_TRUST, Trust
from rsmdist.records import Record, prefixed, section

CHUNK_ROWS = 2048
Spans = Sequence[Sequence[int]]  # of columns, each from and to


class Step(Protocol):
    def apply(self, rows: Any, /) -> Matrix: ...


@dataclass
class Linear:
    weights: np.ndarray
    bias: np.ndarray
    rectified: bool = False

    def apply(self, rows: Matrix) -> np.ndarray:
        out = rows @ self.weights + self.bias
        return np.maximum(out, 0) if self.rectified else out


@dataclass
class Centre:
    """With `binary`, only the signs remain: cosine similarity then ranks as Hamming distance."""

    middle: np.ndarray
    binary: bool = False

    @classmethod
    def learn(cls, codes: np.ndarray, binary: bool) -> Self:
        return cls(codes.mean(0), binary)

    def apply(self, codes: np.ndarray) -> np.ndarray:
        if self.binary:
            return np.where(codes > self.middle, np.float32(1), np.float32(-1))
        return codes - self.middle


@dataclass
class Kernel:
    """exp(-gamma |x - y|^2) between rows of unit length and the training rows."""

    support: np.ndarray
    gamma: float

    def apply(self, rows: Matrix) -> np.ndarray:
        return np.exp(2 * self.gamma * (dense(rows) @ self.support.T - 1))


@dataclass
class Topics:
    """The square roots of LDA's topic proportions, by its variational update."""

    word_weights: np.ndarray  # (words, topics): exp E[log beta]
    prior: float

    def apply(self, counts: sp.csr_array) -> np.ndarray:
        out = np.ones((counts.shape[0], self.word_weights.shape[1]), np.float32)
        for row, (start, stop) in enumerate(pairwise(counts.indptr)):
            words, values = self.word_weights[counts.indices[start:stop]], counts.data[start:stop]
            shares = out[row]
            for _ in range(100):
                weights, before = np.exp(digamma(shares)), shares
                shares = self.prior + weights * ((values / (words @ weights + 1e-100)) @ words)
                if np.abs(shares - before).mean() < 1e-3:
                    break
            out[row] = np.sqrt(shares / shares.sum())
        return out


_STEPS = {
    step.__name__: step for step in (Encoding, Weighting, Joining, Linear, Centre, Kernel, Topics)
}


@dataclass
class Model:
    encoder: Sequence[Step]
    head: Sequence[Step] = ()  # empty without labels
    spans: Spans = ()  # that it reads, unless it reads all
    factor: float = 1.0  # of its own scores
    offsets: np.ndarray | None = None  # for each class
    beside: Sequence["Model"] = ()  # their scores add to its own

    @classmethod
    def from_network(cls, encoding: Encoding, network: Network) -> Self:
        *hidden, output = network.layers
        return cls([encoding, Network(hidden)], [Network([output], logits=True)])

    def codes(self, counts: Matrix) -> Matrix:
        return run_steps(self.encoder, self._own(counts))

    def scores(self, counts: Matrix) -> np.ndarray:
        """(rows, classes); larger is likelier."""
        scores = self.factor * dense(run_steps([*self.encoder, *self.head], self._own(counts)))
        scores = sum((other.scores(counts) for other in self.beside), scores)
        return scores if self.offsets is None else scores + self.offsets

    def _own(self, counts: Matrix) -> Matrix:
        parts = [sp.csr_array(counts[:, start:stop]) for start, stop in self.spans]
        return sp.hstack(parts, format="csr") if parts else counts

    def state(self) -> Record:
        steps = [*self.encoder, *self.head]
        state = {"steps": [type(step).__name__ for step in steps], "encoder": len(self.encoder)}
        for i, step in enumerate(steps):
            own = step.state() if isinstance(step, Network | Machines) else vars(step)
            state |= prefixed(i, own)
        if self.beside:
            state |= {"spans": self.spans, "factor": self.factor, "offsets": self.offsets}
            state["beside"] = len(self.beside)
        for i, other in enumerate(self.beside):
            state |= prefixed(
                f"beside{i}", other.state() | {"spans": other.spans, "factor": other.factor}
            )
        return state

    @classmethod
    def from_state(cls, state: Record, device: torch.device, trust: Trust = NO_TRUST) -> Self:
        def step(name: str, own: Record) -> Step:
            if name == "Machines":
                return Machines.from_state(own, trust)
            return Network.from_state(own, device) if name == "Network" else _STEPS[name](**own)

        steps = [step(name, section(i, state)) for i, name in enumerate(state["steps"])]
        others = (section(f"beside{i}", state) for i in range(state.get("beside", 0)))
        more: Record = {
            name: state[name] for name in ("spans", "factor", "offsets") if name in state
        }
        more["beside"] = [cls.from_state(other, device, trust) for other in others]
        return cls(steps[: state["encoder"]], steps[state["encoder"] :], **more)


@own_threads()
def run_steps(steps: Sequence[Step], counts: Matrix) -> Matrix:
    """In chunks, so that only the result is ever whole."""
    parts = []
    for top in range(0, max(1, counts.shape[0]), CHUNK_ROWS):
        rows = counts[top : top + CHUNK_ROWS]
        if not isinstance(steps[0], Encoding | Linear | Centre):
            rows = as_counts(rows)
        for step in steps:
            rows = step.apply(rows)
        parts.append(rows)
    return sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
