"""Matrix products in TF32, for the few rows of a mini-batch."""

import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.gpu.launching import block_of, blocks, dot, launch, wait_turn

UP = dict(
    ROWS=64, COLUMNS=64, DEPTH=32, HALF=False, FLIP=False, num_warps=4, num_stages=4, programs=128
)
DOWN = dict(ROWS=64, COLUMNS=32, DEPTH=64, HALF=False, FLIP=False, num_warps=4, num_stages=4)


def product(left: Tensor, right: Tensor, offset: float = 0, bias: Tensor | None = None) -> Tensor:
    """`(left - offset) @ right + bias`."""
    return _multiply(left, right, offset, bias, 1, DOWN)[0]


def partial_products(left: Tensor, right: Tensor) -> Tensor:
    """(parts, rows, columns), which sum to the product. Whole, it would leave most of a GPU idle."""
    tile = dict(UP)
    tiles = blocks(len(left), tile["ROWS"]) * blocks(right.shape[1], tile["COLUMNS"])
    return _multiply(left, right, 0, None, max(1, tile.pop("programs") // tiles), tile)


def _multiply(
    left: Tensor, right: Tensor, offset: float, bias: Tensor | None, parts: int, tile: dict
) -> Tensor:
    (rows, inner), columns = left.shape, right.shape[1]
    span = tile["DEPTH"] * blocks(inner, tile["DEPTH"] * parts)
    out = left.new_empty(blocks(inner, span), rows, columns)
    grid = blocks(rows, tile["ROWS"]) * blocks(columns, tile["COLUMNS"]), len(out)
    sizes = rows, columns, inner, span, *right.stride()
    launch(_product, grid, out, left.contiguous(), right, offset or None, bias, *sizes, **tile)
    return out


@triton.jit(do_not_specialize=["rows"])
def _product(
    out, left, right, offset, bias, rows, columns, inner, span, down, across,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr, HALF: tl.constexpr, FLIP: tl.constexpr, EARLY: tl.constexpr,
):  # fmt: skip
    tile, part, high = tl.program_id(0), tl.program_id(1).to(tl.int64), tl.cdiv(rows, ROWS)
    i, j = block_of(tile % high, ROWS)[:, None], block_of(tile // high, COLUMNS)[None, :]
    k = part * span + tl.arange(0, DEPTH)
    left += i * inner + k[None, :]
    right += k[:, None] * down + j * across
    if FLIP:
        total = tl.zeros((COLUMNS, ROWS), tl.float32)
    else:
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
    wait_turn(EARLY)
    for done in range(0, span, DEPTH):
        inside = k + done < inner
        a = tl.load(left, (i < rows) & inside[None, :], 0.0)
        b = tl.load(right, inside[:, None] & (j < columns), 0.0)
        if offset is not None:
            a -= offset
        total = dot(a, b, total, HALF, FLIP)
        left += DEPTH
        right += DEPTH * down
    if FLIP:
        total = tl.trans(total)
    if bias is not None:
        total += tl.load(bias + j, j < columns)
    tl.store(out + (part * rows + i) * columns + j, total, (i < rows) & (j < columns))
