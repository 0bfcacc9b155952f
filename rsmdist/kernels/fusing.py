"""Whether a GPU's tuned training step is running.

Only there do primitives take their Triton forms, whose products are rounded to bfloat16 or TF32.
Scores and predictions keep float32.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count, repeat

import torch
from torch import Generator, Tensor

_keys: ContextVar[Iterator[tuple[Tensor, int]] | None] = ContextVar("keys", default=None)


@contextmanager
def fusing(generator: Generator, device: torch.device) -> Iterator[None]:
    """One draw on the device seeds every sampler inside, so each replay of a graph is fresh."""
    seed = torch.randint(2**62, (), generator=generator, device=device)
    before = _keys.set(zip(repeat(seed), count()))
    try:
        yield
    finally:
        _keys.reset(before)


def fused() -> bool:
    return _keys.get() is not None


def next_key() -> tuple[Tensor, int]:
    """The seed, and a number that no other launch with that seed has."""
    return next(_keys.get() or iter(()))
