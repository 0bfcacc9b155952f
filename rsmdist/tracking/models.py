"""An exported model as an MLflow pyfunc model, which serves where rsmdist is not installed."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import rsmdist
from rsmdist.estimators.saved import SavedModel

COLUMNS = {"images": "image", "text": "text"}
# What `estimators` and the packages below it import. rsmdist itself travels with the model.
NEEDED = (
    "chardet", "fsspec", "numba", "numpy", "opencv-python-headless", "pandas", "pillow", "pooch",
    "pyarrow", "pystemmer", "python-calamine", "regex", "rich", "safetensors", "scikit-image",
    "scikit-learn", "scipy", "skops", "threadpoolctl", "torch",
)  # fmt: skip


class Served:
    """Takes contents and never paths: a server's clients must not be able to read its files."""

    def __init__(self, model: SavedModel) -> None:
        self.model = model

    def predict(self, inputs: Any, params: Any = None) -> Any:
        import pandas

        model, captions = self.model, None
        if model.medium != "counts":
            captions = inputs["caption"].fillna("") if "caption" in inputs else None
            cells = pandas.Series(inputs[COLUMNS[model.medium]]).fillna("")
            inputs = [cell.encode() if isinstance(cell, str) else bytes(cell) for cell in cells]
        if model.topics:
            rows = model.codes_and_topics(inputs, captions)
            found = [(codes.tolist(), topics) for codes, topics in rows]
            return pandas.DataFrame(found, columns=["codes", "topics"])
        if not model.classifies:
            return pandas.DataFrame({"codes": model.transform(inputs, captions).tolist()})
        blocks = []
        for scores, marks in model.scored(inputs, captions):
            numbers = {"scores": scores, "probabilities": model.probabilities(scores)}
            columns = {name: own.tolist() for name, own in numbers.items()}
            blocks.append(
                pandas.DataFrame({"labels": model.labels(scores), **columns, "warning": marks})
            )
        return pandas.concat(blocks, ignore_index=True)


def _load_pyfunc(path: str) -> Served:  # the name that MLflow looks for
    return Served(SavedModel.load(path, trust=os.environ.get("RSMDIST_TRUST", "").split()))


@contextmanager
def _quiet() -> Iterator[None]:
    """MLflow asks for an input example, which would put a user's data on the server."""
    with warnings.catch_warnings(action="ignore"):
        yield


@_quiet()
def save_pyfunc(model: SavedModel, folder: Path) -> Path:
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
    chances: Any = ColSpec(Array(DataType.double), "probabilities")
    labelled = [labels, numbers, chances, ColSpec("string", "warning")]
    topics: Any = ColSpec(Array(DataType.string), "topics")
    outputs = Schema(labelled if model.classifies else [numbers] + [topics] * bool(model.topics))
    model.save(folder / "exported")
    mlflow.pyfunc.save_model(
        str(folder / "pyfunc"),
        loader_module=__name__,
        data_path=str(folder / "exported"),
        signature=ModelSignature(inputs, outputs),
        code_paths=[str(Path(rsmdist.__file__).parent)],
        pip_requirements=[*map(_pinned, NEEDED + ("transformers",) * model.has_encoder)],
    )
    return folder / "pyfunc"


def _pinned(name: str) -> str:
    """Without a build's suffix such as `+cpu`, which the package index does not have."""
    with suppress(metadata.PackageNotFoundError):
        return f"{name}=={metadata.version(name).partition('+')[0]}"
    return name
