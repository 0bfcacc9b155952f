"""Memory settings, for the processes that rsmdist owns."""

import atexit
import ctypes
import gc
import sys
from functools import cache

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them start with M_


@cache
def tune_memory() -> None:
    # Collecting the libraries' objects again and again costs a fifth of start-up and exit.
    gc.set_threshold(100_000)
    atexit.register(_skip_the_last_collection)
    # glibc returns each image's buffers to the system, and fetching them again costs 30% of SIFT.
    if hasattr(ctypes.pythonapi, "mallopt"):
        ctypes.pythonapi.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.pythonapi.mallopt(_TRIM_THRESHOLD, 256 * 2**20)


def _skip_the_last_collection() -> None:
    if "triton" not in sys.modules:  # whose bindings would list their objects as leaks
        gc.freeze()
