"""The winner as an MLflow pyfunc model."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rsmdist
from rsmdist.errors import WorkError
from rsmdist.estimators.saved import SavedModel
from rsmdist.progress import say
from rsmdist.results.export import final_scores, gather_model
from rsmdist.results.ledger import Ledger
from rsmdist.tracking.mirror import Mirror

LOGGED = "rsmdist.model"
COLUMNS = {"images": "image", "text": "text"}


class Served:
    """Takes contents and never paths: a server's clients must not be able to read its files."""

    def __init__(self, model: SavedModel) -> None:
        self.model = model

    def predict(self, inputs: Any, params: Any = None) -> Any:
        import pandas

        model, captions = self.model, None
        if model.medium != "counts":
            captions = inputs["caption"].fillna("") if "caption" in inputs else None
            cells = inputs[COLUMNS[model.medium]]
            inputs = [cell.encode() if isinstance(cell, str) else bytes(cell) for cell in cells]
        if not model.classifies:
            return pandas.DataFrame({"codes": model.transform(inputs, captions).tolist()})
        blocks = [
            pandas.DataFrame({"labels": model.labels(s), "scores": s.tolist(), "warning": marks})
            for s, marks in model.scored(inputs, captions)
        ]
        return pandas.concat(blocks, ignore_index=True)


def _load_pyfunc(path: str) -> Served:  # the name that MLflow looks for
    return Served(SavedModel.load(path, trust=os.environ.get("RSMDIST_TRUST", "").split()))


def log_winner(mirror: Mirror, ledger: Ledger) -> None:
    """As `runs:/RUN/model`, once."""
    if not ledger.complete or not (best := ledger.winners()):
        return
    (run_id, tags), key = mirror.known[best[0].id], final_scores(best[0]).key
    if tags.get(LOGGED) == key:
        return
    try:
        with tempfile.TemporaryDirectory() as folder:
            _save(gather_model(ledger, best[0]), Path(folder))
            mirror.client.log_artifacts(run_id, f"{folder}/pyfunc", "model")
        mirror.client.set_tag(run_id, LOGGED, key)
    except WorkError:
        raise
    except Exception as error:  # whatever the server or its artifact store can raise
        cure = f"`rsmdist sync {ledger.name}` tries again."
        say(f"MLflow did not take the winner's model ({str(error)[:200]}). {cure}")


@contextmanager
def _quiet() -> Iterator[None]:
    """MLflow asks for an input example, which would put a user's data on the server."""
    with warnings.catch_warnings(action="ignore"):
        yield


@_quiet()
def _save(model: SavedModel, folder: Path) -> None:
    import mlflow.pyfunc
    import numpy as np
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, DataType, Schema, TensorSpec
    from mlflow.types.schema import Array

    if model.medium == "counts":
        inputs = Schema([TensorSpec(np.dtype(np.float32), (-1, model.record["width"]))])
    else:
        kind = "binary" if model.medium == "images" else "string"
        content: Any = ColSpec(kind, COLUMNS[model.medium])
        captioned = model.expected.captioned
        inputs = Schema([content] + [ColSpec("string", "caption", required=False)] * captioned)
    numbers: Any = ColSpec(Array(DataType.double), "scores" if model.classifies else "codes")
    labels: Any = ColSpec(Array(DataType.string), "labels")
    labelled = [labels, numbers, ColSpec("string", "warning")]
    outputs = Schema(labelled if model.classifies else [numbers])
    model.save(folder / "exported")
    mlflow.pyfunc.save_model(
        str(folder / "pyfunc"),
        loader_module=__name__,
        data_path=str(folder / "exported"),
        signature=ModelSignature(inputs, outputs),
        pip_requirements=[f"rsmdist=={rsmdist.__version__}"],
    )
