"""RSMDIST_KERNELS, the switch for all tuned kernels."""

import os
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from rsmdist.errors import InputError
from rsmdist.kernels import cpu

P = ParamSpec("P")
R = TypeVar("R")
SWITCH = "RSMDIST_KERNELS"
# Vector intrinsics cannot run as Python, which is what this setting of Numba's asks for.
_COMPILES = os.environ.get("NUMBA_DISABLE_JIT", "") in ("", "0")


@cache  # asking the environment at every dispatch would cost a small model 8%
def tuned() -> bool:
    """Whether a primitive may take a tuned form."""
    choice = os.environ.get(SWITCH) or "tuned"
    if choice not in ("tuned", "plain"):
        raise InputError(f"{SWITCH} must be plain, tuned or unset, not {choice!r}.")
    return choice == "tuned" and _COMPILES


def or_tuned(plain: Callable[P, R]) -> Callable[P, R]:
    """For a primitive that runs on the CPU alone. Its tuned form has its name, under `cpu/`."""

    @wraps(plain)
    def either(*args: P.args, **options: P.kwargs) -> R:
        home = plain.__module__.rpartition(".")[2]
        return (getattr(getattr(cpu, home), plain.__name__) if tuned() else plain)(*args, **options)

    return either


def read_switch() -> None:
    """Take up a change, and report a mistake, before any work starts."""
    tuned.cache_clear()
    tuned()
