"""What a run would do, without doing it."""

from typing import NamedTuple

from rsmdist.plan.schedule import Schedule
from rsmdist.plan.sources import rows_of, tables_of
from rsmdist.store.shards import read_index
from rsmdist.store.stages import Stage, of_kind

_TITLES = {
    "projection": "projections",
    "codebook": "codebooks",
    "vocabulary": "vocabularies",
    "layer": "pre-trained layers",
    "model": "models",
}


class Line(NamedTuple):
    stage: str
    needed: int
    cached: int


def stage_counts(schedule: Schedule) -> list[Line]:
    plan, store = schedule.plan, schedule.store
    roots = [row.scores for row in schedule.rows.values()] or [
        p.scores for points in plan.corners() for p in points
    ]
    files: dict[Stage, set[str]] = {}
    for matrix in of_kind(roots, "matrix"):
        for table in tables_of(matrix):
            for source in of_kind([table], "descriptors", "tokens", "words", "distances", "terms"):
                digests = {item.digest for item in plan.corpus.items(rows_of(matrix, table))}
                files.setdefault(source, set()).update(digests)
    lines = []
    for title, kinds in (
        ("files to extract", ("descriptors", "tokens")),
        ("files to count", ("words", "distances", "terms")),
    ):
        tables = [t for t in files if t.kind in kinds and t.settings.get("kind") != "dense-sift"]
        lines.append(
            Line(
                title,
                sum(len(files[t]) for t in tables),
                sum(len(files[t] & read_index(store, t).keys()) for t in tables),
            )
        )
    for kind, title in _TITLES.items():
        stages = of_kind(roots, kind) if schedule.rows or kind not in ("layer", "model") else []
        lines.append(
            Line(title, len(stages), sum(store.of(stage).has(stage.name) for stage in stages))
        )
    return [line for line in lines if line.needed]


def epochs_saved(schedule: Schedule) -> tuple[int, int]:
    """Pre-training epochs with sharing, and with a run of its own for each point."""
    longest: dict[Stage, int] = {}
    separate = 0
    for row in schedule.rows.values():
        for layer in of_kind([row.scores], "layer"):
            run, epochs = layer.inputs["run"], layer.settings["epochs"]
            longest[run], separate = max(longest.get(run, 0), epochs), separate + epochs
    return sum(longest.values()), separate
