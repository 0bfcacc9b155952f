"""Validation of what estimators are given."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from rsmdist.errors import InputError
from rsmdist.features.settings import IMAGE_KINDS
from rsmdist.kernels.matrices import Matrix
from rsmdist.models.settings import RECIPES, SCALINGS

_WHOLE_FROM = {
    **dict.fromkeys(("hidden", "batch_size", "cd_steps", "words", "sample", "iterations"), 1),
    **dict.fromkeys(("length", "step", "max_side", "nearest"), 1),
    **dict.fromkeys(
        ("epochs", "rbm_epochs", "finetune_epochs", "output_epochs", "momentum_epochs", "rounds"), 0
    ),
}
_REAL_BELOW = {
    **dict.fromkeys(("learning_rate", "rbm_learning_rate", "finetune_learning_rate"), math.inf),
    **dict.fromkeys(("weight_decay", "sparsity_cost", "code_noise"), math.inf),
    **dict.fromkeys(
        ("momentum", "sparsity_target", "validation", "input_dropout", "hidden_dropout"), 1
    ),
}
_CHOICES = {
    "recipe": RECIPES,
    "scaling": SCALINGS,
    "seeding": ("random", "k-means++"),
    "vocabulary": ("frequency", "infogain"),
    "kind": IMAGE_KINDS,
}


def check_settings(estimator: BaseEstimator) -> None:
    for name, value in estimator.get_params(deep=False).items():
        if value is None:
            continue
        if name in _WHOLE_FROM and not (
            isinstance(value, Integral) and int(value) >= _WHOLE_FROM[name]
        ):
            raise InputError(
                f"{name} must be a whole number from {_WHOLE_FROM[name]}, not {value!r}."
            )
        if name in _REAL_BELOW and not (
            isinstance(value, Real) and 0 <= float(value) < _REAL_BELOW[name]
        ):
            raise InputError(f"{name} must be a number in [0, {_REAL_BELOW[name]}), not {value!r}.")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise InputError(f"{name} must be one of {', '.join(_CHOICES[name])}, not {value!r}.")


def sizes_of(name: str, value: Any) -> list[int]:
    sizes = np.atleast_1d(np.asarray(value, object)).tolist()
    if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise InputError(f"{name} must hold positive whole numbers, not {value!r}.")
    return [int(size) for size in sizes]


def check_counts(
    estimator: BaseEstimator, counts: Any, *, fitting: bool, signed: bool = False
) -> Matrix:
    if fitting:
        check_settings(estimator)
    else:
        check_is_fitted(estimator)
    counts = validate_data(estimator, counts, accept_sparse="csr", dtype=np.float32, reset=fitting)
    if not signed:
        check_non_negative(counts, type(estimator).__name__)
    return sp.csr_array(counts) if sp.issparse(counts) else counts


def split_columns(sizes: Any, width: int) -> list[int]:
    """The width of each wing."""
    widths = [width] if sizes is None else sizes_of("wing_sizes", sizes)
    if sum(widths) != width:
        raise InputError(
            f"wing_sizes {tuple(widths)} must add up to the data's n_features={width}."
        )
    return widths


def seed_from(random_state: Any) -> int:
    """A number stays itself, so that an estimator and a sweep with that seed agree."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
