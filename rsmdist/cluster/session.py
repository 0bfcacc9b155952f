"""Starting a local Ray that stays on loopback, or joining a cluster."""

import gc
import logging
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import ray
from ray._private import node, ray_constants

from rsmdist.errors import InputError

OBJECT_STORE_BYTES = 2**30  # larger objects go to disk, where the page cache serves them
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_DISABLE_IMPORT_WARNING": "1",
}
_LOCAL = _QUIET | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray's switch for a single machine, on any system
    "RAY_event_stats": "0",
    "RAY_enable_metrics_collection": "0",
}


@contextmanager
def connected(address: str | None) -> Iterator[bool]:
    """Gives whether Ray is a cluster that others started. A connection of the caller's stays open."""
    if ray.is_initialized():
        yield True
        return
    address = address or os.environ.get("RAY_ADDRESS")
    folder = None
    try:
        if address and address != "local":
            _join(address)
        else:
            folder = _start()
        yield folder is None
    finally:
        gc.collect()  # a handle that another thread frees during the shutdown ends the process
        ray.shutdown()
    if folder:  # after a failure, Ray's logs stay
        shutil.rmtree(folder, ignore_errors=True)


def _start() -> str:
    """Even without a dashboard, Ray's API server asks cloud metadata services where it runs."""
    with (
        mock.patch.dict(os.environ, _LOCAL),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(node.Node, "start_api_server"),
    ):
        context: Any = ray.init(
            "local",
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            object_store_memory=OBJECT_STORE_BYTES,
            num_cpus=_usable_cpus(),
            _node_ip_address="127.0.0.1",
        )
    return context.address_info["session_dir"]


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
    try:
        if port.isdigit():  # Ray itself would try for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        with mock.patch.dict(os.environ, _QUIET):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address}: {error}") from error
