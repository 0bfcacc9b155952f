"""From a row of a sweep's results to a scikit-learn estimator, and to the data that it learnt from."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from rsmdist.errors import InputError
from rsmdist.estimators.blends import BlendClassifier
from rsmdist.estimators.harmoniums import Harmonium
from rsmdist.estimators.networks import Classifier, Encoder, TopicModel
from rsmdist.estimators.parameters import Estimator
from rsmdist.estimators.pipelines import MirrorPipeline, WordPipeline
from rsmdist.estimators.words import TextWords, VisualWords
from rsmdist.features.encoders import EMBEDDING
from rsmdist.models.kinds import SOFTMAX
from rsmdist.models.own import PARAMS
from rsmdist.models.unit_names import EMBEDDED
from rsmdist.plan.corpus import corpus_of
from rsmdist.results.export import choose, source_name
from rsmdist.results.ledger import Ledger
from rsmdist.results.rows import Row
from rsmdist.store import graph
from rsmdist.store.stages import plugins_in

Folder = str | os.PathLike


def estimator_for(name: str, run: str | None = None, *, workdir: Folder = "rsmdist-work") -> Any:
    """An unfitted estimator with the settings of the row whose id is `run`, or of the winner.

    It is a pipeline from raw images or texts, or for a sweep on counts the model alone.
    """
    row = choose(ledger := Ledger.load(Path(workdir).expanduser(), name), run)
    if not (ranked := row.scores.model.ranked):
        return _estimator(ledger, row)
    record = ledger.store.read(row.scores.model.name)
    members = [_estimator(ledger, ledger.row_of(own)) for own in ranked]
    found = record["model.offsets"]
    offsets = None if found is None else dict(zip(ledger.classes, found.tolist(), strict=True))
    return BlendClassifier(members, record["factors"], offsets)


def _estimator(ledger: Ledger, row: Row) -> Any:
    params, stage = row.params | row.settled, row.scores.model
    tables = stage.train.tables

    def made(cls: type[Estimator], **more: Any) -> Any:
        own = {n: params[found.name] for n, found in cls.declared.items() if found.name in params}
        return cls(recipe=params["recipe"], random_state=stage.seed, **own | more)

    def code(kind: str) -> Any:
        return next((own for own in plugins_in([stage]) if own.name == kind), kind)

    if stage.train.captions:
        raise InputError("No estimator takes captions. Use `rsmdist export` for this row.")
    sizes = [_width(ledger, table) for table in tables for _ in range(graph.wings_in(table))]
    units = list(stage.stack[0].run.encoding.units) if stage.layer else None
    sources = [*map(source_name, tables)]
    if not units and EMBEDDING in sources:
        each = (n for n, t in zip(sources, tables, strict=True) for _ in range(graph.wings_in(t)))
        units = [EMBEDDED if name == EMBEDDING else SOFTMAX for name in each]
    shape = {"kind": code(stage.learner.kind), "units": units}
    shape["wing_sizes"] = sizes if len(sizes) > 1 else None
    if ledger.goal.task == "classes":
        own = {n.removeprefix(PARAMS): v for n, v in params.items() if n.startswith(PARAMS)}
        epoch = (row.outcome or {})["best_epoch"]
        model = made(Classifier, **shape, params=own or None, validation=0, stop_after=epoch)
    elif ledger.goal.task == "likelihood" and units:
        model = made(Harmonium, wings=[(units[0], sizes[0])])
    elif ledger.goal.task == "topics":
        model = made(TopicModel, **shape)
    else:
        model = made(Encoder, **shape, centred=bool(stage.judging.centred))
    if ledger.medium == "counts":
        return model
    if ledger.medium == "text":
        words = made(TextWords, encoding=ledger.data.get("encoding"), sources=sources)
    else:
        words = made(VisualWords, kind=code(params["features.kind"]), sources=sources)
    pipeline = MirrorPipeline if stage.train.rows.mirror else WordPipeline
    return pipeline([("words", words), ("model", model)])


def _width(ledger: Ledger, table: graph.Table) -> int:
    if isinstance(table, graph.TermsStage):
        return len(ledger.store.read(table.vocabulary.name)["terms"])
    return graph.width_of(table)


def data_for(
    name: str, run: str | None = None, *, workdir: Folder = "rsmdist-work"
) -> dict[str, tuple[Any, Any]]:
    """`(X, y)` for `train`, `validation`, `test` and `unlabelled`, as `estimator_for` takes them."""
    row = choose(ledger := Ledger.load(Path(workdir).expanduser(), name), run)
    if not (corpus := corpus_of(ledger)):
        raise InputError(f"The data of {name} has moved or changed since the sweep ran.")
    dataset, out = corpus.dataset, {}
    parts = corpus.parts._asdict()
    if ledger.selection == "test":
        parts["train"] = corpus.chosen[corpus.select(("train", "validation"))[0]]
    for part, rows in parts.items():
        items, labels = [dataset.items[i] for i in rows], dataset.labels[rows]
        images = ledger.medium == "images"
        inputs: Any = [own.file.location if own.file and images else own.read() for own in items]
        if ledger.medium == "counts":
            inputs = sp.hstack(corpus.given(row.scores.counts, rows), format="csr")
        if labels.ndim == 1:
            labels = np.array(dataset.classes)[labels] if (labels >= 0).all() else None
        out[part] = inputs, None if part == "unlabelled" else labels
    return out
