"""Compiling the training kernels ahead of the trials, which would each do it at once."""

import numpy as np


def warm_up() -> None:
    """A tiny fit on counts as dense as visual words. Numba keeps what it compiles on disk."""
    from rsmdist.estimators.networks import RSMClassifier

    counts = np.random.default_rng(0).poisson(0.4, (128, 128))
    brief = RSMClassifier(
        128, epochs=1, output_epochs=1, finetune_epochs=1, device="cpu", calibrate=False
    )
    brief.fit(counts, np.arange(len(counts)) % 2)
