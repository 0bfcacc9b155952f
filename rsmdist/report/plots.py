"""Each plot as a data URI, for an <img>: whatever text it holds cannot act in the page."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from rsmdist.data.labels import label_matrix
from rsmdist.metrics.classification import interpolated_precision, ranking
from rsmdist.metrics.retrieval import RECALLS
from rsmdist.report.comparison import Grid

MOST_LINES = 20
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser has fonts for every script
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_COLOURS = [matplotlib.colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]


def _plot(draw: Callable[..., None]) -> Callable[..., str]:
    @wraps(draw)
    def as_uri(*args: Any) -> str:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            axes = (figure := Figure((8, 3.6), layout="constrained")).subplots()
            axes.set_prop_cycle(color=_COLOURS)
            draw(axes, *args)
            undated = dict.fromkeys(("Creator", "Date"))
            figure.savefig(stream := io.BytesIO(), format="svg", metadata=undated)
        return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"

    return as_uri


def picture(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"


def _legend(axes: Any, names: list[str]) -> None:
    printable = ["".join(filter(str.isprintable, name))[:40] for name in names]
    beside = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    axes.legend(axes.lines, printable, **beside, frameon=False, fontsize=7)


@_plot
def by_epochs(axes: Any, grids: list[Grid], metric: str) -> None:
    names = []
    for grid, column in [(g, i) for g in grids for i in range(len(g.hidden))][:MOST_LINES]:
        points = [(at, row[column]) for at, row in grid.cells.items() if row[column] is not None]
        axes.plot(*zip(*points, strict=True), marker="o")
        names.append(f"{grid.kind}, {grid.hidden[column]} hidden")
    axes.set(xlabel="epochs of pre-training", ylabel=metric)
    _legend(axes, names)


@_plot
def parallel(
    axes: Any, settings: dict[str, tuple[list[str], list[int]]], scores: list[float], metric: str
) -> None:
    """The rows come best first, and the best are drawn darkest and on top."""
    low, span = min(scores), (max(scores) - min(scores)) or 1
    columns = [np.array(places) / (len(ticks) - 1) for ticks, places in settings.values()]
    lines = np.column_stack([*columns, (np.array(scores) - low) / span])[:300]
    for rank, line in reversed(list(enumerate(lines))):
        colour = matplotlib.colormaps["viridis"](rank / len(lines))
        axes.plot(line, color=colour, linewidth=1 if rank else 3, alpha=0.8)
    ends = [f"{low:.4g}", f"{max(scores):.4g}"]
    for x, ticks in enumerate([*(ticks for ticks, _ in settings.values()), ends]):
        axes.axvline(x, color="0.6", linewidth=0.6)
        for i in range(0, len(ticks), 1 + len(ticks) // 12):
            box = {"color": "white", "alpha": 0.8, "pad": 1}
            axes.text(x + 0.02, i / (len(ticks) - 1), ticks[i][:24] or "-", bbox=box)
    axes.set(xticks=range(len(settings) + 1), xticklabels=[*settings, metric], yticks=[])
    axes.tick_params(axis="x", rotation=20 * (len(settings) > 5))
    axes.spines[:].set_visible(False)


@_plot
def precision_recall(axes: Any, labels: np.ndarray, scores: np.ndarray, classes: list[str]) -> None:
    truth = label_matrix(labels, len(classes))
    shown = [i for i in np.argsort(-(truth == 1).sum(0))[:MOST_LINES] if (truth[:, i] == 1).any()]
    for i in shown:
        _, hits, taken = ranking(truth[:, i], scores[:, i])
        axes.plot(hits / hits[-1], interpolated_precision(hits, taken), linewidth=1)
    axes.set(xlabel="recall", ylabel="interpolated precision", xlim=(0, 1), ylim=(0, 1.02))
    _legend(axes, [classes[i] for i in shown])


@_plot
def retrieval(axes: Any, curves: list[tuple[str, list[float]]]) -> None:
    for _, curve in curves:
        axes.plot(np.log10(RECALLS), curve, marker=".")
    axes.set(xlabel="recall", ylabel="precision")
    axes.set_xticks(range(-3, 1), ["0.001", "0.01", "0.1", "1"])
    _legend(axes, [name for name, _ in curves])


@_plot
def scatter(axes: Any, points: np.ndarray, names: list[str]) -> None:
    shown, counts = np.unique(names, return_counts=True)
    shown = shown[np.argsort(-counts)[:MOST_LINES]]
    for name in shown:
        axes.plot(*points[np.array(names) == name].T, ".", markersize=5)
    axes.set(xticks=[], yticks=[])
    _legend(axes, list(shown))
