"""What a run would do, without doing it."""

from collections import defaultdict
from typing import NamedTuple

from rsmdist.plan.schedule import Schedule
from rsmdist.store import graph
from rsmdist.store.shards import read_index
from rsmdist.store.stages import Stage, of_kind

_TITLES: dict[type[Stage], str] = {
    graph.ProjectionStage: "projections",
    graph.CodebookStage: "codebooks",
    graph.VocabularyStage: "vocabularies",
    graph.LayerStage: "pre-trained layers",
    graph.ModelStage: "models",
}


class Line(NamedTuple):
    stage: str
    needed: int
    cached: int


def stage_counts(schedule: Schedule) -> list[Line]:
    plan, store, lines = schedule.plan, schedule.store, []
    roots = [point.scores for point in schedule.points.values() or plan.corners]
    extracted, counted = defaultdict[Stage, set[str]](set), defaultdict[Stage, set[str]](set)
    for table, rows in (pair for own in of_kind(roots, graph.MatrixStage) for pair in own.counted):
        counted[table] |= (digests := {item.digest for item in plan.corpus.items(rows)})
        if graph.is_stored(origin := graph.origin_of(table)):
            extracted[origin] |= digests
    for title, files in (("files to extract", extracted), ("files to count", counted)):
        cached = sum(len(own & read_index(store, table).keys()) for table, own in files.items())
        lines.append(Line(title, sum(map(len, files.values())), cached))
    for kind, title in _TITLES.items():
        known = schedule.rows or issubclass(kind, graph.LearntStage)
        stages = of_kind(roots, kind) if known else []
        lines.append(Line(title, len(stages), sum(store.of(s).has(s.name) for s in stages)))
    return [line for line in lines if line.needed]


def epochs_saved(models: list[graph.ModelStage]) -> tuple[int, int]:
    """Pre-training epochs with sharing, and with a run of its own for each point."""
    layers = [layer for model in models for layer in model.stack]
    longest = {layer.run: layer.epochs for layer in sorted(layers, key=lambda own: own.epochs)}
    return sum(longest.values()), sum(layer.epochs for layer in layers)
