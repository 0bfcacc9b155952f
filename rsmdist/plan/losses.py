"""Records that are gone from below points that are done, which no pending point would ask for."""

from collections.abc import Sequence

from rsmdist.plan.corpus import Corpus
from rsmdist.plan.schedule import Schedule
from rsmdist.results.rows import Row, ranked
from rsmdist.store.graph import LabelsStage, LayerStage, LearntStage, ModelStage, ScoresStage
from rsmdist.store.stages import Stage, of_kind
from rsmdist.store.store import MissingError, Store

LEADERS = 8  # groups whose arrays are read through; the others' are known by their size


def find_losses(schedule: Schedule) -> list[Stage]:
    """What only workers can make again. Labels are written here and now."""
    store, rows = schedule.store, list(schedule.rows.values())
    store.checksums.clear()
    schedule.refits()
    done = [row.scores for row in rows if row.outcome]
    store_labels(store, schedule.plan.corpus, done + _scored(rows))
    leaders = [row for group in ranked(rows, schedule.metric)[:LEADERS] for row in group]
    read = [*of_kind(done, LearntStage), *of_kind(_scored(leaders), ModelStage, ScoresStage)]
    layers = of_kind(_scored(rows), LayerStage)
    damaged = [stage for stage in read if not _is_whole(store, stage)]
    return damaged + [layer for layer in layers if not store.of(layer).has(layer.name)]


def read_again(schedule: Schedule) -> None:
    """Make pending the points whose outcome is gone, or stands on another basis."""
    for row in schedule.rows.values():
        row.outcome = row.refit = row.refit_outcome = None
        row.refresh(schedule.store)
    schedule.requeue()


def store_labels(store: Store, corpus: Corpus, roots: Sequence[Stage]) -> None:
    for labels in of_kind(roots, LabelsStage):
        if not _is_whole(store, labels):
            store.write(labels.name, {"labels": corpus.dataset.labels[corpus.chosen[labels]]})


def _scored(rows: list[Row]) -> list[ScoresStage]:
    pairs = (p for row in rows for p in ((row.scores, row.outcome), (row.refit, row.refit_outcome)))
    return [scores for scores, outcome in pairs if scores and "metrics" in (outcome or {})]


def _is_whole(store: Store, stage: Stage) -> bool:
    """Reading drops a record that fails its checksum."""
    try:
        store.of(stage).read(stage.name)
    except MissingError:
        return False
    return True
