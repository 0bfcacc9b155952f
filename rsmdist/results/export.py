"""A grid point's stages, gathered into one self-contained model."""

from dataclasses import asdict

from rsmdist.errors import InputError
from rsmdist.estimators.saved import SavedModel
from rsmdist.features.settings import COLOUR, Tokenizing
from rsmdist.plan.sources import nearest_in, tables_of
from rsmdist.records import Record, prefixed, section
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import Row
from rsmdist.store.stages import Stage
from rsmdist.store.store import Store, needing_whole_records


def choose(ledger: Ledger, run: str | None) -> Row:
    """The row with this id, or the winner."""
    if run is None:
        if not ledger.complete or not (best := ledger.winners()):
            raise InputError(
                f"{ledger.name} has no winner yet. Let it finish, or choose a finished row with --run ID."
            )
        return best[0]
    rows = [row for row in ledger.rows if row.id.startswith(run.lower())]
    if len(rows) != 1 or rows[0].status != "finished":
        raise InputError(
            f"{run!r} is not the id of one finished row. `rsmdist results {ledger.name}` lists them."
        )
    return rows[0]


def final_scores(row: Row) -> Stage:
    """Of the refit, where there is one."""
    return row.refit if row.refit and "metrics" in (row.refit_outcome or {}) else row.scores


@needing_whole_records()
def gather_model(ledger: Ledger, row: Row) -> SavedModel:
    store, stage = ledger.store, final_scores(row).inputs["model"]
    about = {
        "sweep": ledger.name,
        "id": row.id,
        "params": row.resolved,
        "metrics": row.metrics,
        "code_version": ledger.code_version,
        "data_fingerprint": ledger.data_fingerprint,
    }
    trained = store.read(stage.name)
    record = prefixed("model", section("model", trained)) | {"middle": trained.get("middle")}
    record |= {"columns": ledger.data["columns"], "encoding": ledger.data.get("encoding")}
    record["from_table"] = ledger.data["format"] == "table"
    judged = store.read(row.scores.inputs["model"].name)
    if "judged.thresholds" in judged:
        record["thresholds"] = judged["judged.thresholds"]
    record |= _features(store, tables_of(stage.inputs["train"]))
    return SavedModel({"about": about, "classes": ledger.classes, "medium": ledger.medium} | record)


def _features(store: Store, tables: list[Stage]) -> Record:
    if tables[0].kind == "given":
        return {
            "width": sum(table.settings["width"] for table in tables),
            "sources": [table.settings["source"] for table in tables],
        }
    record: Record = {"sources": []}
    for number, table in enumerate(tables, 1):
        if vocabulary := table.inputs.get("vocabulary"):
            from rsmdist.features.text import spelt_out

            tokenizing = asdict(spelt_out(Tokenizing(**vocabulary.inputs["tokens"].settings)))
            record |= prefixed(
                f"features.{number}",
                {"tokenizing": tokenizing, "vocabulary": store.read(vocabulary.name)["terms"]},
            )
            record["sources"].append([number, "caption" if table.settings["captions"] else "text"])
            continue
        codebook = table.inputs.get("codebook")
        descriptors = (codebook or table).inputs["descriptors"]
        projection = descriptors.inputs.get("projection")
        record |= {
            "features.0.describing": descriptors.settings,
            "features.0.projection": projection and store.read(projection.name)["projection"],
        }
        record.setdefault("features.0.centres", None)
        colour = codebook and codebook.settings.get("columns") == list(COLOUR)
        if codebook:
            record["features.0.colours" if colour else "features.0.centres"] = store.read(
                codebook.name
            )["centres"]
        if codebook and not colour:
            record["features.0.nearest"] = nearest_in(table)
        record["sources"].append(
            [0, "colour" if colour else table.settings.get("cells", "distances")]
        )
    return record
