"""Codes as points to look at (Experiment 3.5.6)."""

import numpy as np


def embed(codes: np.ndarray, dimensions: int = 2, random_state: int = 0) -> np.ndarray:
    """The codes themselves if they have that few dimensions, and otherwise their t-SNE."""
    from sklearn.manifold import TSNE

    codes = np.asarray(codes)
    if codes.shape[1] <= dimensions or len(codes) <= dimensions + 1:
        return np.pad(codes, ((0, 0), (0, dimensions)))[:, :dimensions]
    perplexity = min(30, (len(codes) - 1) / 3)
    tsne = TSNE(dimensions, perplexity=perplexity, max_iter=500, random_state=random_state)
    return tsne.fit_transform(codes)
