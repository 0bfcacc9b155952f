"""The last two stages of a grid point: its model with validation scores, then its test scores."""

import socket
import time
from collections import ChainMap
from contextlib import suppress

import numpy as np
import scipy.sparse as sp

from rsmdist.errors import DivergedError, InputError
from rsmdist.metrics import classification as metrics
from rsmdist.metrics.calibration import log_loss
from rsmdist.metrics.retrieval import retrieve
from rsmdist.metrics.topics import topic_scores
from rsmdist.models.design import fit
from rsmdist.models.model import Model
from rsmdist.plugins import Trust
from rsmdist.records import Record, prefixed, section
from rsmdist.results.held_out import held_out
from rsmdist.results.ledger import code_version
from rsmdist.store.graph import LabelsStage, MatrixStage, ModelStage, ScoresStage
from rsmdist.store.stages import plugins_in
from rsmdist.store.store import MissingError
from rsmdist.work.blends import blended
from rsmdist.work.curves import layer_curve
from rsmdist.work.fitting import StageTask
from rsmdist.work.workshop import Workshop

FINAL = (DivergedError, InputError)  # failures that a repeat would only repeat


def score(shop: Workshop, scores: ScoresStage, worker: Record | None = None) -> None:
    """Store a point's outcome: its scores, or why it can have none."""
    stage = scores.model
    try:
        others = [train_model(shop, fold)["spent"] for fold in scores.folds]
        trained, start = train_model(shop, stage), time.monotonic()
        tested, validated = section("judged", trained), {}
        if scores.selection != "test":
            model = _restored(shop, stage, trained)
            tested = _evaluate(shop, stage, model, trained, scores.counts, scores.labels)
            validated = trained.get("judged.metrics", {})
            if stage.judge_labels and stage.goal.task == "classes":
                validated, tested["margin"] = _validated(stage, *held_out(shop.store, scores))
    except FINAL as error:
        shop.store.of(scores).write(scores.name, {"error": str(error)})
        return
    finally:
        shop.notes.withdraw()
    found = {f"val_{name}": value for name, value in validated.items()}
    found |= {f"test_{name}": value for name, value in tested["metrics"].items()}
    trained["spent"] = spent = dict(ChainMap(trained["spent"], *others))
    tuning = sum(spent[own.key] for own in (*scores.models, *stage.members))
    found["seconds_pretraining"] = sum(spent.values()) - tuning
    found["seconds_finetuning"] = tuning
    found["seconds_scoring"] = time.monotonic() - start
    kept = {name: trained[name] for name in ("best_epoch", "curves", "derived", "spent", "size")}
    worker = {"host": socket.gethostname(), "ended": time.time()} | (worker or {})
    about = {"code_version": code_version(), "worker": worker}
    shop.store.of(scores).write(scores.name, tested | kept | about | {"metrics": found})


def _validated(stage: ModelStage, labels: np.ndarray, scores: np.ndarray) -> tuple[Record, float]:
    """The metrics of held-out scores, and the standard error within which another point ties."""
    found = _measured(stage, labels, scores)["metrics"]
    if not stage.goal.smoother:
        return found, 0.0
    value = found[stage.objective]
    return found | {"log_loss": log_loss(labels, scores)}, (
        value * (1 - value) / len(labels)
    ) ** 0.5


def _restored(shop: Workshop, stage: ModelStage, trained: Record) -> Model:
    trust = Trust(folder=next((own.folder for own in plugins_in([stage])), "."), wholly=True)
    return Model.from_state(section("model", trained), shop.device, trust)


