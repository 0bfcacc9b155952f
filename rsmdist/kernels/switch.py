"""RSMDIST_KERNELS, the switch for all tuned kernels."""

import os
import threading
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from types import ModuleType

from rsmdist.errors import InputError

SWITCH = "RSMDIST_KERNELS"
# Vector intrinsics cannot run as Python, which is what this setting of Numba's asks for.
_COMPILES = os.environ.get("NUMBA_DISABLE_JIT", "") in ("", "0")
_loading = threading.RLock()  # two threads that enter Numba's circular imports can both fail


@cache  # asking the environment at every dispatch would cost a small model 8%
def tuned() -> bool:
    """Whether a primitive may take a tuned form."""
    choice = os.environ.get(SWITCH) or "tuned"
    if choice not in ("tuned", "plain"):
        raise InputError(f"{SWITCH} must be plain, tuned or unset, not {choice!r}.")
    return choice == "tuned" and _COMPILES


def or_tuned[**P, R](plain: Callable[P, R]) -> Callable[P, R]:
    """For a primitive that runs on the CPU alone. Its tuned form has its name, under `cpu/`."""

    @wraps(plain)
    def either(*args: P.args, **options: P.kwargs) -> R:
        home = plain.__module__.rpartition(".")[2]
        form = getattr(_load(f"{__package__}.cpu.{home}"), plain.__name__) if tuned() else plain
        return form(*args, **options)

    return either


def on_first_use(package: str, modules: list[str]) -> Callable[[str], ModuleType]:
    """The `__getattr__` of a package of tuned forms."""

    def attribute(name: str) -> ModuleType:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return _load(f"{package}.{name}")

    return attribute


@cache
def _load(module: str) -> ModuleType:
    with _loading:
        return import_module(module)


def read_switch() -> None:
    """Take up a change, and report a mistake, before any work starts."""
    tuned.cache_clear()
    tuned()
