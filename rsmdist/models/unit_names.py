"""The names of the unit types. Loads no heavy library."""

import re
from collections.abc import Iterable

from rsmdist.errors import InputError

HIDDEN_UNITS = ("bernoulli", "binomial", "gaussian")
VISIBLE_UNITS = "replicated-softmax", "poisson", "constrained-poisson", "categorical", *HIDDEN_UNITS
WITH_LENGTH = ("replicated-softmax", "constrained-poisson")
EMBEDDED = "embedding"  # Gaussian units, whose input is first centred and scaled to variance 1
DEFAULT_LEVELS = {"binomial": 4, "categorical": 2}  # `binomial-8` names another number


def parse_units(name: str, allowed: tuple[str, ...] = VISIBLE_UNITS) -> tuple[str, int]:
    """A unit type, and the largest count that it tells apart (1 where that has no meaning)."""
    match = re.fullmatch(r"(binomial|categorical)-([1-9]\d?)", str(name))
    family = match[1] if match else name
    family = "gaussian" if name == EMBEDDED and allowed == VISIBLE_UNITS else family
    if family not in allowed:
        raise InputError(f"{name!r} is not a unit type here. Choose from {', '.join(allowed)}.")
    return family, int(match[2]) if match else DEFAULT_LEVELS.get(family, 1)


def visible_name(name: str) -> str:
    return parse_units(name) and name


def hidden_name(name: str) -> str:
    return parse_units(name, HIDDEN_UNITS) and name


def columns_each(name: str) -> int:
    """Of a harmonium's visible layer, for one column of counts."""
    family, levels = parse_units(name)
    return levels if family == "categorical" else 1


def suit_hellinger(units: Iterable[str]) -> bool:
    return set(units) <= {*WITH_LENGTH, EMBEDDED}


def check_hellinger(units: Iterable[str]) -> None:
    if not suit_hellinger(units):
        raise InputError(f"scaling: hellinger needs {' or '.join(WITH_LENGTH)} units. Use log.")
