"""One self-contained page about a sweep."""

from typing import Any

import jinja2

from rsmdist.models.kinds import kind_named
from rsmdist.plan.corpus import corpus_of
from rsmdist.report import comparison, insight, plots
from rsmdist.results.export import final_scores, gather_model
from rsmdist.results.leaderboard import leaderboard, protocol, show_score
from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import label, show, varying
from rsmdist.results.rows import Row, ranked
from rsmdist.store.store import needing_whole_records

RIVALS = 3
MOST_CONFUSED = 40  # classes in a confusion matrix


@needing_whole_records()
def render(ledger: Ledger) -> str:
    names = varying(ledger.rows) if ledger.rows else []
    header, cells = leaderboard(ledger)
    context = {"ledger": ledger, "protocol": protocol(ledger), "header": header, "cells": cells}
    context["failures"] = [(r.id, label(r, names), r.error) for r in ledger.rows if r.error]
    order = ranked(ledger.rows, ledger.metric)
    groups = [[row for row in group if row.status == "finished"] for group in order]
    if groups := [group for group in groups if group]:
        context |= _comparison(ledger, groups, names) | _winner(ledger, groups[0][0], names)
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.filters |= {"score": lambda value: show_score(value, ledger.goal), "show": show}
    return templates.get_template("page.html").render(context)


def _comparison(ledger: Ledger, groups: list[list[Row]], names: list[str]) -> dict[str, Any]:
    rows, metric = [row for group in groups for row in group], ledger.metric
    scores, grids = [row.metrics[metric] for row in rows], comparison.best_by_size(rows, metric)
    context: dict[str, Any] = {
        "grids": grids,
        "best": scores[0],
        "span": (max(scores) - min(scores)) or 1,
        "importance": comparison.importance(rows, metric),
        "seconds": comparison.training_seconds(rows),
    }
    if any(len(grid.cells) > 1 for grid in grids):
        context["by_epochs"] = plots.by_epochs(grids, metric)
    if axes := comparison.coordinates(rows):
        context["parallel"] = plots.parallel(axes, scores, metric)
    if ledger.goal.measure or ledger.goal.task == "retrieval":
        rivals = [group[0] for group in groups[1 : 1 + RIVALS]]
        leads = zip(rivals, comparison.leads(ledger, rows[0], rivals), strict=True)
        context["rivals"] = [(label(rival, names), *lead) for rival, lead in leads]
    if ledger.goal.task == "retrieval":
        curves = [(label(r, names), (r.outcome or {})["recall_curve"]) for r, *_ in groups[:6]]
        context["curves"] = plots.retrieval(curves)
    return context


def _winner(ledger: Ledger, row: Row, names: list[str]) -> dict[str, Any]:
    stage, model, corpus = final_scores(row), gather_model(ledger, row), corpus_of(ledger)
    tested = ledger.store.read(stage.name)
    context = {
        "winner": row,
        "title": label(row, names),
        "learnt": insight.learnt(model, corpus),
        "meaning": kind_named(row.params["model.kind"]).meaning,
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
        context["embedding"] = None if model.code else insight.embedding(model, corpus)
        if "scores" in tested:
            context["examples"] = insight.examples(model, corpus, tested["scores"])
    return context
