"""A blend's model, from those of its members."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from rsmdist.models.blending import factors_for, joined, tilted
from rsmdist.models.learner import Fitted
from rsmdist.models.model import Model, Spans
from rsmdist.results.held_out import held_out
from rsmdist.store.graph import ModelStage, wings_in
from rsmdist.work.workshop import Workshop


def blended(shop: Workshop, stage: ModelStage, members: Sequence[Model]) -> Fitted:
    """Its extras hold its scores on the rows that rank it."""
    labels, scores = zip(*(held_out(shop.store, own) for own in stage.ranked), strict=True)
    factors = factors_for(labels[0], scores)
    model = joined(members, factors, _spans(stage, shop.counts(stage.train).widths))
    together = np.tensordot(np.array(factors, np.float32), scores, 1)
    if stage.goal.balanced and stage.goal.measure:
        offsets = tilted(labels[0], together, stage.goal.measure)
        model, together = replace(model, offsets=offsets), together + offsets
    return Fitted(model, extras={"judged.scores": together, "factors": factors})


def _spans(stage: ModelStage, widths: list[int]) -> list[Spans]:
    """Each member's columns among the blend's."""
    edges, tables = [0, *accumulate(widths)], stage.train.tables
    wings = pairwise([0, *accumulate(map(wings_in, tables))])
    places = {table: (edges[a], edges[b]) for table, (a, b) in zip(tables, wings, strict=True)}
    return [[places[table] for table in member.train.tables] for member in stage.members]
