"""RSMDIST_KERNELS, the switch for all tuned kernels."""

import os
from functools import cache

from rsmdist.errors import InputError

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


def read_switch() -> None:
    """Take up a change, and report a mistake, before any work starts."""
    tuned.cache_clear()
    tuned()
