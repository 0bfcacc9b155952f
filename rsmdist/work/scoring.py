"""The last two stages of a grid point: its model with validation scores, then its test scores."""

import socket
import time
from contextlib import suppress

import numpy as np

from rsmdist.data.labels import label_matrix
from rsmdist.errors import DivergedError, InputError
from rsmdist.metrics import classification as metrics
from rsmdist.metrics.retrieval import retrieve
from rsmdist.models.model import Model
from rsmdist.records import Record, prefixed, section
from rsmdist.results.ledger import code_version
from rsmdist.store.stages import Stage
from rsmdist.store.store import MissingError
from rsmdist.work.fitting import Fitter
from rsmdist.work.workshop import Workshop

FINAL = (DivergedError, InputError)  # failures that a repeat would only repeat


def score(shop: Workshop, scores: Stage, worker: Record | None = None) -> None:
    """Store a point's outcome: its scores, or why it can have none."""
    stage = scores.inputs["model"]
    try:
        trained, start = _trained(shop, stage), time.monotonic()
        if scores.settings["selection"] == "test":
            tested, validated = section("judged", trained), {}
        else:
            model = Model.from_state(section("model", trained), shop.device)
            tested = _evaluate(
                shop, stage, model, trained, scores.inputs["counts"], scores.inputs.get("labels")
            )
            validated = trained.get("judged.metrics", {})
    except FINAL as error:
        shop.store.of(scores).write(scores.name, {"error": str(error)})
        return
    found = {f"val_{name}": v for name, v in validated.items()} | {
        f"test_{name}": v for name, v in tested["metrics"].items()
    }
    spent = trained["spent"]
    found |= {
        "seconds_pretraining": sum(spent.values()) - spent[stage.key],
        "seconds_finetuning": spent[stage.key],
        "seconds_scoring": time.monotonic() - start,
    }
    kept = {name: trained[name] for name in ("best_epoch", "curves", "derived", "spent")}
    shop.store.of(scores).write(
        scores.name,
        tested
        | kept
        | {
            "metrics": found,
            "code_version": code_version(),
            "worker": {"host": socket.gethostname()} | (worker or {}),
        },
    )


def _trained(shop: Workshop, stage: Stage) -> Record:
    with suppress(MissingError):
        return shop.store.of(stage).read(stage.name)
    layers = shop.layers(stage.inputs.get("layer"))
    start, fitted = time.monotonic(), Fitter(shop, stage).fit()
    spent = {layer.inputs["run"].key: state["seconds"] for layer, state in layers}
    spent[stage.key] = max(
        time.monotonic() - start, fitted.resumable.seconds if fitted.resumable else 0
    )
    for depth, (_, state) in enumerate(layers):
        fitted.curves[f"rbm{depth}_loss" if depth else "pretrain_loss"] = state["losses"]
    if layers:
        fitted.derived["model.learning_rate"] = layers[0][1]["rate"]
    record = prefixed("model", fitted.model.state()) | fitted.extras
    record |= {
        "best_epoch": fitted.best_epoch,
        "curves": fitted.curves,
        "derived": fitted.derived,
        "spent": spent,
    }
    if "judge" in stage.inputs:
        judged = _evaluate(
            shop,
            stage,
            fitted.model,
            record,
            stage.inputs["judge"],
            stage.inputs.get("judge_labels"),
        )
        record |= prefixed("judged", judged)
    shop.store.of(stage).write(stage.name, record)
    if fitted.resumable:
        fitted.resumable.tidy()
    return record


def _evaluate(
    shop: Workshop, stage: Stage, model: Model, trained: Record, rows: Stage, truth: Stage | None
) -> Record:
    counts = shop.counts(rows).matrix
    if truth is None:
        return {"metrics": _perplexity(shop, stage, trained, rows)}
    labels = shop.labels(truth)
    if stage.settings["objective"] == "retrieval_map":
        database = model.codes(shop.counts(stage.inputs["train"]).matrix)
        found = retrieve(model.codes(counts), labels, database, shop.labels(stage.inputs["labels"]))
        at = {f"precision_at_{k}": value for k, value in found.precision_at.items()}
        return {
            "metrics": {"retrieval_map": found.mean_average_precision} | at,
            "recall_curve": found.curve.tolist(),
            "scores": found.average_precisions,
        }
    scores = model.scores(counts)
    if not np.isfinite(scores).all():
        raise DivergedError("The model's outputs are not finite. Lower its learning rates.")
    precisions = metrics.class_average_precisions(label_matrix(labels, scores.shape[1]), scores)
    out = {"scores": scores, "class_ap": [None if np.isnan(ap) else float(ap) for ap in precisions]}
    overall = {"map": metrics.mean_average_precision(labels, scores)}
    if labels.ndim == 2:
        return out | {"metrics": overall, "thresholds": metrics.best_thresholds(labels, scores)}
    confusion = metrics.confusion_matrix(labels, scores)
    overall |= {
        "accuracy": metrics.accuracy(labels, scores),
        "macro_f1": metrics.macro_f1(confusion),
    }
    return out | {"metrics": overall, "confusion": confusion}


def _perplexity(shop: Workshop, stage: Stage, trained: Record, rows: Stage) -> dict[str, float]:
    from rsmdist.models import likelihood

    effort = stage.settings["ais_steps"], stage.settings["seed"]
    train, held_out = (shop.counts(matrix).matrix for matrix in (stage.inputs["train"], rows))
    if layer := stage.inputs.get("layer"):
        encoding = shop.encoding(layer.inputs["run"])
        found = likelihood.perplexity(shop.stack(layer)[0], shop.rows(encoding, rows), *effort)
        train, held_out = encoding.apply(train), encoding.apply(held_out)
    else:
        found = likelihood.topic_perplexity(trained["topics"], trained["prior"], held_out, *effort)
    if not np.isfinite(found.value):
        raise DivergedError("The model's perplexity is not finite. Lower its learning rate.")
    unigram = likelihood.unigram_perplexity(train, held_out)
    return {
        "perplexity": found.value,
        "perplexity_error": found.error,
        "unigram_perplexity": unigram,
    }