def train_model(shop: Workshop, stage: ModelStage) -> Record:
    with suppress(MissingError):
        return shop.store.of(stage).read(stage.name)
    layers, members = shop.layers(stage.layer), [train_model(shop, own) for own in stage.members]
    start, task = time.monotonic(), StageTask(shop, stage)
    if members:
        fitted = blended(shop, stage, [_restored(shop, stage, own) for own in members])
    else:
        fitted = fit(stage.learner, stage.judging, task)
    counts, widths, embedded = task.counts("train")
    if embedded is not None:
        left, middle = sum(widths[:embedded]), counts.mean(0)
        own = {"start": left, "middle": middle[left : left + widths[embedded]]}
        fitted.extras |= prefixed("embedding", own)
    if isinstance(codes := fitted.model.codes(counts[:: 1 + counts.shape[0] // 256]), np.ndarray):
        fitted.extras["middle"] = codes.mean(0)  # where a search centres the codes
    spent = {layer.run.key: state["seconds"] for layer, state in layers}
    spent |= ChainMap(*(own["spent"] for own in members))
    resumed = task.resumable.seconds if task.resumable else 0
    spent[stage.key] = max(time.monotonic() - start, resumed)
    for layer, state in layers:
        fitted.curves[layer_curve(layer.run)] = state["losses"]
    if layers:
        fitted.derived["model.learning_rate"] = layers[0][1]["rate"]
    state = prefixed("model", fitted.model.state())
    record = (state if stage.kept else {}) | fitted.extras | {"spent": spent}
    record["size"] = sum(own.size for own in state.values() if isinstance(own, np.ndarray))
    record |= {"best_epoch": fitted.best_epoch, "curves": fitted.curves, "derived": fitted.derived}
    if stage.judge:
        judged = _evaluate(shop, stage, fitted.model, record, stage.judge, stage.judge_labels)
        record |= prefixed("judged", judged)
    shop.store.of(stage).write(stage.name, record)
    if task.resumable:
        task.resumable.tidy()
    return record


def _evaluate(
    shop: Workshop,
    stage: ModelStage,
    model: Model,
    trained: Record,
    rows: MatrixStage,
    truth: LabelsStage | None,
) -> Record:
    if not (truth and stage.labels):
        own = _perplexity(shop, stage, trained, rows) if stage.goal.task == "likelihood" else {}
        # Held-out rows alone are too few for most pairs of words to meet in.
        both = sp.vstack([shop.counts(part).matrix for part in (stage.train, rows)], format="csr")
        return {"metrics": own | topic_scores(trained["topic.words"], both)}
    counts, labels = shop.counts(rows).matrix, shop.labels(truth)
    if not stage.goal.measure:
        database = model.codes(shop.counts(stage.train).matrix)
        found = retrieve(model.codes(counts), labels, database, shop.labels(stage.labels))
        at = {f"precision_at_{k}": value for k, value in found.precision_at.items()}
        details = {"recall_curve": found.curve.tolist(), "scores": found.average_precisions}
        return details | {"metrics": {"retrieval_map": found.mean_average_precision} | at}
    return _measured(stage, labels, model.scores(counts))


def _measured(stage: ModelStage, labels: np.ndarray, scores: np.ndarray) -> Record:
    if not np.isfinite(scores).all():
        raise DivergedError("The model's outputs are not finite. Lower its learning rates.")
    precisions, areas = metrics.class_average_precisions(labels, scores)
    out = {"scores": scores, "class_ap": [None if np.isnan(ap) else float(ap) for ap in precisions]}
    overall = {
        "map": metrics.mean_of_classes(precisions),
        "map_area": metrics.mean_of_classes(areas),
    }
    if labels.ndim == 1:
        out["confusion"] = confusion = metrics.confusion_matrix(labels, scores)
        overall["accuracy"] = metrics.accuracy(labels, scores)
        overall["macro_f1"] = metrics.macro_f1(confusion)
    if stage.objective not in overall and (measure := stage.goal.measure):
        overall[stage.objective] = measure(labels, scores)
    return out | {"metrics": overall}


def _perplexity(shop: Workshop, stage: ModelStage, trained: Record, rows: MatrixStage) -> Record:
    from rsmdist.models import likelihood

    effort = stage.judging.ais_steps or 0, stage.seed
    train, tested = shop.counts(stage.train).matrix, shop.counts(rows).matrix
    if stage.layer:
        encoding = shop.encoding(stage.layer.run)
        model = shop.stack(stage.layer)[0]
        found = likelihood.perplexity(model, shop.rows(encoding, rows), *effort)
        train, tested = encoding.apply(train), encoding.apply(tested)
    else:
        found = likelihood.topic_perplexity(trained["topics"], trained["prior"], tested, *effort)
    if not np.isfinite(found.value):
        raise DivergedError("The model's perplexity is not finite. Lower its learning rate.")
    unigram = likelihood.unigram_perplexity(train, tested)
    own = {"perplexity": found.value, "perplexity_error": found.error}
    return own | {"unigram_perplexity": unigram}
