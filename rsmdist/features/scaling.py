"""Damping of repeated words, before a model sees the counts."""

import numpy as np
import scipy.sparse as sp

_DAMPING = {"raw": np.asarray, "log": np.log1p, "sqrt": np.sqrt}


def scale_counts(counts: np.ndarray | sp.csr_array, scaling: str) -> sp.csr_array:
    """Whole numbers again, as the models draw that many words. A word that occurs stays present."""
    out = sp.csr_array(counts, dtype=np.float32, copy=True)
    out.sum_duplicates()
    out.data = np.rint(_DAMPING[scaling](out.data))
    return out
