"""Starting a local Ray that stays on loopback, or joining a cluster."""

import gc
import os
import re
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from logging import ERROR
from pathlib import Path

import ray

from rsmdist.cluster.loopback import start_on_loopback
from rsmdist.errors import InputError
from rsmdist.kernels.switch import SWITCH, read_switch

OBJECT_STORE_BYTES = 2**30  # larger objects go to disk, where the page cache serves them
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_DISABLE_IMPORT_WARNING": "1",
}
_LOCAL = _QUIET | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray's switch for a single machine, on any system
    "RAY_event_stats": "0",
    "RAY_idle_worker_killing_time_threshold_ms": "30000",  # a new worker imports PyTorch again
    "RAY_enable_metrics_collection": "0",
}
_JOINING = _QUIET | {"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}  # a Ray job may name the switch as well
# A socket's path holds 103 bytes on some systems, and Ray adds 64. It also puts the folder into
# command lines and URIs.
_SOCKET_FOLDER = re.compile(r"[\w/.-]{1,39}", re.ASCII)
_SHORT_PARENTS = ("/tmp", "/var/tmp", "/dev/shm")
_borrowed = ContextVar("whether the connection is the caller's", default=False)


@contextmanager
def connected(address: str | None) -> Iterator[bool]:
    """Gives whether Ray is a cluster that others started. A connection of the caller's stays open."""
    read_switch()
    if ray.is_initialized():
        _check_switch()
        with _borrowed.set(True):
            yield True
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as stack:
        try:
            if address == "local":
                _start(stack.enter_context(_scratch()))
            else:
                _join(address)
            yield address != "local"
        finally:
            gc.collect()  # a handle that another thread frees during the shutdown ends the process
            ray.shutdown()


def abandon(references: Iterable[ray.ObjectRef]) -> None:
    """Tasks would keep a cluster large for as long as a caller's connection stays open.

    On one of our own they end with it, as cancelling a task that is just ending can abort Ray.
    """
    if _borrowed.get():
        for reference in references:
            ray.cancel(reference)


@contextmanager
def _scratch() -> Iterator[str]:
    """A folder for Ray's logs and spills in the user's temporary one, by a name that suits Ray."""
    parent = os.path.abspath(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir())
    os.makedirs(parent, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="rsmdist-ray-", dir=parent)
    name = folder if _SOCKET_FOLDER.fullmatch(folder) else _short_link(folder)
    try:
        yield name
    finally:
        if name != folder:
            Path(name).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)  # after a failure, Ray's logs stay


def _short_link(folder: str) -> str:
    for parent in _SHORT_PARENTS:
        with suppress(OSError):
            os.symlink(folder, link := f"{parent}/{os.path.basename(folder)}")
            return link
    os.rmdir(folder)
    raise InputError(
        f"Ray cannot keep its sockets in {os.path.dirname(folder)}, and none of "
        f"{', '.join(_SHORT_PARENTS)} can be written. Set RAY_TMPDIR to a path of a few letters."
    )


def _provide_token() -> None:
    """Ray would write one to the home folder. It keeps the first it sees, so this one stays set."""
    stored = os.path.join(os.environ.get("HOME", ""), ".ray", "auth_token")
    if not (os.environ.get("RAY_AUTH_TOKEN_PATH") or os.access(stored, os.R_OK)):
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))


def _start(folder: str) -> None:
    _provide_token()
    with environment(_LOCAL):
        start_on_loopback(folder, object_store_memory=OBJECT_STORE_BYTES, num_cpus=_usable_cpus())


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def _usable_cpus() -> int | None:
    """Ray counts a container's share of the CPUs, but not what `taskset` or a batch system allows."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return allowed if allowed != os.cpu_count() else None


def _join(address: str) -> None:
    host, _, port = address.rpartition(":")
    if "://" in address:
        raise InputError(
            f"--address takes HOST:PORT or auto, on a node of the cluster, not {address}. From elsewhere, use `ray job submit`."
        )
    passed_on = {"env_vars": {SWITCH: choice}} if (choice := os.environ.get(SWITCH)) else None
    try:
        if port.isdigit():  # Ray itself would try for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        with environment(_JOINING):
            ray.init(address, logging_level=ERROR, log_to_driver=False, runtime_env=passed_on)
    except (OSError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address}: {error}") from error


def _check_switch() -> None:
    """The workers' environment is settled when a connection opens."""
    if os.environ.get(SWITCH) != "plain":
        return
    if ray.get(ray.remote(num_cpus=0)(lambda: os.environ.get(SWITCH)).remote()) != "plain":
        raise InputError(
            f"{SWITCH}=plain does not reach the workers of the Ray connection that is open. Give "
            f"ray.init runtime_env={{'env_vars': {{'{SWITCH}': 'plain'}}}}, or let rsmdist connect."
        )
