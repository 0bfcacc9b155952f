"""Each plot as a data URI, for an <img>: whatever text it holds cannot act in the page."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

from rsmdist.data.labels import label_matrix
from rsmdist.errors import printable
from rsmdist.metrics.classification import interpolated_precision, ranking
from rsmdist.metrics.objectives import Objective
from rsmdist.metrics.retrieval import RECALLS
from rsmdist.report.comparison import Grid
from rsmdist.results.leaderboard import show_score

MOST_LINES = 20
SIZE = 4.4, 3.0  # inches, so that the text stays legible at a phone's width
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser has fonts for every script
    "text.parse_math": False,
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],  # Matplotlib's own, so that it searches for no other
    "figure.subplot.left": 0.17,
    "figure.subplot.right": 0.96,
    "figure.subplot.bottom": 0.16,
    "figure.subplot.top": 0.96,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_COLOURS = [matplotlib.colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]


class Plot(NamedTuple):
    source: str
    legend: list[tuple[str, str]]  # colours and names, which the page sets as text that can wrap


def _plot(draw: Callable[..., list[str]]) -> Callable[..., Plot]:
    """`draw` gives the names of its lines."""

    @wraps(draw)
    def as_plot(*args: Any) -> Plot:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            axes = (figure := Figure(SIZE)).subplots()
            axes.set_prop_cycle(color=_COLOURS)
            names = draw(axes, *args)
            undated = dict.fromkeys(("Creator", "Date"))
            figure.savefig(stream := io.BytesIO(), format="svg", metadata=undated)
        source = f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
        return Plot(source, list(zip(map(to_hex, _COLOURS), names, strict=False)))

    return as_plot


def picture(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"


def _in_percent(axis: Any, name: str) -> None:
    axis.set_major_formatter(PercentFormatter(1, symbol=""))
    axis.set_label_text(f"{name}, %")


@_plot
def by_epochs(axes: Any, grids: list[Grid], metric: str, goal: Objective) -> list[str]:
    names = []
    for grid, column in [(g, i) for g in grids for i in range(len(g.hidden))][:MOST_LINES]:
        points = [(at, row[column]) for at, row in grid.cells.items() if row[column] is not None]
        axes.plot(*zip(*points, strict=True), marker="o")
        names.append(f"{grid.kind}, {grid.hidden[column]} hidden")
    axes.set(xlabel="epochs", ylabel=metric)
    axes.xaxis.get_major_locator().set_params(integer=True)
    if goal.fraction:
        _in_percent(axes.yaxis, metric)
    return names


@_plot
def parallel(
    axes: Any,
    settings: dict[str, tuple[list[str], list[int]]],
    scores: list[float],
    metric: str,
    goal: Objective,
) -> list[str]:
    """The points come best first, and the best are drawn darkest and on top."""
    low, span = min(scores), (max(scores) - min(scores)) or 1
    columns = [np.array(places) / (len(ticks) - 1) for ticks, places in settings.values()]
    lines = np.column_stack([*columns, (np.array(scores) - low) / span])[:300]
    for rank, line in reversed(list(enumerate(lines))):
        colour = matplotlib.colormaps["viridis"](rank / len(lines))
        axes.plot(line, color=colour, linewidth=1 if rank else 3, alpha=0.8)
    ends = [show_score(end, goal) for end in (low, max(scores))]
    for x, ticks in enumerate([*(ticks for ticks, _ in settings.values()), ends]):
        axes.axvline(x, color="0.6", linewidth=0.6)
        for i in np.unique(np.linspace(0, len(ticks) - 1, 10).round().astype(int)):
            box = {"color": "white", "alpha": 0.8, "pad": 1}
            text = printable(ticks[i])[:24]
            axes.text(x, i / (len(ticks) - 1), text, bbox=box, ha="center", va="center")
    names = [*settings, metric + ", %" * goal.fraction]
    names = [re.sub(r"(.{4,12}[._])(?=.{4})", "\\1\n", printable(name)) for name in names]
    axes.set(xticks=range(len(names)), xticklabels=names, yticks=[], xlim=(-0.5, len(names) - 0.5))
    axes.spines[:].set_visible(False)
    axes.figure.set_figwidth(max(SIZE[0], 1.1 * len(names)))
    axes.figure.subplots_adjust(left=0, right=1, bottom=0.2)
    return []


@_plot
def precision_recall(
    axes: Any, labels: np.ndarray, scores: np.ndarray, classes: list[str]
) -> list[str]:
    truth = label_matrix(labels, len(classes))
    shown = [i for i in np.argsort(-(truth == 1).sum(0))[:MOST_LINES] if (truth[:, i] == 1).any()]
    for i in shown:
        _, hits, taken = ranking(truth[:, i], scores[:, i])
        axes.plot(hits / hits[-1], interpolated_precision(hits, taken), linewidth=1)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    _in_percent(axes.xaxis, "recall")
    _in_percent(axes.yaxis, "interpolated precision")
    return [classes[i] for i in shown]


@_plot
def retrieval(axes: Any, curves: list[tuple[str, np.ndarray]]) -> list[str]:
    for _, curve in curves:
        axes.plot(np.log10(RECALLS), curve, marker=".")
    axes.set(xlabel="recall, %", xticks=range(-3, 1), xticklabels=["0.1", "1", "10", "100"])
    _in_percent(axes.yaxis, "precision")
    return [name for name, _ in curves]


@_plot
def scatter(axes: Any, points: np.ndarray, names: list[str]) -> list[str]:
    shown, counts = np.unique(names, return_counts=True)
    shown = shown[np.argsort(-counts)[:MOST_LINES]]
    for name in shown:
        axes.plot(*points[np.array(names) == name].T, ".", markersize=5)
    axes.set(xticks=[], yticks=[])
    axes.figure.subplots_adjust(left=0.02, bottom=0.02)
    return shown.tolist()
