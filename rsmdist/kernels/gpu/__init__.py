"""The tuned forms for NVIDIA GPUs. A module loads on first use, so nothing else imports Triton."""

from typing import TYPE_CHECKING

from rsmdist.kernels.switch import on_first_use

if TYPE_CHECKING:
    from . import check, distances, graphs, hidden, losses, patches, products, random, rows, update

__all__ = [
    "check", "distances", "graphs", "hidden", "losses", "patches", "products", "random", "rows",
    "update",
]  # fmt: skip
__getattr__ = on_first_use(__name__, __all__)
