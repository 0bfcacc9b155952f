"""Feature jobs on a worker's own device. They stand apart so that it need not import the planner."""

from typing import Any

from rsmdist.cluster.resources import whereabouts
from rsmdist.store.shards import Index
from rsmdist.work import extraction


def extract(*args: Any) -> list[Index]:
    return extraction.extract(*args, worker := whereabouts(), worker["device"])  # type: ignore[call-arg]


def sample(*args: Any) -> list[Index]:
    return extraction.sample(*args, whereabouts()["device"])  # type: ignore[call-arg]


def count_images(*args: Any) -> list[Index]:
    return extraction.count_images(*args, whereabouts()["device"])  # type: ignore[call-arg]
