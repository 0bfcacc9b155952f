"""One self-contained page about a sweep."""

import re
from typing import Any

import jinja2
import numpy as np

from rsmdist.models.kinds import kind_named
from rsmdist.plan.corpus import corpus_of
from rsmdist.plan.forecast import epochs_saved
from rsmdist.report import comparison, insight, notes, plots
from rsmdist.report.effects import compared, effects
from rsmdist.report.leads import leads
from rsmdist.report.points import Point, scored_points
from rsmdist.report.topics import Topics
from rsmdist.results.export import final_scores, gather_model
from rsmdist.results.leaderboard import leaderboard, protocol, show_score
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import label, short_name, show, varying
from rsmdist.results.rows import Row
from rsmdist.store.store import needing_whole_records

RIVALS = 3
CURVES = 6  # of retrieval
MOST_CONFUSED = 40  # classes in a confusion matrix


@needing_whole_records()
def render(ledger: Ledger) -> str:
    names = varying(ledger.rows) if ledger.rows else []
    context: dict[str, Any] = {
        "ledger": ledger,
        "protocol": protocol(ledger),
        "progress": notes.progress(ledger),
        "decided": notes.is_decided(ledger),
        "board": _score_first(ledger),
        "reading": notes.reading(ledger, names),
        "failures": [(row.id, label(row, names), row.error) for row in ledger.rows if row.error],
    }
    if points := scored_points(ledger.rows, ledger.metric):
        context |= _comparison(ledger, points) | _model(ledger, points[0].rows[0])
        context |= _rivals(ledger, points, [name for name in names if name != "seed"])
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.filters |= {"score": lambda value: show_score(value, ledger.goal), "show": show}
    templates.filters |= {"short": short_name, "duration": notes.duration}
    return templates.get_template("page.html").render(context)


def _score_first(ledger: Ledger) -> list[list[str]]:
    """The header and the cells, with the ranking score after the id, where a phone shows it."""
    header, cells = leaderboard(ledger)
    ranking = (name for name in (f"{ledger.metric}_mean", ledger.metric) if name in header)
    first = ["id", name := next(ranking, "id"), name.replace("_mean", "_std")]
    order = sorted(range(len(header)), key=lambda column: header[column] not in first)
    return [[row[column] for column in order] for row in (header, *cells)]


def _rivals(ledger: Ledger, points: list[Point], names: list[str]) -> dict[str, Any]:
    winner, rivals = points[0], points[1 : 1 + RIVALS]
    context = {"winner": winner, "title": label(winner.rows[0], names)}
    context["ties"] = notes.ties(ledger, points)
    if rivals and (ledger.goal.measure or ledger.goal.task == "retrieval"):
        found = zip(rivals, leads(ledger, winner, rivals), strict=True)
        context["rivals"] = [(label(rival.rows[0], names), rival, lead) for rival, lead in found]
    if ledger.goal.task == "retrieval":
        curves = [(label(own.rows[0], names), _recall_curve(own)) for own in points[:CURVES]]
        context["recall_curves"] = plots.retrieval(curves)
    return context


def _recall_curve(point: Point) -> np.ndarray:
    return np.mean([(row.outcome or {})["recall_curve"] for row in point.rows], 0)


def _comparison(ledger: Ledger, points: list[Point]) -> dict[str, Any]:
    metric, goal = ledger.metric, ledger.goal
    means, grids = [point.mean(metric) for point in points], comparison.best_by_size(points, metric)
    context: dict[str, Any] = {
        "grids": grids,
        "best": min(means) if goal.falls else max(means),
        "span": np.ptp(means) or 1,
        "effects": effects([own for own in points if not own.rows[0].scores.model.members], metric),
        "seconds": comparison.worker_seconds(ledger.rows),
        "epochs": epochs_saved([row.scores.model for point in points for row in point.rows]),
    }
    if any(len(grid.cells) > 1 for grid in grids):
        context["by_epochs"] = plots.by_epochs(grids, metric, goal)
    if axes := comparison.coordinates(points, compared(points)):
        context["parallel"] = plots.parallel(axes, means, metric, goal)
    return context


def _model(ledger: Ledger, row: Row) -> dict[str, Any]:
    """The figures of the one model that `export` gives."""
    stage, model, corpus = final_scores(row), gather_model(ledger, row), corpus_of(ledger)
    tested, meaning = ledger.store.read(stage.name), kind_named(row.params["model.kind"]).meaning
    if not model.classifies:
        meaning = re.sub(r"; .* classifies .*", ".", meaning)
    context = {
        "refitted": stage is row.refit,
        "learnt": {} if model.topics else insight.learnt(model, corpus),
        "topics": (topics := Topics(model, stage.model, corpus)).listed(),
        "sheet": (sheet := topics.sheet()) and plots.picture(np.asarray(sheet)),
        "meaning": meaning,
        "has_code": bool(model.code or stage.model.measure),
        "has_data": bool(corpus),
    }
    if "class_ap" in tested and stage.labels:
        labels = ledger.store.read(stage.labels.name)["labels"]
        precisions = zip(ledger.classes, tested["class_ap"], strict=True)
        pairs = [pair for pair in precisions if pair[1] is not None]
        context["class_ap"] = sorted(pairs, key=lambda pair: -pair[1])
        if "confusion" in tested and len(ledger.classes) <= MOST_CONFUSED:
            context["confusion"] = tested["confusion"].tolist()
        else:
            context["curves"] = plots.precision_recall(labels, tested["scores"], ledger.classes)
    if corpus:
        if not model.code:
            context["embedding"] = insight.embedding(model, corpus, ledger.store, stage.counts)
        if "scores" in tested:
            context["examples"] = insight.examples(model, corpus, tested["scores"])
    return context
