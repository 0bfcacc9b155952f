"""The files on the best run: the winner's model and topics, and the HTML report."""

import tempfile
from pathlib import Path

from rsmdist.estimators.saved import SavedModel
from rsmdist.results.export import final_scores, gather_model
from rsmdist.results.ledger import Ledger
from rsmdist.store.graph import ModelStage
from rsmdist.store.stages import fingerprint
from rsmdist.tracking.held import Held
from rsmdist.tracking.models import save_pyfunc

MODEL, REPORT = "rsmdist.model", "rsmdist.report"  # tags, which say what each was made from
OUTDATED = "<p>The results have changed. <code>rsmdist report</code> writes this page anew.</p>"


def are_undue(held: Held, leading: bool, winning: bool) -> bool:
    return bool((held.tags.get(MODEL) and not winning) or (held.tags.get(REPORT) and not leading))


def update(best: Held, ledger: Ledger) -> None:
    """The model goes to `runs:/RUN/model`."""
    if best.tags.get(REPORT, OUTDATED) not in (OUTDATED, fingerprint(ledger.table())):
        best.client.log_text(best.id, OUTDATED, "report.html")
        best.tag({REPORT: OUTDATED})
    if not (winner := ledger.winner):
        return
    source = fingerprint([final_scores(winner).key, ledger.classes, winner.metrics])
    if best.tags.get(MODEL) != source or not best.client.list_artifacts(best.id, "model"):
        best.tag({MODEL: "partly written"})
        with tempfile.TemporaryDirectory() as folder:
            saved = save_pyfunc(model := gather_model(ledger, winner), Path(folder))
            best.client.log_artifacts(best.id, str(saved), "model")
        if model.topics:
            _log_topics(best, ledger, model, final_scores(winner).model)
        best.tag({MODEL: source})


def _log_topics(best: Held, ledger: Ledger, model: SavedModel, stage: ModelStage) -> None:
    from rsmdist.plan.corpus import corpus_of
    from rsmdist.report.topics import Topics  # loads PyTorch, which a mirror otherwise never needs

    with tempfile.TemporaryDirectory() as folder:
        Topics(model, stage, corpus_of(ledger)).save(Path(folder))
        best.client.log_artifacts(best.id, folder)


def log_report(best: Held, ledger: Ledger, page: str) -> None:
    best.tag({REPORT: "partly written"})
    best.client.log_text(best.id, page, "report.html")
    best.tag({REPORT: fingerprint(ledger.table())})
