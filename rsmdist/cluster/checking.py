"""New files, read and checked by the workers."""

from collections.abc import Callable, Iterator
from typing import Any

from rsmdist.cluster.doctor import check_cluster
from rsmdist.cluster.tasks import Bulk, as_completed, await_workers, call, result
from rsmdist.data.dataset import Item, Source
from rsmdist.data.scanning import Look, Scanner, look, look_at_all

BLOCK = 500  # files in one task


class OnWorkers(Scanner):
    def __init__(self, joined: bool) -> None:
        if joined:
            await_workers()
            check_cluster(None)

    def look(self, items: list[Item], source: Source) -> Iterator[tuple[int, list[Look]]]:
        """A worker may not see the driver's files, so the driver repeats a sample and each defect."""
        blocks = ((top, Bulk(items[top : top + BLOCK])) for top in range(0, len(items), BLOCK))
        jobs = ((top, call.remote(look_at_all, block, source)) for top, block in blocks)
        for top, looks in as_completed(jobs):
            trusted = looks[0] == look(items[top], source)
            pairs = zip(items[top : top + BLOCK], looks, strict=True)
            yield top, [own if trusted and not own.defect else look(i, source) for i, own in pairs]

    def compute(self, function: Callable[..., Any], *args: Any) -> Any:
        return result(call.remote(function, *args))
