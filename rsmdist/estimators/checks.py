"""Validation of what estimators are given."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from rsmdist.errors import InputError
from rsmdist.kernels.matrices import Matrix


def sizes_of(name: str, value: Any) -> list[int]:
    sizes = np.atleast_1d(np.asarray(value, object)).tolist()
    if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise InputError(f"{name} must hold positive whole numbers, not {value!r}.")
    return [int(size) for size in sizes]


def check_counts(
    estimator: BaseEstimator, counts: Any, *, fitting: bool, signed: bool = False
) -> Matrix:
    if not fitting:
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
