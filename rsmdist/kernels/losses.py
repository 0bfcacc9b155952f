"""Losses of an output layer."""

from torch import Tensor
from torch.nn.functional import one_hot

from rsmdist.kernels import gpu
from rsmdist.kernels.fusing import fused


def softmax_loss(logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """The rows' summed cross-entropy, and its negative gradient by the logits."""
    classes = logits.shape[1]
    if fused() and classes <= gpu.losses.MOST_CLASSES:
        return gpu.losses.softmax_loss(logits, labels, float(smoothing))
    wanted = one_hot(labels, classes) * (1.0 - smoothing)
    wanted += smoothing / classes
    log_probabilities = logits.log_softmax(1)
    return -(wanted * log_probabilities).sum(), wanted - log_probabilities.exp()
