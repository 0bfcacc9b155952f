"""A grid point's stages, gathered into one self-contained model."""

from typing import Any

import numpy as np

from rsmdist.errors import InputError
from rsmdist.estimators.saved import SavedModel
from rsmdist.features.encoders import EMBEDDING
from rsmdist.features.settings import COLOUR
from rsmdist.metrics.calibration import fine_calibration
from rsmdist.metrics.classification import best_thresholds
from rsmdist.models.topics import MEMBER
from rsmdist.records import Record, prefixed, section
from rsmdist.results.held_out import held_out
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import Row
from rsmdist.store import graph
from rsmdist.store.store import Store, needing_whole_records


def choose(ledger: Ledger, run: str | None) -> Row:
    """The row with this id, or the winner."""
    if run is None:
        if not (winner := ledger.winner):
            raise InputError(
                f"{ledger.name} has no winner yet. Let it finish, or choose a finished row with --run ID."
            )
        return winner
    rows = [row for row in ledger.rows if row.id.startswith(run.lower())]
    if len(rows) != 1 or rows[0].status != "finished":
        raise InputError(
            f"{run!r} is not the id of one finished row. `rsmdist results {ledger.name}` lists them."
        )
    return rows[0]


def final_scores(row: Row) -> graph.ScoresStage:
    """Of the refit, where there is one."""
    return row.refit if row.refit and "metrics" in (row.refit_outcome or {}) else row.scores


@needing_whole_records()
def gather_model(
    ledger: Ledger, row: Row, on_all_rows: graph.ModelStage | None = None
) -> SavedModel:
    """A model that was trained `on_all_rows` has no scores of its own."""
    store, stage = ledger.store, on_all_rows or final_scores(row).model
    about: Record = {
        "sweep": ledger.name,
        "id": row.id,
        "params": row.resolved,
        "metrics": row.metrics,
    }
    about |= {"code_version": ledger.code_version, "data_fingerprint": ledger.data_fingerprint}
    if on_all_rows:
        about |= {"all_rows": True, "metrics": {}, "metrics_in_the_sweep": row.metrics}
    trained = store.read(stage.name)
    record = prefixed("model", section("model", trained)) | {"middle": trained.get("middle")}
    record |= {"columns": ledger.data["columns"], "encoding": ledger.data.get("encoding")}
    record["from_table"] = ledger.data["format"] == "table"
    record["label_separator"] = ledger.data.get("label_separator")
    if ledger.goal.task == "classes":
        labels, scores = held_out(store, row.scores)
        record["calibration"], record["bend"] = fine_calibration(labels, scores, chosen=True)
        if labels.ndim == 2:
            record["thresholds"] = best_thresholds(labels, scores)
    record |= prefixed("embedding", section("embedding", trained))
    record["ranked_by_codes"] = ledger.goal.task == "retrieval"
    if topics := section("topic", trained):
        record |= prefixed("topic", topics) | {"thresholds": np.full(len(topics["sizes"]), MEMBER)}
    record |= _features(store, stage.train)
    return SavedModel({"about": about, "classes": ledger.classes, "medium": ledger.medium} | record)


def source_name(table: graph.Table) -> str:
    if isinstance(table, graph.EmbeddingStage):
        return EMBEDDING
    if isinstance(table, graph.TermsStage | graph.GivenStage):
        return "words"
    if not isinstance(table, graph.WordsStage):
        return "distances"
    return "colour" if tuple(table.codebook.columns or ()) == COLOUR else "words"


def _encoder(store: Store, stage: graph.EncoderStage) -> Record:
    return {"encoder": stage.digest} | prefixed("file", store.read(stage.name))


def _features(store: Store, matrix: graph.MatrixStage) -> Record:
    if given := [table for table in matrix.tables if isinstance(table, graph.GivenStage)]:
        return {"width": sum(own.width for own in given), "sources": [own.source for own in given]}
    record: Record = {"sources": []}
    images: Record = {"centres": None}
    for number, (table, _) in enumerate(matrix.counted, 1):
        if isinstance(table, graph.TermsStage):
            from rsmdist.features.text import spelt_out

            tokenizing = spelt_out(table.vocabulary.tokens.tokenizing).stored()
            terms = store.read(table.vocabulary.name)["terms"]
            own = {"tokenizing": tokenizing, "vocabulary": terms}
            record |= prefixed(f"features.{number}", own)
            record["sources"].append([number, "caption" if table.captions else "text"])
            continue
        origin: Any = graph.origin_of(table)
        if isinstance(origin, graph.SentencesStage):
            own = {"reading": origin.settings} | _encoder(store, origin.encoder)
            record |= prefixed(f"features.{number}", own)
            record["sources"].append([number, EMBEDDING])
            continue
        if origin.encoder and "encoder" not in images:
            images |= _encoder(store, origin.encoder)
        projection, name = origin.projection, source_name(table)
        images["describing"] = origin.settings
        images["projection"] = projection and store.read(projection.name)["projection"]
        for code in origin.plugins:
            images["code"] = code.stored()
        if isinstance(table, graph.WordsStage):
            centres = store.read(table.codebook.name)["centres"]
            name = table.cells if name == "words" else name
            words = {"centres": centres, "nearest": table.nearest}
            images |= {"colours": centres} if name == "colour" else words
        record |= prefixed("features.0", images)
        record["sources"].append([0, name])
    return record
