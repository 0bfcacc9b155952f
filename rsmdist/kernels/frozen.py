"""Tuned forms of the calls on which a frozen transformer spends its time, whatever its family."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from rsmdist.kernels import cpu
from rsmdist.kernels.switch import tuned
from rsmdist.kernels.threads import own_threads, spread


def tuned_calls(network: torch.nn.Module) -> Any:
    """The context in which to call this network, without gradients."""
    layers = [own for own in network.modules() if type(own) is torch.nn.Linear]
    suited = all(own.weight.is_cpu and own.weight.dtype == torch.float32 for own in layers)
    return _InShorts(layers) if layers and suited and tuned() and cpu.simd.AVX2 else nullcontext()


class _InShorts(TorchFunctionMode):
    """A form that returns None leaves the call to PyTorch."""

    def __init__(self, layers: list[torch.nn.Linear]) -> None:
        super().__init__()
        np.empty(30 << 20, np.uint8)  # once it has freed this, glibc keeps smaller blocks' pages
        self._packed = {id(layer.weight): _packed(layer) for layer in layers}
        self._forms: dict[Any, Callable[..., Tensor | None]] = {
            functional.linear: self._linear,
            functional.scaled_dot_product_attention: _attention,
            functional.gelu: _gelu,
        }

    def __torch_function__(self, call: Any, _types: Any, args: Any = (), named: Any = None) -> Any:
        found, named = None, named or {}
        if form := self._forms.get(call):
            with own_threads():
                found = form(*args, **named)
        return call(*args, **named) if found is None else found

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        own, packed = self._packed.get(id(weight), (None, None))
        if packed is None or bias is not own or input.shape[1:][-1:] != weight.shape[1:]:
            return None
        rows = input.reshape(-1, input.shape[-1]).contiguous().numpy()
        out = torch.empty(-(-len(rows) // 4) * 4, packed[1].size // 2)

        def part(start: int, stop: int) -> None:
            cpu.layers.affine(rows[start:stop], packed, out.numpy()[start:])

        spread(part, len(rows), 4, work=len(rows) * weight.numel())
        return out[: len(rows), : len(weight)].unflatten(0, input.shape[:-1]).contiguous()


def _packed(layer: torch.nn.Linear) -> tuple[Tensor | None, Any]:
    offsets = torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias
    arrays = (own.detach().contiguous().numpy() for own in (layer.weight, offsets))
    return layer.bias, cpu.layers.pack(*arrays)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *others: Any,
    scale: float | None = None,
    **named: Any,
) -> Tensor | None:
    if any((*others, *named.values())) or query.ndim != 4:
        return None
    if not key.shape == value.shape == (*query.shape[:2], key.shape[-2], query.shape[3]):
        return None
    (rows, heads, asked, depth), tokens = query.shape, key.shape[2]
    if (lengths := _lengths(attn_mask, rows, tokens)) is None:
        return None
    queries, keys, values = (own.numpy() for own in (query, key, value))
    factor = np.float32(1 / math.sqrt(depth) if scale is None else scale)
    out = torch.empty(rows, asked, heads, value.shape[3]).transpose(1, 2)  # as its caller wants it
    found = out.numpy()

    def part(start: int, stop: int) -> None:
        for at in (divmod(number, heads) for number in range(start, stop)):
            real = slice(lengths[at[0]])
            cpu.layers.attend(queries[at], keys[at][real], values[at][real], factor, found[at])

    spread(part, rows * heads, 1, work=2 * query.numel() * tokens)
    return out


def _lengths(mask: Tensor | None, rows: int, tokens: int) -> list[int] | None:
    """Each row's tokens, if the mask hides nothing but the padding after them."""
    if mask is None:
        return [tokens] * rows
    if mask.dtype != torch.bool or mask.ndim != 4:
        return None
    lengths = mask[:, :1, :1].sum(3, keepdim=True)
    plain = lengths.all() and (mask == (torch.arange(tokens) < lengths)).all()
    return lengths.flatten().expand(rows).tolist() if plain else None


def _gelu(input: Tensor, approximate: str = "none") -> Tensor | None:
    if approximate != "none":
        return None
    out = torch.empty(input.shape)
    values, found = input.contiguous().view(-1).numpy(), out.view(-1).numpy()
    spread(lambda a, b: cpu.layers.gelu(values[a:b], found[a:b]), len(values), 64, 40 * len(values))
    return out
