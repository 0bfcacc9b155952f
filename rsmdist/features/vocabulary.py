"""The choice of a dictionary, by frequency or by information gain (section 3.1)."""

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from rsmdist.data.labels import label_matrix
from rsmdist.errors import InputError
from rsmdist.features.text import Terms


def choose_vocabulary(terms: Terms, size: int, labels: np.ndarray | None = None) -> list[str]:
    """At most `size` terms, best first: by information gain if there are labels."""
    frequency = terms.counts.sum(0, dtype=np.float64)
    merit = frequency if labels is None else information_gain(terms.counts, labels)
    order = np.lexsort((-frequency, -merit.round(12)))
    if not (chosen := [terms.names[i] for i in order[frequency[order] > 0][:size]]):
        raise InputError("The training documents hold no words, apart from stop words.")
    return chosen


def information_gain(counts: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """Each term's mutual information, by its presence, with the class; summed if there are several."""
    classes = sp.csr_array(label_matrix(labels, labels.max() + 1) == 1, dtype=np.float64)
    present = sp.csr_array((np.ones(counts.nnz), counts.indices, counts.indptr), counts.shape)
    rows, having, together = counts.shape[0], present.sum(0), sp.csr_array(classes.T @ present)

    def term(count: np.ndarray | float) -> np.ndarray:
        return xlogy(count, count)

    margins = term(rows) - term(having) - term(rows - having)
    gain = np.zeros(counts.shape[1]) if labels.ndim == 2 else margins.copy()
    for i, size in enumerate(classes.sum(0)):
        both = together[[i]].toarray()[0]
        gain += term(both) + term(size - both) - term(size)
        if labels.ndim == 2:
            others = term(having - both) + term(rows - size - having + both) - term(rows - size)
            gain += others + margins
    return gain / rows
