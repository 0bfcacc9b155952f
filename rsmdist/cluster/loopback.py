"""The one place that reaches into Ray. `pyproject.toml` admits only the releases that it was traced on."""

import logging
from typing import Any

import ray
from ray._private import node, ray_constants

# One machine needs no autoscaler and no forwarding of logs either, and each takes a second to start.
UNUSED = "start_api_server", "start_monitor", "start_log_monitor"


def start_on_loopback(folder: str, **options: Any) -> None:
    """Ray has no public switch for either of its contacts with the outside.

    It finds its own address by way of a public one, unless a variable was set before its import. And
    even without a dashboard, its API server asks cloud metadata services where it runs.
    """
    before = ray_constants.ENABLE_RAY_CLUSTER, {name: vars(node.Node)[name] for name in UNUSED}
    _set(False, dict.fromkeys(UNUSED, lambda *_, **__: None))
    try:
        options |= {"include_dashboard": False, "logging_level": logging.ERROR}
        options |= {"_node_ip_address": "127.0.0.1", "_temp_dir": folder}
        ray.init("local", log_to_driver=False, **options)
    finally:
        _set(*before)


def _set(clustered: bool, starters: dict[str, Any]) -> None:
    ray_constants.ENABLE_RAY_CLUSTER = clustered
    for name, starter in starters.items():
        setattr(node.Node, name, starter)
