"""Matrix products for the few rows of a mini-batch. The tiles are the fastest on an H100."""

import triton
import triton.language as tl
from torch import Tensor

from rsmdist.kernels.gpu.launching import blocks, half_dot, launch, wait_turn

WHOLE = {"ROWS": 64, "COLUMNS": 32, "DEPTH": 64, "HALF": False, "num_warps": 8, "num_stages": 4}
SPLIT = {"ROWS": 64, "COLUMNS": 64, "DEPTH": 64, "HALF": True, "num_warps": 4, "num_stages": 1}
PROGRAMS = 256  # that a split product should have


def product(left: Tensor, right: Tensor, offset: float = 0, bias: Tensor | None = None) -> Tensor:
    """`(left - offset) @ right + bias`, in TF32."""
    return _multiply(left, right, offset, bias, 1, WHOLE)[0]


def partial_products(left: Tensor, right: Tensor) -> Tensor:
    """(parts, rows, columns), which sum to the product. Whole, it would leave most of a GPU idle."""
    tiles = blocks(len(left), SPLIT["ROWS"]) * blocks(right.shape[1], SPLIT["COLUMNS"])
    return _multiply(left, right, 0, None, max(1, PROGRAMS // tiles), SPLIT)


def _multiply(
    left: Tensor, right: Tensor, offset: float, bias: Tensor | None, parts: int, tile: dict
) -> Tensor:
    (rows, inner), columns = left.shape, right.shape[1]
    span = tile["DEPTH"] * blocks(inner, tile["DEPTH"] * parts)
    out = right.new_empty(blocks(inner, span), rows, columns)
    grid = blocks(rows, tile["ROWS"]) * blocks(columns, tile["COLUMNS"]), len(out)
    sizes = rows, columns, inner, span, *right.stride()
    launch(_product, grid, out, left.contiguous(), right, offset or None, bias, *sizes, **tile)
    return out


@triton.jit(do_not_specialize=["rows"])
def _product(
    out: tl.tensor, left: tl.tensor, right: tl.tensor, offset: tl.tensor, bias: tl.tensor,
    rows: tl.tensor, columns: tl.tensor, inner: tl.tensor, span: tl.tensor, down: tl.tensor,
    across: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
    HALF: tl.constexpr, EARLY: tl.constexpr,
) -> None:  # fmt: skip
    """The pointers move in 64 bits, so that the offsets within a tile can stay in 32."""
    tile, part, high = tl.program_id(0), tl.program_id(1).to(tl.int64), tl.cdiv(rows, ROWS)
    top, side, first = tile % high * ROWS, tile // high * COLUMNS, part * span
    i, j, k = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :], tl.arange(0, DEPTH)
    left += top.to(tl.int64) * inner + first
    right += first * down + side.to(tl.int64) * across
    in_rows, in_columns, rest = i < rows - top, j < columns - side, (inner - first).to(tl.int32)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    wait_turn(EARLY)
    for done in range(0, span, DEPTH):
        inside = k < rest - done
        a = tl.load(left + (i * inner + k[None, :]), in_rows & inside[None, :], 0.0)
        b = tl.load(right + (k[:, None] * down + j * across), inside[:, None] & in_columns, 0.0)
        a = a.to(tl.float32)
        if offset is not None:
            a -= offset
        total = half_dot(a, b, total) if HALF else tl.dot(a, b, total)
        left += DEPTH
        right += DEPTH * down
    if bias is not None:
        total += tl.load(bias + side + j, in_columns)
    out += (part * rows + top) * columns + side
    tl.store(out + (i * columns + j), total, in_rows & in_columns)
