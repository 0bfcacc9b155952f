"""CPU parallelism whose results do not depend on the number of threads.

Contrastive divergence turns a last-digit difference into different samples, and threaded BLAS and
PyTorch round differently for each thread count. So training runs those libraries on one thread and
spreads blocks of work, whose bounds depend on the shapes alone, over a pool of its own.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

# Waking a thread takes about as long as this many multiply-adds.
WORK_PER_THREAD = 8_000_000

_lock = threading.Lock()
_users = 0
_threads = 1
_torch_threads = 1
_restore_blas: Callable[[], None]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "rsmdist-kernel", torch.set_num_threads, (1,))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _after_fork() -> None:
    """A fork inherits no threads, and PyTorch's OpenMP would wait for its parent's for ever."""
    global _lock, _torch_threads
    _lock, _torch_threads = threading.Lock(), 1
    _pool.cache_clear()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
if multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork":
    _after_fork()  # the fork came before this import


@contextmanager
def own_threads(count: int | None = None) -> Iterator[None]:
    """Hand PyTorch's threads, or `count`, to `spread` for a while. Also a decorator; uses may overlap."""
    global _users, _threads, _torch_threads, _restore_blas
    with _lock:
        if _users == 0:
            _torch_threads = torch.get_num_threads()
            _threads = count or _torch_threads
            _restore_blas = _blas().limit(limits=1).restore_original_limits
            torch.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _restore_blas()
                torch.set_num_threads(_torch_threads)
                _threads = 1


def set_threads(count: int) -> None:
    """Change the number of threads in the middle of `own_threads`."""
    global _threads
    _threads = count


def spread(task: Callable[[int, int], object], size: int, block: int, work: float) -> None:
    """Call `task(start, stop)` on runs of whole blocks that together cover `range(size)`.

    `work` estimates the total in multiply-adds. Tasks release the GIL and write disjoint outputs.
    """
    blocks = -(-size // block)
    threads = min(_threads, blocks, int(work // WORK_PER_THREAD))
    if threads <= 1:
        task(0, size)
        return
    cuts = [min(size, blocks * i // threads * block) for i in range(threads + 1)]
    others = [_pool().submit(task, cuts[i], cuts[i + 1]) for i in range(1, threads)]
    try:
        task(cuts[0], cuts[1])
    finally:
        for other in others:
            other.result()
