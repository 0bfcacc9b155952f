"""Labels as the loss of an output layer (section 2.4)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from rsmdist.data.labels import IGNORE
from rsmdist.kernels.losses import softmax_loss
from rsmdist.kernels.rows import Rows


class SoftmaxTargets:
    """One class for each row."""

    def __init__(
        self, labels: Tensor, classes: int, smoothing: float, weights: Tensor | None
    ) -> None:
        self.labels, self.classes, self.smoothing = labels.long(), classes, smoothing
        self.weights = weights

    def prior_logits(self) -> Tensor:
        sizes = self.labels.bincount(self.weights, minlength=self.classes)
        return (sizes + 0.5).log().log_softmax(0)

    def loss(self, logits: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """The summed cross-entropy of these rows, and its negative gradient by the logits.

        Only the gradient is weighted: the loss is there to be watched.
        """
        loss, deltas = softmax_loss(logits, self.labels[index], self.smoothing)
        return loss, deltas if self.weights is None else deltas * self.weights[index, None]


class SigmoidTargets:
    """Any number of classes for each row. An ignored label adds nothing to the loss."""

    def __init__(self, labels: Tensor, smoothing: float, weights: Tensor | None) -> None:
        self.known = (labels != IGNORE) * (1.0 if weights is None else weights[:, None])
        self.wanted = (labels == 1) * (1.0 - smoothing) + smoothing / 2
        self.classes = labels.shape[1]

    def prior_logits(self) -> Tensor:
        return (((self.wanted * self.known).sum(0) + 0.5) / (self.known.sum(0) + 1)).logit()

    def loss(self, logits: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """As for a softmax, but the loss is the mean over classes and the gradient of their sum."""
        wanted, known = self.wanted[index], self.known[index]
        loss = ((softplus(logits) - wanted * logits) * known).sum()
        return loss / self.classes, (wanted - logits.sigmoid()) * known


class CountTargets:
    """An auto-encoder's: the word frequencies of the row itself."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.classes = rows, rows.shape[1]

    def loss(self, logits: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        counts = self.rows.take(index).dense()
        lengths = counts.sum(1, keepdim=True)
        wanted, log_probabilities = counts / lengths.clamp(min=1e-9), logits.log_softmax(1)
        return -(wanted * log_probabilities).sum(), wanted - (lengths > 0) * log_probabilities.exp()


Targets = SoftmaxTargets | SigmoidTargets | CountTargets


def to_targets(
    labels: np.ndarray,
    classes: int,
    smoothing: float,
    device: torch.device,
    weights: np.ndarray | None = None,
) -> SoftmaxTargets | SigmoidTargets:
    values = torch.tensor(labels, device=device)
    own = None if weights is None else torch.tensor(weights, dtype=torch.float32, device=device)
    if labels.ndim == 1:
        return SoftmaxTargets(values, classes, smoothing, own)
    return SigmoidTargets(values, smoothing, own)
