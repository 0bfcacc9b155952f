"""A finished point once more, on every row of its sweep's data."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rsmdist.errors import InputError
from rsmdist.plan.blends import blend
from rsmdist.plan.corpus import corpus_of, sweep_of
from rsmdist.plan.grid import Plan, check_kernels
from rsmdist.plan.points import Point, build_point
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import Row
from rsmdist.spec.axes import Space
from rsmdist.store.graph import EncoderStage
from rsmdist.store.stages import of_kind, plugins_in


def on_all_rows(ledger: Ledger, row: Row) -> tuple[Plan, Point]:
    """The features are learnt again too. The point's scores are of rows that it has seen."""
    if not ledger.origin:
        raise InputError(f"An earlier release ran {ledger.name}. Run it again first.")
    if not (corpus := corpus_of(ledger)):
        raise InputError(
            f"The data at {ledger.data['path']} has moved or changed. Run the sweep again."
        )
    sweep = sweep_of(ledger, row.params["recipe"])
    for code in set(plugins_in([row.scores])) - {row.scores.model.measure}:
        if sweep.beside(Path(code.folder)).plugin(code.name).digest != code.digest:
            raise InputError(f"{code.name} has changed since the sweep ran. Run the sweep again.")
    rows = [ledger.row_of(own) for own in row.scores.model.ranked] or [row]
    spaces: list[Space] = [{name: [value] for name, value in own.params.items()} for own in rows]
    for own in rows:  # a blend rests on these points too, so the corpus must know their rows
        now = build_point(sweep, corpus, own.params)
        if of_kind([now.scores], EncoderStage) != of_kind([own.scores], EncoderStage):
            name = own.params["features.encoder"]
            raise InputError(f"{name} has changed since the sweep ran. Run the sweep again.")
    parts = corpus.parts
    labelled = np.sort(np.concatenate([parts.train, parts.validation, parts.test]))
    corpus = replace(corpus, parts=parts._replace(train=labelled, validation=labelled[:0]))
    check_kernels(plan := Plan(sweep, corpus, ledger.store, spaces))
    points = [
        build_point(sweep, corpus, own.params | own.settled, (own.outcome or {})["best_epoch"])
        for own in rows
    ]
    if len(points) == 1:
        return plan, points[0]
    return plan, Point(
        row.params, blend(corpus, row.scores.model.ranked, [own.scores for own in points])
    )
