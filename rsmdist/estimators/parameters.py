"""Estimators' parameters, made from the same declarations as the sweep file's settings."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field
from inspect import get_annotations
from numbers import Integral, Real
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from rsmdist.errors import InputError
from rsmdist.models.settings import RECIPES, Pretraining
from rsmdist.plugins import Plugin, find_plugin
from rsmdist.settings import Choices, Count, Declared, Limits, Settings

_TYPES = {int: (Integral, "a whole number"), float: (Real, "a number"), str: (str, "a text")}


@dataclass(repr=False, eq=False)
class Estimator(BaseEstimator):
    """A dataclass, so that subclasses inherit parameters: scikit-learn reads `__init__`."""

    declared: ClassVar[dict[str, Declared]] = {}  # by parameter
    _: KW_ONLY
    recipe: str = "fast"
    device: str = "auto"
    random_state: Any = 0

    def _choices(self) -> Choices:
        check_value("recipe", Literal[RECIPES], self.recipe)
        given = {n: own for n, own in self.declared.items() if getattr(self, n) is not None}
        values = (check_value(name, own.type, getattr(self, name)) for name, own in given.items())
        chosen = dict(zip((own.name for own in given.values()), values, strict=True))
        kind = getattr(self, "kind", None)  # `estimator_for` passes the code that a sweep ran
        return Choices(chosen, (lambda _: kind) if isinstance(kind, Plugin) else find_plugin)


def with_settings[E: type[Estimator]](
    *classes: type[Settings], without: Collection[str] = ()
) -> Callable[[E], E]:
    """Each becomes a parameter, where None takes the recipe's default."""

    def add(estimator: E) -> E:
        pairs = (pair for cls in classes for pair in cls.declared().items())
        wanted = ((name, own) for name, own in pairs if own.meaning and name not in without)
        found = {_parameter(name, own): own for name, own in wanted}
        annotations = get_annotations(estimator)
        for name in [name for name in found if name not in annotations | estimator.declared]:
            annotations[name] = Any
            setattr(estimator, name, field(default=None, kw_only=True))
        estimator.__annotations__, estimator.declared = annotations, estimator.declared | found
        dataclass(repr=False, eq=False)(estimator)
        return estimator

    return add


def _parameter(name: str, own: Declared) -> str:
    taken = own.name.startswith("finetune.") and name in Pretraining.declared()
    return f"finetune_{name}" if taken else name


def check_value(name: str, kind: Any, value: Any) -> Any:
    """Gives it as a sweep file would."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return check_value(name, arguments[0], value)
    if origin is Sequence:
        values = [value] if isinstance(value, str) or not np.iterable(value) else value
        return [check_value(name, arguments[0], one) for one in values]
    if origin is Annotated:
        value, rule = check_value(name, arguments[0], value), arguments[1]
        if not isinstance(rule, Limits):
            return rule(value)
        if not rule.allow(len(value) if isinstance(value, list) else value):
            raise InputError(
                f"{name} must be {rule}{' long' * isinstance(value, list)}, not {value!r}."
            )
        return value
    if origin is Literal and value not in arguments:
        raise InputError(f"{name} must be one of {', '.join(arguments)}, not {value!r}.")
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind in _TYPES and not isinstance(value, _TYPES[kind][0]):
        raise InputError(f"{name} must be {_TYPES[kind][1]}, not {value!r}.")
    return value if origin else kind(value)


def split_columns(sizes: Any, width: int) -> list[int]:
    """The width of each wing."""
    widths = [width] if sizes is None else check_value("wing_sizes", Sequence[Count], sizes)
    if sum(widths) != width:
        raise InputError(f"wing_sizes {widths} must add up to the data's n_features={width}.")
    return widths


def seed_from(random_state: Any) -> int:
    """A number stays itself, so that an estimator and a sweep with that seed agree."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
