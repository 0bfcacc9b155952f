"""How well the words of topics belong together, and how little the topics repeat each other."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

Words = Sequence[Sequence[int]]  # each topic's columns


def topic_scores(topics: Words, counts: sp.csr_array) -> dict[str, float]:
    """`topic_quality` is `npmi` times `diversity`; below 0, repeated words lower it just as much."""
    listed = [word for words in topics for word in words]
    present = sp.csc_array(counts > 0, dtype=np.int64)
    coherence = float(np.mean([npmi(present[:, words]) for words in topics]))
    diversity = len(set(listed)) / max(1, len(listed))
    quality = coherence - abs(coherence) * (1 - diversity)
    return {"npmi": coherence, "diversity": diversity, "topic_quality": quality}


def npmi(present: sp.csc_array) -> float:
    """The mean over pairs of columns: -1 if two never share a row, 0 by chance, 1 if they always do."""
    together = (present.T @ present).toarray() / present.shape[0]
    one, other = np.triu_indices(len(together), 1)
    both, chance = together[one, other], together[one, one] * together[other, other]
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = np.where(both > 0, np.log(both / chance) / -np.log(both), -1)
    return float(np.nan_to_num(pairs).mean()) if len(pairs) else -1.0  # NaN: both are in every row
