"""Running many small jobs as Ray tasks, with their failures put into words."""

import pickle
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import ray
from ray import exceptions
from ray.exceptions import RayError, RayTaskError, WorkerCrashedError

from rsmdist.cluster.session import abandon
from rsmdist.errors import InputError, WorkError
from rsmdist.kernels.memory import tune_memory
from rsmdist.progress import bar, say
from rsmdist.store.store import MissingError

RETRIES = 5  # after the loss of a worker or a node
SPARING = "Lower features.words or model.hidden, or give each core more memory."
IN_FLIGHT = 2000  # enough to keep an autoscaler asking, and few enough to bound the driver's memory


class Bulk(list):
    """Many of our named tuples, for a task, which gets a list. Ray's pickler takes thrice as long."""

    def __reduce__(self) -> tuple:
        return pickle.loads, (pickle.dumps([*self]),)


def prepared(function: Callable[..., Any], *args: Any) -> Any:
    import cv2

    cv2.setNumThreads(1)  # OpenCV ignores the limit that Ray sets for other libraries
    tune_memory()
    return function(*args)


@ray.remote(num_cpus=1, max_retries=RETRIES, retry_exceptions=[ConnectionError, TimeoutError])  # type: ignore[call-overload]
def call(function: Callable[..., Any], *args: Any) -> Any:
    return prepared(function, *args)


def await_workers() -> None:
    if ray.cluster_resources().get("CPU"):
        return
    say("The cluster has no worker yet. Asking for one, and waiting.")
    # A waiting task wakes the autoscaler.
    list(as_completed([(None, ray.remote(num_cpus=1)(lambda: None).remote())]))


def cause_of(error: BaseException) -> BaseException:
    return error.cause if isinstance(error, RayTaskError) else error


def describe(error: BaseException) -> str:
    cause = cause_of(error)
    exhausted = isinstance(cause, exceptions.OutOfMemoryError | MemoryError)
    if exhausted or "can't allocate memory" in str(cause):
        return f"The worker ran out of memory. {SPARING}"
    killed = isinstance(cause, exceptions.ActorDiedError) and "SIGKILL" in str(cause)
    if killed or isinstance(cause, WorkerCrashedError):
        return f"The worker was killed, most likely by the system for lack of memory. {SPARING}"
    if isinstance(cause, WorkError):
        return str(cause)
    return f"{type(cause).__name__}: {(str(cause).strip().splitlines() or [''])[0]}"


def result(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except RayError as error:
        if isinstance(cause := cause_of(error), InputError | MissingError | WorkError):
            raise cause from None
        raise WorkError(f"A worker failed. {describe(error)}") from error


def run_all(title: str, references: list[Any]) -> None:
    with bar(title, len(references)) as advance:
        for _ in as_completed((None, reference) for reference in references):
            advance(1)


def as_completed(jobs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    """Each (tag, reference) as (tag, result). `jobs` is read lazily, so it can submit as it goes."""
    jobs = iter(jobs)
    running: dict[Any, Any] = {}
    try:
        while True:
            more = islice(jobs, IN_FLIGHT - len(running))
            running.update((reference, tag) for tag, reference in more)
            if not running:
                return
            for reference in finished(running):
                yield running.pop(reference), result(reference)
    finally:
        abandon(running)


def finished(references: Collection[Any]) -> list[Any]:
    """Waits up to a second, and for several at a time, as each wait costs as much as all of them."""
    if not (count := len(references)):
        time.sleep(1)
        return []
    ray.wait(list(references), num_returns=1 + count // 50, timeout=1)
    return ray.wait(list(references), num_returns=count, timeout=0)[0]
