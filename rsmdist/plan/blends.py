"""A further point that averages a sweep's best ones."""

from collections.abc import Sequence
from typing import Any

from rsmdist.models.kinds import BLEND
from rsmdist.models.rivals import Blend
from rsmdist.models.settings import Judging
from rsmdist.plan.corpus import Corpus
from rsmdist.plan.points import Point
from rsmdist.plan.sources import matrix_stage
from rsmdist.results.naming import MEMBERS, label, varying
from rsmdist.results.rows import Row, ranked
from rsmdist.store import graph
from rsmdist.store.stages import of_kind


def blends_of(corpus: Corpus, rows: list[Row], metric: str, size: int) -> list[Point]:
    """One for each seed, if at least two points can take part."""
    whole = [own for own in ranked(rows, metric) if all(r.status == "finished" for r in own)]
    seeded = [sorted(group, key=lambda row: row.params["seed"]) for group in whole]
    groups: list[list[Row]] = []
    for group in seeded:
        if len(groups) < size and all(_describe_alike(own[0], group[0]) for own in groups):
            groups.append(group)
    if len(groups) < 2:
        return []
    names, points = [name for name in varying(rows) if name != "seed"], []
    params = {"model.kind": BLEND, MEMBERS: " + ".join(label(own[0], names) for own in groups)}
    for members in zip(*groups, strict=True):
        shared = {name: members[0].params[name] for name in ("recipe", "seed", "selection")}
        scores = [row.scores for row in members]
        points.append(Point(params | shared, blend(corpus, scores, scores)))
    return points


def _describe_alike(one: Row, other: Row) -> bool:
    """An exported model describes each picture once, and has one codebook of shapes."""

    def words(row: Row) -> set[Any]:
        tables = row.scores.model.train.tables
        return {(t.codebook, t.nearest) for t in tables if isinstance(t, graph.WordsStage)}

    tables = [*one.scores.model.train.tables, *other.scores.model.train.tables]
    same = words(one) == words(other) or not (words(one) and words(other))
    return same and len(of_kind(tables, graph.DescriptorsStage)) <= 1


def blend(
    corpus: Corpus, ranked: Sequence[graph.ScoresStage], members: Sequence[graph.ScoresStage]
) -> graph.ScoresStage:
    """Of the models of `members`, which are the `ranked` points themselves or their refits."""
    first, lead = members[0], members[0].model
    tables = list(dict.fromkeys(table for own in members for table in own.model.train.tables))
    inputs: dict[str, Any] = {f"member{n}": own.model for n, own in enumerate(members)}
    inputs |= {f"ranked{n}": own for n, own in enumerate(ranked)}
    model = graph.ModelStage(
        objective=lead.objective,
        measure=lead.measure,
        seed=lead.seed,
        stop_after=None,
        learner=Blend(kind=BLEND),
        judging=Judging(),
        train=matrix_stage(corpus, tables, lead.train.rows),
        labels=lead.labels,
        judge_labels=lead.judge_labels,
        **inputs,
    )
    test = matrix_stage(corpus, tables, first.counts.rows)
    return graph.ScoresStage(
        selection=first.selection, model=model, counts=test, labels=first.labels
    )
