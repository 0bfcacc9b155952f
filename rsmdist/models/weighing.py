"""How much each training row counts, and an embedding beside words."""

from typing import Annotated

import numpy as np

from rsmdist.settings import Limits, Positive, Settings, setting


class Weighing(Settings):
    section, stage = "model", "model"

    balance: Annotated[float, Limits(ge=0, le=2)] = setting(
        "A row counts as its class's size to the power of minus this, so at 1 all classes count "
        "alike. By default 0, or 0.5 for the baselines under `macro_f1`.",
        default=0.0,
    )
    embedding_weight: Positive = setting(
        "For a classifier: the embedding's length, where the words have 1. By default 0.5 for texts and 1 for pictures.",
        default=0.0,
        stage="pre-training",
    )


def balanced(labels: np.ndarray, balance: float) -> np.ndarray:
    """A weight for each row, with a mean of 1."""
    weights = np.bincount(labels)[labels] ** -float(balance) if balance else np.ones(len(labels))
    return weights / weights.mean()


def extended(weights: np.ndarray, labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """For the labelled rows and then for guessed ones, which count as their class does on average."""
    size = 1 + max(labels.max(), guesses.max(initial=0))
    means = np.bincount(labels, weights, size) / np.bincount(labels, minlength=size).clip(1)
    return np.append(weights, means[guesses])
