"""RSMDIST_KERNELS, the switch for all tuned kernels."""

import os

from rsmdist.errors import InputError

SWITCH = "RSMDIST_KERNELS"
# Vector intrinsics cannot run as Python, which is what this setting of Numba's asks for.
_COMPILES = os.environ.get("NUMBA_DISABLE_JIT", "") in ("", "0")


def tuned() -> bool:
    """Whether a primitive may take a tuned form."""
    choice = os.environ.get(SWITCH) or "tuned"
    if choice not in ("tuned", "plain"):
        raise InputError(f"{SWITCH} must be plain, tuned or unset, not {choice!r}.")
    return choice == "tuned" and _COMPILES
